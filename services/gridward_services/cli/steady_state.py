"""`powerflow` and `margin`. On a file or a named case they load no SQL, gRPC or Ray."""

from typing import Annotated

import typer

from gridward import planning, powerflow
from gridward_services.cli import planning_options as options
from gridward_services.cli import planning_studies
from gridward_services.cli.analysis import analyse
from gridward_services.cli.options import GridArgument, Json, QLimits, Server
from gridward_services.cli.output import Output, command_output, plain, records
from gridward_services.cli.planning_output import show_ranking

app = typer.Typer()


@app.command("powerflow")
def power_flow(
    grid: GridArgument, q_limits: QLimits = True, server: Server = None, as_json: Json = False
) -> None:
    """Solve the AC power flow."""
    with command_output(as_json) as output:
        output.fields["converged"] = False
        flow = analyse(
            grid,
            server,
            lambda loaded: powerflow.power_flow(loaded, q_limits=q_limits),
            lambda client, name: client.simulation.power_flow(name, q_limits=q_limits),
        )
        _show_flow(output, flow)


@app.command()
def margin(
    grid: GridArgument,
    load: options.Load = None,
    load_q: options.LoadQ = None,
    generator: options.Generator = None,
    other_generators: options.OtherGenerators = None,
    transfer: options.Transfer = None,
    n_1: Annotated[
        bool, typer.Option("--n-1", help="Rank the margins with each branch out in turn.")
    ] = False,
    generators: options.EveryGenerator = False,
    outage: options.Listed = None,
    criterion: options.Criterion = None,
    q_limits: QLimits = True,
    top: options.Top = 20,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Find how far load can grow before voltage collapse. By default, all loads grow alike.

    With outages, the margin given first is that of the worst one.
    """
    with command_output(as_json) as output:
        direction = options.direction(load, load_q, generator, other_generators, transfer)
        if n_1 or generators or outage or transfer or criterion:
            outages = options.outages(outage, n_1, generators)
            spec = planning.MarginSpec(outages, direction, options.criteria(criterion), q_limits)
            show_ranking(output, planning_studies.rank_margins(grid, server, spec), top)
            return
        growth = direction.growth
        result = analyse(
            grid,
            server,
            lambda loaded: powerflow.margin(loaded, growth, q_limits=q_limits),
            lambda client, name: client.simulation.margin(name, growth, q_limits=q_limits),
        )
        _show_margin(output, result)


def _show_flow(output: Output, flow: "powerflow.PowerFlow") -> None:
    buses = records(
        id=flow.bus_ids,
        vm_pu=flow.vm_pu,
        va_deg=flow.va_deg,
        generation_mw=flow.generation_mw,
        generation_mvar=flow.generation_mvar,
    )
    branches = records(
        id=flow.branch_ids,
        from_bus=flow.from_bus_ids,
        to_bus=flow.to_bus_ids,
        p_from_mw=flow.p_from_mw,
        q_from_mvar=flow.q_from_mvar,
        p_to_mw=flow.p_to_mw,
        q_to_mvar=flow.q_to_mvar,
    )
    output.fields |= {
        "converged": True,
        **_plain_fields(flow),
        "buses": _named(buses, flow.bus_names),
        "branches": _named(branches, flow.branch_names),
    }
    roles = dict.fromkeys(flow.slack_buses, "slack")
    roles |= dict.fromkeys(flow.buses_at_q_max, "at Q max") | dict.fromkeys(
        flow.buses_at_q_min, "at Q min"
    )
    output.table(
        ["bus", "V (pu)", "angle (deg)", "generation (MW)", "(Mvar)", ""],
        (
            [bus, "-", "-", "-", "-", "not energised"]
            if vm_pu is None
            else [
                bus,
                f"{vm_pu:.4f}",
                f"{va_deg:.2f}",
                f"{p_mw:.2f}",
                f"{q_mvar:.2f}",
                roles.get(bus, ""),
            ]
            for bus, vm_pu, va_deg, p_mw, q_mvar in map(dict.values, buses)
        ),
    )
    output.line(
        f"Converged in {flow.iterations} iterations: {flow.total_load_mw:,.3f} MW of load, "
        f"{flow.losses_mw:,.3f} MW of losses."
    )
    _show_caveats(output, flow)


def _show_margin(output: Output, result: "powerflow.Margin") -> None:
    output.fields |= plain(result)
    output.line(
        f"Margin: {result.margin_mw:,.2f} MW above {result.base_load_mw:,.2f} MW "
        f"(lambda_max = {result.lambda_max:.6f})"
    )
    output.line(f"Direction: {result.direction}")
    output.line(
        f"Stopped at: {result.stop_reason}, after {len(result.events)} reactive-limit events"
    )
    if result.lambda_generation_limit is not None:
        output.line(
            f"Generating capacity runs out first, at lambda = {result.lambda_generation_limit:.3f}"
        )
    output.table(
        ["weak bus", "V now (pu)", "V at the limit (pu)"],
        (
            [bus, f"{vm_pu[0]:.4f}", f"{vm_pu[-1]:.4f}"]
            for bus, vm_pu in zip(result.weak_buses, result.curve_vm_pu.T, strict=True)
        ),
    )
    _show_caveats(output, result)


def _plain_fields(result: object) -> dict[str, object]:
    return {
        name: value
        for name, value in vars(result).items()
        if not hasattr(value, "shape") and not name.endswith("_names")
    }


def _named(rows: list[dict[str, object]], names: tuple[str, ...]) -> list[dict[str, object]]:
    return [row | {"name": name} for row, name in zip(rows, names, strict=True)]


def _show_caveats(output: Output, result: "powerflow.PowerFlow | powerflow.Margin") -> None:
    if result.lost_load_mw:
        output.line(f"{result.lost_load_mw:,.3f} MW of load is cut off from every generator.")
    for note in result.notes:
        output.line(f"Note: {note}")
