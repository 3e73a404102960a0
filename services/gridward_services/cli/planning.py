"""`contingencies`, `curves`, `remedies` and `plan`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gridward import planning
from gridward.errors import InvalidInputError
from gridward_services.cli import planning_options as options
from gridward_services.cli import planning_studies as studies
from gridward_services.cli.options import (
    GridArgument,
    Json,
    QLimits,
    ReportFile,
    Server,
    choice,
    given,
)
from gridward_services.cli.output import command_output
from gridward_services.cli.planning_output import show_contingencies, show_curves, show_remedies

app = typer.Typer()
_Number = float | None


@app.command()
def contingencies(
    grid: GridArgument,
    outage: options.Listed = None,
    generators: options.EveryGenerator = False,
    min_vm: options.MinVm = None,
    max_vm: options.MaxVm = None,
    max_loading: options.MaxLoading = None,
    q_limits: QLimits = True,
    top: options.Top = 20,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Solve the power flow with each branch out in turn, or after each listed outage."""
    with command_output(as_json) as output:
        spec = planning.ContingencySpec(
            options.outages(outage, None, generators),
            options.limits(min_vm, max_vm, max_loading),
            q_limits,
        )
        show_contingencies(output, studies.contingencies(grid, server, spec), top)


@app.command()
def curves(
    grid: GridArgument,
    bus: options.Buses = None,
    outage: options.OneOutage = None,
    load: options.Load = None,
    load_q: options.LoadQ = None,
    generator: options.Generator = None,
    other_generators: options.OtherGenerators = None,
    transfer: options.Transfer = None,
    q_limits: QLimits = True,
    plot: Annotated[Path | None, typer.Option(help="Write the curves to this HTML file.")] = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Trace P-V and Q-V curves, and find the buses that take part in the collapse."""
    with command_output(as_json) as output:
        direction = options.direction(load, load_q, generator, other_generators, transfer)
        spec = planning.CurveSpec(tuple(bus or ()), options.one_outage(outage), direction, q_limits)
        found = studies.curves(grid, server, spec)
        show_curves(output, found)
        if plot:
            from gridward.reports.planning import curves_report

            output.fields |= output.write_report(plot, curves_report(Path(grid).stem, found))


@app.command()
def remedies(
    grid: GridArgument,
    target: Annotated[
        _Number, typer.Option(help="The margin wanted, in percent. Default 5.")
    ] = None,
    outage: options.OneOutage = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(help="setpoint, shunt or shed-load. Repeatable. Default all."),
    ] = None,
    candidates: Annotated[int | None, typer.Option(help="Buses of each kind. Default 3.")] = None,
    max_shunt: Annotated[_Number, typer.Option(help="At one bus. Default 100 Mvar.")] = None,
    max_shed: Annotated[_Number, typer.Option(help="Percent of a bus's load. Default 100.")] = None,
    max_vm: options.MaxVm = None,
    load: options.Load = None,
    load_q: options.LoadQ = None,
    generator: options.Generator = None,
    other_generators: options.OtherGenerators = None,
    transfer: options.Transfer = None,
    q_limits: QLimits = True,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Find actions that restore a target margin, and confirm each by a new trace."""
    with command_output(as_json) as output:
        spec = planning.RemedySpec(
            outage=options.one_outage(outage),
            direction=options.direction(load, load_q, generator, other_generators, transfer),
            q_limits=q_limits,
            **given(
                target_percent=target,
                kinds=[choice(planning.ActionKind, it, "action") for it in kind] if kind else None,
                candidates=candidates,
                max_shunt_mvar=max_shunt,
                max_shed_percent=max_shed,
                max_vm_pu=max_vm,
            ),
        )
        show_remedies(output, studies.remedies(grid, server, spec))


@app.command()
def plan(
    grid: GridArgument,
    output_file: ReportFile,
    outage: options.Listed = None,
    generators: options.EveryGenerator = False,
    criterion: options.Criterion = None,
    min_vm: options.MinVm = None,
    max_vm: options.MaxVm = None,
    max_loading: options.MaxLoading = None,
    bus: options.Buses = None,
    load: options.Load = None,
    load_q: options.LoadQ = None,
    generator: options.Generator = None,
    other_generators: options.OtherGenerators = None,
    transfer: options.Transfer = None,
    q_limits: QLimits = True,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Write one HTML report: outages, margins, curves, and remedies for the worst cases."""
    from gridward.planning.review import ReviewSpec, Studies, review_with
    from gridward.planning.summary import review_conclusion
    from gridward.reports.planning import planning_report

    with command_output(as_json) as output:
        spec = ReviewSpec(
            options.outages(outage, None, generators),
            options.limits(min_vm, max_vm, max_loading),
            options.direction(load, load_q, generator, other_generators, transfer),
            options.criteria(criterion),
            tuple(bus or ()),
            q_limits,
        )
        if not output_file.parent.is_dir():  # before the study, which can take minutes
            raise InvalidInputError(f"there is no folder {output_file.parent}", "output")
        found = review_with(
            Studies(
                partial(studies.contingencies, grid, server),
                partial(studies.rank_margins, grid, server),
                partial(studies.curves, grid, server),
                partial(studies.remedies, grid, server),
            ),
            spec,
        )
        conclusion = review_conclusion(found)
        output.fields |= {
            "secure": found.contingencies.secure,
            "meets_criteria": found.ranking.meets_criteria,
            "conclusion": conclusion,
        }
        for sentence in conclusion:
            output.line(sentence)
        output.fields |= output.write_report(output_file, planning_report(Path(grid).stem, found))
