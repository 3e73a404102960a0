"""`models`: the registry."""

from typing import Annotated

import typer

from gridward_services.cli.options import Json, ModelArgument, Server, Version
from gridward_services.cli.output import command

app = typer.Typer(name="models", help="List, promote and roll back models.", no_args_is_help=True)


@app.command("list")
def list_versions(
    model: Annotated[str, typer.Argument(help="Every model, if left out.")] = "",
    server: Server = None,
    as_json: Json = False,
) -> None:
    """List model versions, newest first."""
    with command(server, as_json, "training") as (session, output):
        found = output.add_list("model_versions", session.client.training.list_versions(model))
        output.table(
            ["model", "version", "promoted", "weighted F1", "baseline F1", "dataset"],
            (
                [
                    it.model,
                    it.version,
                    "yes" if it.promoted else "",
                    f"{it.evaluation.detector.f1:.3f}",
                    f"{it.evaluation.lowest_voltage.f1:.3f}",
                    it.dataset,
                ]
                for it in found
            ),
        )


@app.command()
def show(
    model: ModelArgument, version: Version = 0, server: Server = None, as_json: Json = False
) -> None:
    """Show a version's scores and lineage."""
    from gridward_services.cli.longterm_output import show_version

    with command(server, as_json, "training") as (session, output):
        output.fields |= show_version(output, session.client.training.get_version(model, version))


@app.command()
def promote(
    model: ModelArgument,
    version: Annotated[int, typer.Argument(min=1, max=2**31 - 1)],
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Make a version the one that answers."""
    with command(server, as_json, "training") as (session, output):
        output.add(session.client.training.promote(model, version))
        output.line(f"Version {version} now answers for {model}.")


@app.command()
def rollback(model: ModelArgument, server: Server = None, as_json: Json = False) -> None:
    """Undo the latest promotion."""
    with command(server, as_json, "training") as (session, output):
        restored = session.client.training.rollback(model)
        output.add(restored)
        output.line(f"Version {restored.version} answers for {model} again.")
