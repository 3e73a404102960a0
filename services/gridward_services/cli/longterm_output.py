"""The steps of the long-term study, for their commands and the demo. Most return their JSON."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from gridward import stored
from gridward.errors import InvalidInputError
from gridward.longterm.config import TrainingConfig
from gridward.longterm.criteria import MarginCriteria
from gridward.longterm.dataset import Dataset, DatasetSpec
from gridward.longterm.stream import replay
from gridward.longterm.summary import describe_warning
from gridward.longterm.verdicts import Answer, Assessment, DetectorKind
from gridward.v1 import training_pb2
from gridward_services.cli.output import Output, as_dict, plain, progress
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
    criteria: MarginCriteria | None = None,
    *,
    promote: bool,
) -> Fields:
    """Train and register a version."""
    job = session.client.training.train(model, dataset, config, criteria, promote=promote)
    return show_version(output, session.finish(job, "Training"))


def show_version(output: Output, version: training_pb2.ModelVersion) -> Fields:
    """A version, with its scores beside the baseline's."""
    evaluation = version.evaluation
    promoted = " (promoted)" if version.promoted else ""
    output.line(
        f"Model {version.model} version {version.version}{promoted}, "
        f"trained on {version.device} from {version.dataset}; threshold {version.threshold:.3f}"
    )
    if not version.HasField("evaluation"):
        output.line(
            "It has only its autoencoder, and recordings hold nothing insecure to test it on."
        )
        return as_dict(version)
    output.line(
        f"On {evaluation.windows:,} windows from unseen directions, "
        f"{evaluation.insecure_windows} of them insecure:"
    )
    detectors = {"continuation": evaluation.assessor, "regressor": evaluation.regressor}
    detectors |= {"autoencoder": evaluation.detector, "lowest voltage": evaluation.lowest_voltage}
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


def stream(
    session: Session,
    model: str,
    version: int,
    dataset: Dataset,
    detector: DetectorKind | None = None,
) -> list[Answer]:
    """Send a dataset's trajectory to the inference service."""
    frames, answers = dataset.trajectory.frames, []
    with progress("Streaming") as show:
        for answer in session.client.inference.stream(
            model,
            frames.bus_ids,
            replay(frames),
            terminals=frames.terminals,
            version=version,
            detector=detector,
        ):
            answers.append(answer)
            show("frames", len(answers), len(frames))
    return answers


def show_verdicts(output: Output, dataset: Dataset, answers: list[Answer]) -> Fields:
    """The verdicts as the margin shrinks."""
    ratio, assessments = dataset.trajectory.margin_ratio, [each.assessment for each in answers]
    shown = sorted({*(int(np.argmax(ratio < share)) for share in _MARGINS_SHOWN), len(ratio) - 1})
    output.table(
        ["frame", "load (MW)", "true margin", "assessed", "verdict", "detector", "version"],
        (
            [
                frame,
                f"{dataset.trajectory.load_mw[frame]:,.1f}",
                f"{ratio[frame]:.1%}",
                finding(assessments[frame]),
                assessments[frame].verdict,
                assessments[frame].detector or "",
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
                **plain(answer.assessment),
            }
            for answer, share in zip(answers, ratio.tolist(), strict=True)
        ],
    }


def finding(found: Assessment) -> str:
    """The grounds of a verdict, in a few words."""
    if not (margin := found.margin):
        return found.detail if found.residual is None else f"residual {found.residual:.3f}"
    size = "" if margin.margin_mw is None else f", {margin.margin_mw:,.1f} MW"
    time = "" if margin.time_to_collapse_s is None else f", {margin.time_to_collapse_s:,.0f} s left"
    return f"{margin.percent:.1f}% ± {margin.uncertainty_percent:.1f}{size}{time}"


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

    if not described.grid:
        raise InvalidInputError("a model from recordings has no trajectory or scores to report")
    torch.set_num_threads(1)
    simulation = session.client.simulation
    with progress("Writing the report"):
        trained = stored.from_bytes(Model, simulation.download(described.artifact_id))
        dataset = simulation.download_dataset(described.dataset)
        html = longterm_report(
            f"{described.model}, version {described.version}", trained, dataset, assessments
        )
    return output.write_report(path, html)
