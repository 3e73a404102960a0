"""`demo`: each study, end to end through the services."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gridward_services.cli.options import Json
from gridward_services.cli.output import Output, command_output

if TYPE_CHECKING:
    from gridward_services.cli.session import Session

app = typer.Typer()


@app.command()
def demo(
    folder: Annotated[Path, typer.Option(help="For the state and the reports.")] = Path(
        "gridward-demo"
    ),
    as_json: Json = False,
) -> None:
    """Start the services, run each study on a standard case, and stop them."""
    from gridward.client import Client
    from gridward_services import suite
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
        output.fields["long_term"] = _long_term(session, output, folder / "long-term.html")
        output.fields["short_term"] = _short_term(session, output, folder / "short-term.html")
        output.fields["cascade"] = _cascade(session, output, folder / "cascade.html")


def _long_term(session: "Session", output: Output, report: Path) -> dict[str, Any]:
    from gridward.longterm.config import TrainingConfig
    from gridward.longterm.dataset import DatasetSpec
    from gridward_services.cli import longterm_output as study

    case = "case57"
    output.heading("Simulating load growth to collapse, on Ray actors")
    simulated = study.simulate(session, output, case, DatasetSpec())
    output.heading("Training the detectors; the autoencoder sees only secure windows")
    trained = study.train(session, output, case, simulated["name"], TrainingConfig(), promote=True)
    output.heading("Streaming an unseen trajectory to the inference service")
    dataset, version = (
        session.client.simulation.download_dataset(simulated["name"]),
        trained["version"],
    )
    answers = study.stream(session, case, version, dataset)
    fields = {"dataset": simulated, "model": trained} | study.show_verdicts(
        output, dataset, answers
    )
    described = session.client.training.get_version(case, version)
    assessments = [answer.assessment for answer in answers]
    return fields | study.report(session, output, described, report, assessments)


def _short_term(session: "Session", output: Output, report: Path) -> dict[str, Any]:
    from gridward.dynamics.spec import Fault
    from gridward.shortterm.config import RecoveryConfig
    from gridward.shortterm.dataset import FaultDatasetSpec
    from gridward_services.cli import shortterm_output as study

    case, model = "case118", "case118-recovery"
    output.heading(f"Simulating faults on {case}, on Ray actors")
    fields = {"dataset": study.simulate(session, output, case, FaultDatasetSpec(faults=1500))}
    output.heading("Training CasLightGBM")
    config = RecoveryConfig(checkpoints_s=(0.1, 0.2))
    fields["model"] = study.train(
        session, output, model, fields["dataset"]["name"], config, promote=True
    )
    output.heading("Streaming an unseen fault to the inference service")
    fault = Fault(branch=62, position=0.4, duration_s=0.18)
    fields["event"] = study.assess(session, output, model, 0, fault, load_scale=1.17)
    return fields | study.report(
        session, output, session.client.training.get_version(model), report
    )


def _cascade(session: "Session", output: Output, report: Path) -> dict[str, Any]:
    from gridward_services.cli import cascade_output

    output.heading("Running failure chains on case39, on Ray actors")
    job = session.client.cascade.create_study(session.grid("case39").name)
    fields = cascade_output.show_study(output, session.finish(job, "Running chains"))
    return fields | cascade_output.report(session, output, fields["name"], report)
