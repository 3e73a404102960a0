"""`grids`, `datasets`, `download` and `report`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from gridward_services.cli.options import (
    GridArgument,
    Json,
    ModelArgument,
    ReportFile,
    Server,
    Version,
)
from gridward_services.cli.output import command

app = typer.Typer()
grids = typer.Typer(help="Import and list grids.", no_args_is_help=True)
datasets = typer.Typer(help="List datasets.", no_args_is_help=True)
app.add_typer(grids, name="grids")
app.add_typer(datasets, name="datasets")


@grids.command("import")
def import_grid(grid: GridArgument, server: Server = None, as_json: Json = False) -> None:
    """Check a grid and store it."""
    with command(server, as_json, "simulation") as (session, output):
        imported = session.grid(grid)
        output.add(imported)
        for line in (imported.name, *(f"Note: {note}" for note in imported.notes)):
            output.line(line)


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
