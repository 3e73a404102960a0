"""`models`: the registry."""

from typing import TYPE_CHECKING, Annotated

import typer

from gridward_services.cli.options import Json, ModelArgument, Server, Version
from gridward_services.cli.output import command

if TYPE_CHECKING:
    from gridward.v1.training_pb2 import ModelVersion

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
            ["model", "version", "promoted", "score", "baseline", "dataset"],
            (
                [
                    it.model,
                    it.version,
                    "yes" if it.promoted else "",
                    *_scores(it),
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
    from gridward_services.cli import longterm_output, shortterm_output

    with command(server, as_json, "training") as (session, output):
        described = session.client.training.get_version(model, version)
        study = shortterm_output if described.HasField("recovery") else longterm_output
        output.fields |= study.show_version(output, described)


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


def _scores(version: "ModelVersion") -> tuple[str, str]:
    if version.HasField("recovery"):
        last = version.recovery.evaluation.deadlines[-1]
        return f"G-mean {last.model.g_mean:.3f}", f"{last.lowest_voltage.g_mean:.3f}"
    if not version.HasField("evaluation"):
        return "", ""
    evaluation = version.evaluation
    return f"F1 {evaluation.assessor.f1:.3f}", f"{evaluation.lowest_voltage.f1:.3f}"
