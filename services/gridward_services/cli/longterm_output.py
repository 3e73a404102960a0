"""The steps of the long-term study, for their commands and the demo. Most return their JSON."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from gridward import stored
from gridward.longterm.assessment import Answer, Assessment
from gridward.longterm.config import TrainingConfig
from gridward.longterm.dataset import Dataset, DatasetSpec
from gridward.longterm.stream import replay
from gridward.longterm.summary import describe_warning
from gridward.v1 import training_pb2
from gridward_services.cli.output import Output, as_dict, progress
from gridward_services.cli.session import Session

Fields = dict[str, Any]

_MARGINS_SHOWN = (0.9, 0.7, 0.5, 0.3, 0.2, 0.15, 0.1, 0.05, 0.02)


def simulate(session: Session, output: Output, grid: str, spec: DatasetSpec) -> Fields:
    """Import a grid, and simulate a dataset on it."""
    imported = session.grid(grid)
    output.line(
        f"{imported.name}: {imported.title}, {imported.bus_count} buses, {imported.load_mw:,.1f} MW"
    )
    dataset = session.finish(
        session.client.simulation.create_dataset(imported.name, spec), "Simulating"
    )
    output.line(
        f"{dataset.name}: {dataset.window_count:,} windows of {dataset.spec.window_frames} frames "
        f"from {dataset.spec.pmu_count} PMUs, along {dataset.spec.directions} directions"
    )
    return as_dict(dataset)


def train(
    session: Session,
    output: Output,
    model: str,
    dataset: str,
    config: TrainingConfig,
    *,
    promote: bool,
) -> Fields:
    """Train and register a version."""
    job = session.client.training.train(model, dataset, config, promote=promote)
    return show_version(output, session.finish(job, "Training"))


def show_version(output: Output, version: training_pb2.ModelVersion) -> Fields:
    """A version, with its scores beside the baseline's."""
    evaluation = version.evaluation
    promoted = " (promoted)" if version.promoted else ""
    output.line(
        f"Model {version.model} version {version.version}{promoted}, "
        f"trained on {version.device} from {version.dataset}; threshold {version.threshold:.3f}"
    )
    output.line(
        f"On {evaluation.windows:,} windows from unseen directions, "
        f"{evaluation.insecure_windows} of them insecure:"
    )
    detectors = {"autoencoder": evaluation.detector, "lowest voltage": evaluation.lowest_voltage}
    output.table(
        ["detector", "weighted F1", "insecure called secure", "false alarms", "best-threshold F1"],
        (
            [
                name,
                f"{it.f1:.3f}",
                f"{it.miss_rate:.1%}",
                f"{it.false_alarm_rate:.1%}",
                f"{it.best_threshold_f1:.3f}",
            ]
            for name, it in detectors.items()
        ),
    )
    return as_dict(version)


def stream(session: Session, model: str, version: int, dataset: Dataset) -> list[Answer]:
    """Send a dataset's trajectory to the inference service."""
    frames, answers = dataset.trajectory.frames, []
    with progress("Streaming") as show:
        for answer in session.client.inference.stream(
            model, frames.bus_ids, replay(frames), version=version
        ):
            answers.append(answer)
            show("frames", len(answers), len(frames))
    return answers


def show_verdicts(output: Output, dataset: Dataset, answers: list[Answer]) -> Fields:
    """The verdicts as the margin shrinks."""
    ratio, assessments = dataset.trajectory.margin_ratio, [each.assessment for each in answers]
    shown = sorted({*(int(np.argmax(ratio < share)) for share in _MARGINS_SHOWN), len(ratio) - 1})
    output.table(
        ["frame", "load (MW)", "margin left", "residual", "verdict", "version"],
        (
            [
                frame,
                f"{dataset.trajectory.load_mw[frame]:,.1f}",
                f"{ratio[frame]:.1%}",
                assessments[frame].detail or f"{assessments[frame].residual:.3f}",
                assessments[frame].verdict,
                answers[frame].version,
            ]
            for frame in shown
        ),
    )
    output.line(describe_warning(dataset, assessments))
    return {
        "verdict_counts": Counter(each.verdict for each in assessments),
        "frames": [
            {
                "time_s": answer.time_s,
                "margin_ratio": share,
                "version": answer.version,
                **vars(answer.assessment),
            }
            for answer, share in zip(answers, ratio.tolist(), strict=True)
        ],
    }


def report(
    session: Session,
    output: Output,
    described: training_pb2.ModelVersion,
    path: Path,
    assessments: list[Assessment] | None = None,
) -> Fields:
    """Write the report on a version."""
    import torch

    from gridward.longterm.model import Model
    from gridward.reports.longterm import longterm_report

    torch.set_num_threads(1)
    simulation = session.client.simulation
    with progress("Writing the report"):
        trained = stored.from_bytes(Model, simulation.download(described.artifact_id))
        dataset = simulation.download_dataset(described.dataset)
        html = longterm_report(
            f"{described.model}, version {described.version}", trained, dataset, assessments
        )
    return output.write_report(path, html)
