"""`demo`: the main job, end to end through the services."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from gridward_services.cli.options import Json
from gridward_services.cli.output import command_output

app = typer.Typer()

_CASE = "case57"


@app.command()
def demo(
    folder: Annotated[Path, typer.Option(help="For the state and the report.")] = Path(
        "gridward-demo"
    ),
    as_json: Json = False,
) -> None:
    """Start the services, run the long-term study on case57, and stop them."""
    from gridward.client import Client
    from gridward.longterm.config import TrainingConfig
    from gridward.longterm.dataset import DatasetSpec
    from gridward_services import suite
    from gridward_services.cli import study
    from gridward_services.cli.session import Session
    from gridward_services.runtime.settings import Settings

    # The environment is not read, so that a demo can never write to a deployed database.
    settings = Settings.model_construct(home=folder)
    with (
        command_output(as_json) as output,
        suite.run_services(settings, suite.SERVICES, "127.0.0.1:0") as listening,
        suite.worker_process(settings, logging.WARNING) as worker,
        Client(listening.address) as client,
    ):
        session = Session(client, worker=worker)
        output.line(f"Services on {listening.address}, with their state in {folder}")
        output.heading("Simulating load growth to collapse, on Ray actors")
        simulated = study.simulate(session, output, _CASE, DatasetSpec())
        output.heading("Training the autoencoder on secure windows")
        trained = study.train(
            session, output, _CASE, simulated["name"], TrainingConfig(), promote=True
        )
        output.heading("Streaming an unseen trajectory to the inference service")
        dataset, version = client.simulation.download_dataset(simulated["name"]), trained["version"]
        answers = study.stream(session, _CASE, version, dataset)
        output.fields |= {"dataset": simulated, "model": trained}
        output.fields |= study.show_verdicts(output, dataset, answers)
        output.line()
        assessments = [answer.assessment for answer in answers]
        output.fields |= study.report(
            session, output, _CASE, version, folder / "report.html", assessments
        )
