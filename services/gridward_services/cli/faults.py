"""`fault` and `screen`, and the options that say how faults are run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridward.errors import InvalidInputError
from gridward_services.cli.analysis import analyse
from gridward_services.cli.options import GridArgument, Json, QLimits, Server, choice, given, pairs
from gridward_services.cli.output import command, command_output

if TYPE_CHECKING:
    from gridward.dynamics.dyr import DyrFile
    from gridward.dynamics.results import FaultResult
    from gridward.dynamics.spec import Simulation
    from gridward.grid import Grid

app = typer.Typer()
_Number = float | None
Bus = Annotated[int | None, typer.Option(help="The faulted bus.")]
Branch = Annotated[
    int | None, typer.Option(help="The faulted branch or, with --bus, one that trips.")
]
Position = Annotated[float, typer.Option(help="Along the branch, from 0 at its from bus to 1.")]
Duration = Annotated[float, typer.Option(help="Of the fault, in seconds.")]
LoadScale = Annotated[float, typer.Option(help="Of every load and generator.")]
Positions = Annotated[list[float] | None, typer.Option(help="Along each branch. Repeatable.")]
Durations = Annotated[list[float] | None, typer.Option(help="Repeatable. Default 0.1 and 0.2 s.")]
EngineName = Annotated[str, typer.Option(help="compiled or andes.")]
Level = Annotated[_Number, typer.Option(help="That voltages must regain, in pu. Default 0.9.")]
Deadline = Annotated[_Number, typer.Option(help="For that, from the fault's start. Default 8 s.")]
Floors = Annotated[
    list[str] | None,
    typer.Option(metavar="S=PU", help="From S after clearing, hold PU too. Repeatable."),
]
Dyr = Annotated[
    Path | None, typer.Option(metavar="DYR", help="The grid's own dynamics, as a PSS/E DYR file.")
]
Unknown = Annotated[
    str, typer.Option(help="For DYR models that the engine lacks: refuse, leave-out or typical.")
]
Replace = Annotated[
    list[str] | None,
    typer.Option(metavar="OLD=NEW", help="Run a DYR model as another. Repeatable."),
]
Synchronism = Annotated[
    bool, typer.Option("--require-synchronism", help="A machine out of step is unstable too.")
]


@app.command()
def fault(
    grid: GridArgument,
    branch: Branch = None,
    position: Position = 0.0,
    bus: Bus = None,
    duration: Duration = 0.1,
    trip: Annotated[bool, typer.Option(help="Open the branch to clear the fault.")] = True,
    reactance: Annotated[_Number, typer.Option(help="Of the fault. Default 0.001 pu.")] = None,
    load_scale: LoadScale = 1.0,
    dynamics: Dyr = None,
    unknown_models: Unknown = "refuse",
    replace: Replace = None,
    q_limits: QLimits = True,
    engine: EngineName = "compiled",
    level: Level = None,
    deadline: Deadline = None,
    floor: Floors = None,
    require_synchronism: Synchronism = False,
    plot: Annotated[Path | None, typer.Option(help="Write the curves to this HTML file.")] = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Simulate one three-phase fault, and say whether the voltages recover."""
    from gridward.dynamics.spec import Fault
    from gridward_services.cli.fault_output import show_fault

    with command_output(as_json) as output:
        event = Fault(bus, branch, position, duration, trip, **given(reactance_pu=reactance))
        settings = simulation(q_limits, engine, level, deadline, floor, require_synchronism)
        file = dyr_file(dynamics, unknown_models, replace)

        def here(loaded: "Grid") -> "FaultResult":
            from gridward.dynamics import dyr
            from gridward.dynamics.simulator import simulate_fault

            own = dyr.read_dyr(file, loaded, settings.engine) if file else None
            return simulate_fault(loaded, event, settings, load_scale=load_scale, dynamics=own)

        result = analyse(
            grid,
            server,
            here,
            lambda client, name: client.simulation.simulate_fault(
                name, event, settings, load_scale=load_scale, dynamics=file
            ),
        )
        show_fault(output, result)
        if plot:
            from gridward.reports.fault import fault_report

            html = fault_report(
                f"{Path(grid).stem} at {load_scale:.0%} load", result, settings.criteria
            )
            output.fields |= output.write_report(plot, html)


@app.command()
def screen(
    grid: GridArgument,
    position: Positions = None,
    duration: Durations = None,
    load_scale: LoadScale = 1.0,
    dynamics: Dyr = None,
    unknown_models: Unknown = "refuse",
    replace: Replace = None,
    q_limits: QLimits = True,
    engine: EngineName = "compiled",
    level: Level = None,
    deadline: Deadline = None,
    floor: Floors = None,
    require_synchronism: Synchronism = False,
    top: Annotated[int, typer.Option(min=0, help="Rows to show. The JSON has all.")] = 20,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Rank the faults at every bus, and at both ends and the middle of every branch."""
    from gridward.dynamics.results import Screening
    from gridward.dynamics.spec import ScreeningSpec
    from gridward.wire.messages import from_message
    from gridward_services.cli.fault_output import show_screening

    with command(server, as_json, "simulation") as (session, output):
        spec = ScreeningSpec(
            load_scale,
            simulation=simulation(q_limits, engine, level, deadline, floor, require_synchronism),
            **given(positions=position, durations_s=duration),
        )
        file = dyr_file(dynamics, unknown_models, replace)
        job = session.client.simulation.screen(session.grid(grid).name, spec, dynamics=file)
        show_screening(output, from_message(Screening, session.finish(job, "Simulating")), top)


def dyr_file(path: Path | None, unknown_models: str, replace: list[str] | None) -> "DyrFile | None":
    """The file that the options give, if they give one."""
    from gridward.dynamics.dyr import DyrFile, UnknownModels

    policy = choice(UnknownModels, unknown_models, "treatment of unknown models")
    if path:
        return DyrFile.load(path, policy, pairs(replace, str, str, "OLD=NEW"))
    if replace or policy is not UnknownModels.REFUSE:
        raise InvalidInputError("--unknown-models and --replace need --dynamics")
    return None


def simulation(
    q_limits: bool,
    engine: str,
    level: _Number,
    deadline: _Number,
    floors: list[str] | None,
    require_synchronism: bool,
) -> "Simulation":
    """The settings that the options give."""
    from gridward.dynamics.spec import Criteria, Engine, Floor, Simulation

    envelope = pairs(floors, float, float, "S=PU, such as 2=0.8")
    criteria = Criteria(
        envelope=tuple(Floor(*it) for it in envelope.items()),
        require_synchronism=require_synchronism,
        **given(level_pu=level, deadline_s=deadline),
    )
    return Simulation(criteria, q_limits, choice(Engine, engine, "engine"))
