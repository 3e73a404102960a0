"""`grids`, `datasets`, `download` and `report`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridward_services.cli.options import (
    GridArgument,
    Json,
    ModelArgument,
    ReportFile,
    Server,
    Version,
    is_stored,
)
from gridward_services.cli.output import Output, command, command_output, plain, records

if TYPE_CHECKING:
    from gridward.client.simulation import SimulationClient
    from gridward.grid import Grid, Inspection
    from gridward.v1 import simulation_pb2

_LISTED = {
    "buses": ("id", "name", "base_kv", "in_service"),
    "branches": ("id", "name", "from_bus", "to_bus", "in_service"),
}

app = typer.Typer()
grids = typer.Typer(help="Inspect, import and list grids.", no_args_is_help=True)
datasets = typer.Typer(help="List datasets.", no_args_is_help=True)
app.add_typer(grids, name="grids")
app.add_typer(datasets, name="datasets")


Boundary = Annotated[
    list[Path] | None,
    typer.Option(help="A CGMES model's boundary set, or another of its files. May be repeated."),
]


@grids.command("import")
def import_grid(
    grid: GridArgument,
    boundary: Boundary = None,
    accept_approximation: Annotated[
        bool,
        typer.Option(
            "--accept-approximation", help="Allow studies despite what cannot be represented."
        ),
    ] = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Check a grid and store it."""
    with command(server, as_json, "simulation") as (session, output):
        simulation = session.client.simulation
        source = _downloaded(simulation, grid) if is_stored(grid) else grid
        imported = simulation.import_grid(
            source, *boundary or (), accept_approximation=accept_approximation
        )
        output.add(imported)
        output.line(imported.name)
        _show_import(output, imported)


@grids.command("inspect")
def inspect(
    grid: GridArgument,
    boundary: Boundary = None,
    tables: Annotated[
        bool, typer.Option("--tables", help="List the ids and names of buses and branches.")
    ] = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Show what reading a grid converts or loses, and the mismatch at its stored voltages."""
    from gridward.grid import inspect_grid, load_grid

    with command_output(as_json) as output:
        if is_stored(grid):
            from gridward_services.cli.session import open_session

            with open_session(server, "simulation") as session:
                loaded = _downloaded(session.client.simulation, grid)
        else:
            loaded = load_grid(grid, *boundary or ())
        found = inspect_grid(loaded)
        output.fields |= plain(found)
        for key, names in _LISTED.items():
            rows = records(**{name: getattr(getattr(loaded, key), name) for name in names})
            output.fields[key] = rows
            if tables:
                output.table(
                    names, (["-" if it is None else it for it in r.values()] for r in rows)
                )
                output.line()
        _show_import(output, found)


def _downloaded(simulation: "SimulationClient", name: str) -> "Grid":
    from gridward import stored
    from gridward.grid import Grid

    return stored.from_bytes(Grid, simulation.download(simulation.get_grid(name).artifact_id))


def _show_import(output: Output, found: "Inspection | simulation_pb2.Grid") -> None:
    output.line(
        f"{found.title}: {found.bus_count:,} buses, {found.branch_count:,} branches, "
        f"{found.generator_count:,} generators, {found.load_mw:,.3f} MW of load."
    )
    output.line(
        f"The stored voltages are {'' if found.stores_solution else 'not '}a solution: the largest "
        f"mismatch is {found.mismatch_mva:,.3f} MVA, at bus {found.mismatch_bus}."
    )
    for note in found.notes:
        output.line(f"Note: {note}")
    for cause in found.unrepresented:
        output.line(f"Not represented: {cause}")
    if found.unrepresented:
        output.line("Only the power flow runs, unless it is imported with --accept-approximation.")


@grids.command("list")
def list_grids(server: Server = None, as_json: Json = False) -> None:
    """List the stored grids."""
    with command(server, as_json, "simulation") as (session, output):
        found = output.add_list("grids", session.client.simulation.list_grids())
        output.table(
            ["name", "title", "buses", "branches", "load (MW)"],
            (
                [it.name, it.title, it.bus_count, it.branch_count, f"{it.load_mw:,.1f}"]
                for it in found
            ),
        )


@datasets.command("list")
def list_datasets(server: Server = None, as_json: Json = False) -> None:
    """List the datasets."""
    with command(server, as_json, "simulation") as (session, output):
        found = output.add_list("datasets", session.client.simulation.list_datasets())
        output.table(
            ["name", "grid", "windows", "PMUs", "noise (%)", "seed"],
            (
                [
                    it.name,
                    it.grid,
                    it.window_count,
                    it.spec.pmu_count,
                    it.spec.noise_percent,
                    it.spec.seed,
                ]
                for it in found
            ),
        )

        faults = output.add_list("fault_datasets", session.client.simulation.list_fault_datasets())
        if faults:
            output.line()
            output.table(
                ["name", "grid", "stable", "unstable", "failed"],
                (
                    [it.name, it.grid, it.stable_count, it.unstable_count, it.failed_count]
                    for it in faults
                ),
            )


@app.command()
def report(
    model: ModelArgument,
    output_file: ReportFile,
    version: Version = 0,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Write an HTML report on a model."""
    from gridward_services.cli import longterm_output, shortterm_output

    with command(server, as_json, "simulation", "training") as (session, output):
        described = session.client.training.get_version(model, version)
        study = shortterm_output if described.HasField("recovery") else longterm_output
        output.fields |= study.report(session, output, described, output_file)


@app.command()
def download(
    name: Annotated[
        str, typer.Argument(help="A name such as grids/ID, a model, or an artifact id.")
    ],
    output_file: Annotated[Path, typer.Option("--output", help="The .safetensors file to write.")],
    version: Version = 0,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Save the file of a grid, dataset, study or model."""
    with command(server, as_json, "simulation", "training", "cascade") as (session, output):
        simulation, artifact_id = session.client.simulation, name
        if name.startswith("grids/"):
            artifact_id = simulation.get_grid(name).artifact_id
        elif name.startswith("datasets/"):
            artifact_id = simulation.get_dataset(name).artifact_id
        elif name.startswith("fault_datasets/"):
            artifact_id = simulation.get_fault_dataset(name).artifact_id
        elif name.startswith("studies/"):
            artifact_id = session.client.cascade.get_study(name).artifact_id
        elif not re.fullmatch("[0-9a-f]{64}", name):
            artifact_id = session.client.training.get_version(name, version).artifact_id
        output.write_file(output_file, [simulation.download(artifact_id)])
