"""`short-term`: datasets of faults, and the models that learn from them."""

from typing import Annotated

import typer

from gridward_services.cli import faults
from gridward_services.cli.options import (
    FaultDatasetArgument,
    GridArgument,
    Json,
    ModelArgument,
    Promote,
    QLimits,
    Server,
    Version,
    given,
    with_changes,
)
from gridward_services.cli.output import command

app = typer.Typer(
    name="short-term", help="Learn to say whether voltages will recover.", no_args_is_help=True
)
_PmuBuses = Annotated[list[int] | None, typer.Option(help="A bus with a PMU. Repeatable.")]


@app.command()
def simulate(
    grid: GridArgument,
    count: Annotated[int | None, typer.Option("--faults", help="Default 7,445.")] = None,
    load_scale: Annotated[
        list[float] | None, typer.Option(help="Repeatable. Default 0.75 to 1.25.")
    ] = None,
    position: faults.Positions = None,
    duration: faults.Durations = None,
    pmu_bus: _PmuBuses = None,
    horizon: Annotated[
        float | None, typer.Option(help="Seconds measured after clearing. Default 0.3.")
    ] = None,
    audit: Annotated[int, typer.Option(help="Run this many of the faults in ANDES too.")] = 0,
    dynamics: faults.Dyr = None,
    unknown_models: faults.Unknown = "refuse",
    replace: faults.Replace = None,
    q_limits: QLimits = True,
    engine: faults.EngineName = "compiled",
    level: faults.Level = None,
    deadline: faults.Deadline = None,
    floor: faults.Floors = None,
    require_synchronism: faults.Synchronism = False,
    seed: int = 0,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Simulate and label many faults, and store them as a dataset."""
    from gridward.shortterm.dataset import FaultDatasetSpec
    from gridward_services.cli import shortterm_output as study

    with command(server, as_json, "simulation") as (session, output):
        settings = given(
            faults=count,
            load_scales=load_scale,
            positions=position,
            durations_s=duration,
            pmu_buses=pmu_bus,
            horizon_s=horizon,
            simulation=faults.simulation(
                q_limits, engine, level, deadline, floor, require_synchronism
            ),
        )
        spec = FaultDatasetSpec(audits=audit, seed=seed, **settings)
        file = faults.dyr_file(dynamics, unknown_models, replace)
        output.fields |= study.simulate(session, output, grid, spec, file)


@app.command()
def train(
    model: ModelArgument,
    dataset: FaultDatasetArgument,
    preset: Annotated[str, typer.Option(help="default or paper.")] = "default",
    pmu_bus: _PmuBuses = None,
    miss_rate: Annotated[
        float | None, typer.Option(help="Sets the thresholds. Default 0.02.")
    ] = None,
    setting: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Such as checkpoints_s=0.1,0.2. Repeatable."),
    ] = None,
    seed: int | None = None,
    promote: Promote = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Train CasLightGBM on a dataset of faults, as the model's next version."""
    from gridward.shortterm import config
    from gridward_services.cli import shortterm_output as study

    with command(server, as_json, "simulation", "training") as (session, output):
        changes = given(pmu_buses=pmu_bus, miss_rate=miss_rate, seed=seed)
        settings = with_changes(config.preset(preset), setting, **changes)
        output.fields |= study.train(session, output, model, dataset, settings, promote=promote)


@app.command()
def assess(
    model: ModelArgument,
    branch: faults.Branch = None,
    position: faults.Position = 0.0,
    bus: faults.Bus = None,
    duration: faults.Duration = 0.1,
    load_scale: faults.LoadScale = 1.0,
    dynamics: faults.Dyr = None,
    unknown_models: faults.Unknown = "refuse",
    replace: faults.Replace = None,
    version: Version = 0,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Simulate a fault, stream its measurements to a model, and show the verdict and the truth.

    The dynamics are those of the model's dataset, unless --dynamics gives others.
    """
    from gridward.dynamics.spec import Fault
    from gridward_services.cli import shortterm_output as study

    with command(server, as_json, "simulation", "training", "inference") as (session, output):
        fault = Fault(bus, branch, position, duration)
        file = faults.dyr_file(dynamics, unknown_models, replace)
        output.fields |= study.assess(session, output, model, version, fault, load_scale, file)


@app.command()
def update(
    model: ModelArgument,
    dataset: FaultDatasetArgument,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Train again with another dataset's events too, and promote the result if it is no worse."""
    from gridward_services.cli.shortterm_output import show_version

    with command(server, as_json, "simulation", "training") as (session, output):
        job = session.client.training.update_recovery(model, dataset=dataset)
        output.fields |= show_version(output, session.finish(job, "Training"))
