"""The steps of the short-term study, for their commands and the demo. Each returns its JSON."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gridward import stored
from gridward.dynamics import dyr
from gridward.dynamics.data import Dynamics
from gridward.dynamics.spec import Fault
from gridward.errors import InvalidInputError, some_of
from gridward.grid.model import Grid
from gridward.shortterm.config import RecoveryConfig
from gridward.shortterm.dataset import FaultDatasetSpec
from gridward.shortterm.event import RecoveryAssessment
from gridward.v1 import training_pb2
from gridward.wire.messages import from_message
from gridward_services.cli.output import Output, as_dict, plain, progress
from gridward_services.cli.session import Session

Fields = dict[str, Any]
_DRIVERS_SHOWN = 4


def simulate(
    session: Session,
    output: Output,
    grid: str,
    spec: FaultDatasetSpec,
    file: dyr.DyrFile | None = None,
) -> Fields:
    """Import a grid, and simulate faults on it."""
    job = session.client.simulation.create_fault_dataset(
        session.grid(grid).name, spec, dynamics=file
    )
    dataset = session.finish(job, "Simulating")
    output.line(
        f"{dataset.name}: {dataset.stable_count:,} stable and {dataset.unstable_count:,} unstable "
        f"events; {dataset.failed_count:,} runs failed and have no label"
    )
    if (audit := dataset.audit).faults:
        output.line(
            f"ANDES ran {audit.faults} again: {audit.failed} failed, and "
            f"{len(audit.disagreements)} labels differ. The last second's lowest voltage is within "
            f"{audit.largest_difference_pu:.4f} pu."
        )
    if audit.disagreements:
        output.line(f"ANDES disagrees on: {some_of(f'({it})' for it in audit.disagreements)}")
    for note in dataset.notes:
        output.line(f"Note: {note}")
    return as_dict(dataset)


def train(
    session: Session,
    output: Output,
    model: str,
    dataset: str,
    config: RecoveryConfig,
    *,
    promote: bool,
) -> Fields:
    """Train and register a version."""
    job = session.client.training.train_recovery(model, dataset, config, promote=promote)
    return show_version(output, session.finish(job, "Training"))


def show_version(output: Output, version: training_pb2.ModelVersion) -> Fields:
    """A version, with its scores beside the baseline's."""
    details, promoted = version.recovery, " (promoted)" if version.promoted else ""
    output.line(
        f"Model {version.model} version {version.version}{promoted}, from {version.dataset}; "
        f"it reads {len(details.channels):,} channels"
    )
    evaluation = details.evaluation
    output.line(
        f"On {evaluation.events:,} test events, {evaluation.unstable_events:,} of them unstable:"
    )
    output.table(
        [
            "deadline (s)",
            "mean wait (s)",
            "G-mean",
            "unstable recall",
            "stable recall",
            "lowest-voltage G-mean",
        ],
        (
            [
                f"{value:.3f}"
                for value in (
                    it.deadline_s,
                    it.mean_wait_s,
                    it.model.g_mean,
                    it.model.unstable_recall,
                    it.model.stable_recall,
                    it.lowest_voltage.g_mean,
                )
            ]
            for it in evaluation.deadlines
        ),
    )
    if details.parent_version:
        old, new = details.comparison.parent, details.comparison.updated
        output.line(
            f"With {details.feedback_events:,} events fed back, against version "
            f"{details.parent_version} on {details.comparison.events:,} held-out events: G-mean "
            f"{new.g_mean:.3f} against {old.g_mean:.3f}, unstable recall {new.unstable_recall:.3f} "
            f"against {old.unstable_recall:.3f}"
        )
    if details.dynamics_assumed:
        output.line("Note: it learnt from dynamics that are assumed, in whole or in part")
    return as_dict(version)


def assess(
    session: Session,
    output: Output,
    model: str,
    version: int,
    fault: Fault,
    load_scale: float,
    file: dyr.DyrFile | None = None,
) -> Fields:
    """Simulate a fault here, and send its frames to the inference service until it answers."""
    from gridward.shortterm.simulation import simulate_event

    client = session.client
    described = client.training.get_version(model, version)
    if not described.HasField("recovery"):
        raise InvalidInputError(f"'{model}' is not a short-term model")
    spec = from_message(
        FaultDatasetSpec, client.simulation.get_fault_dataset(described.dataset).spec
    )
    data = client.simulation.download(client.simulation.get_grid(described.grid).artifact_id)
    grid = stored.from_bytes(Grid, data)
    if file:
        dynamics: Dynamics | None = dyr.read_dyr(file, grid, spec.simulation.engine)
    else:
        dynamics = client.simulation.download_dynamics(described.dataset)
    event, truth = simulate_event(grid, fault, spec, load_scale=load_scale, dynamics=dynamics)
    answer = client.inference.assess_recovery(
        model,
        replace(event, time_s=event.time_s[:0], after=event.after[:0]),
        zip(event.time_s.tolist(), event.after, strict=True),
        version=described.version,
        explain=True,
    )
    output.line(f"Fault at {fault.name}, at {load_scale:.0%} load")
    _show_assessment(output, answer.assessment)
    output.line(f"The whole simulation: {truth.outcome}")
    notes = dynamics.notes if dynamics else ()
    for note in notes:
        output.line(f"Note: {note}")
    return {
        "model": model,
        "version": answer.version,
        **plain(answer.assessment),
        "simulated": plain(truth),
        "notes": notes,
    }


def _show_assessment(output: Output, found: RecoveryAssessment) -> None:
    if found.obstacle:
        output.line(f"Verdict: {found.verdict} ({found.obstacle}): {found.detail}")
        return
    output.line(
        f"Verdict {found.at_s:.2f} s after clearing: {found.verdict}; "
        f"the chance of instability is {found.probability_unstable:.1%}"
    )
    output.table(
        ["what drove it", "value", "towards unstable", "at"],
        (
            [
                it.feature,
                f"{it.value:.3f}",
                f"{it.contribution:+.2f}",
                "".join(it.channels[:1]).rpartition(".")[0],
            ]
            for it in found.drivers[:_DRIVERS_SHOWN]
        ),
    )


def report(
    session: Session, output: Output, described: training_pb2.ModelVersion, path: Path
) -> Fields:
    """Write the report on a version."""
    from gridward.reports.shortterm import shortterm_report
    from gridward.shortterm.model import RecoveryModel

    simulation = session.client.simulation
    with progress("Writing the report"):
        model = stored.from_bytes(RecoveryModel, simulation.download(described.artifact_id))
        dataset = simulation.download_fault_dataset(described.dataset)
        html = shortterm_report(f"{described.model}, version {described.version}", model, dataset)
    return output.write_report(path, html)
