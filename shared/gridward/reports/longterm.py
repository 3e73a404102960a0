"""The report on a long-term model."""

import numpy as np

from gridward.arrays import Bools, Floats
from gridward.errors import some_of
from gridward.longterm.assessment import Assessor
from gridward.longterm.dataset import Dataset, Split
from gridward.longterm.detector import Reconstruction
from gridward.longterm.model import Model
from gridward.longterm.stream import Feed, replay
from gridward.longterm.summary import describe_warning
from gridward.longterm.verdicts import Assessment
from gridward.powerflow import Growth, margin
from gridward.reports.page import BLUE, GREY, RED, as_image, new_axes, render

_RESIDUAL_LABEL = "Weighted residual (scaled units)"
_MOST_POINTS = 500


def longterm_report(
    name: str, model: Model, dataset: Dataset, assessments: list[Assessment] | None = None
) -> str:
    """HTML on a model and the dataset that trained it.

    `assessments` are those of the dataset's trajectory, frame by frame, if they are already known.
    """
    if assessments is None:
        frames = dataset.trajectory.frames
        feed, assessor = Feed(frames.bus_ids, frames.terminals), Assessor(model)
        assessments = [feed.push(assessor, frame) for frame in replay(frames)]
    test = dataset.split(Split.TEST)
    tested = model.detector.reconstruct(test.windows)
    figures = {
        "P-V curves along the trajectory's direction.": _pv_curve(dataset),
        "The margin along that trajectory, as the PMUs show it.": _margins(dataset, assessments),
        "The autoencoder's residual along it.": _residuals(model, dataset),
        "Latent vectors of the test windows, after feature moving.": _latents(
            model, tested, test.insecure
        ),
        "Residuals of the test windows.": _histogram(model, tested.residual, test.insecure),
    }
    return render(
        "longterm.html",
        name=name,
        model=model,
        grid=dataset.grid,
        pmu_buses=some_of(dataset.spec.pmu_buses),
        warning=describe_warning(dataset, assessments),
        figures=figures.items(),
    )


def _pv_curve(dataset: Dataset) -> str:
    trajectory, direction = dataset.trajectory, dataset.trajectory.direction
    growth = Growth(
        dict(zip(direction.load_buses.tolist(), direction.load_factors.tolist(), strict=True))
    )
    traced = margin(dataset.grid, growth, q_limits=dataset.spec.q_limits)
    load_mw = traced.base_load_mw + traced.margin_mw * traced.curve_loading / traced.lambda_max
    lowest = trajectory.frames.vm_pu[-1].argmin()
    axes = new_axes("Total load (MW)", "Voltage (pu)")
    band_mw = dataset.spec.insecure_below * traced.margin_mw
    axes.axvspan(load_mw[-1] - band_mw, load_mw[-1], color=RED, alpha=0.15, lw=0, label="Insecure")
    pmu_label = f"Lowest PMU, bus {trajectory.frames.bus_ids[lowest]}"
    pmu_vm_pu = trajectory.frames.vm_pu[:, lowest]
    axes.scatter(trajectory.load_mw, pmu_vm_pu, 2, BLUE, label=pmu_label, rasterized=True)
    if traced.weak_buses:
        weakest = f"Weakest bus, {traced.weak_buses[0]}"
        axes.plot(load_mw, traced.curve_vm_pu[:, 0], color=GREY, label=weakest)
    return as_image(axes)


def _margins(dataset: Dataset, assessments: list[Assessment]) -> str:
    axes = new_axes("Frame", "Margin (% of the base case's)")
    axes.axhspan(
        0, 100 * dataset.spec.insecure_below, color=RED, alpha=0.15, lw=0, label="Insecure"
    )
    axes.plot(100 * dataset.trajectory.margin_ratio, color=GREY, lw=3, alpha=0.4, label="True")
    axes.plot(
        [it.margin.percent if it.margin else np.nan for it in assessments],
        color=BLUE,
        lw=1,
        label="Assessed",
    )
    return as_image(axes)


def _residuals(model: Model, dataset: Dataset) -> str:
    frames, length = (
        dataset.trajectory.frames.at_buses(model.detector.pmu_buses),
        model.detector.window_frames,
    )
    frame = np.arange(len(frames) - 1, -1, -max(len(frames) // _MOST_POINTS, 1))[::-1]
    residual = model.detector.reconstruct(
        frames[np.maximum(frame[:, None] + np.arange(1 - length, 1), 0)]
    ).residual
    alarm, insecure = (
        residual > model.threshold,
        dataset.trajectory.margin_ratio[frame] < dataset.spec.insecure_below,
    )
    axes = new_axes("Frame", _RESIDUAL_LABEL)
    height = axes.get_xaxis_transform()
    axes.fill_between(
        frame,
        0,
        1,
        insecure.tolist(),
        color=RED,
        alpha=0.15,
        lw=0,
        transform=height,
        label="Insecure",
    )
    axes.plot(frame, residual, color=BLUE, lw=1, label="Residual")
    axes.plot(frame, np.where(alarm, residual, np.nan), color=RED, lw=1)
    axes.axhline(model.threshold, color=GREY, ls="--", label="Threshold")
    axes.set_yscale("log")
    return as_image(axes)


def _latents(model: Model, tested: Reconstruction, insecure: Bools) -> str:
    secure_latents = model.detector.weights["secure_latents"]
    centre = secure_latents.mean(axis=0)
    components = np.linalg.svd(secure_latents - centre, full_matrices=False)[2][:2]
    axes = new_axes("First principal component", "Second principal component")
    for latents, colour, label in (
        (secure_latents, "#cccccc", "Training"),
        (tested.moved_latent[~insecure], BLUE, "Secure"),
        (tested.moved_latent[insecure], RED, "Insecure"),
    ):
        x, y = np.pad((latents - centre) @ components.T, [(0, 0), (0, 2 - len(components))]).T
        axes.scatter(x, y, 5, colour, label=label, lw=0, rasterized=True)
    return as_image(axes)


def _histogram(model: Model, residual: Floats, insecure: Bools) -> str:
    axes = new_axes(_RESIDUAL_LABEL, "Windows")
    bins = np.geomspace(residual.min(), residual.max(), 50).tolist()
    axes.hist(residual[~insecure], bins, color=BLUE, alpha=0.7, label="Secure")
    axes.hist(residual[insecure], bins, color=RED, alpha=0.7, label="Insecure")
    axes.axvline(model.threshold, color=GREY, ls="--", label="Threshold")
    axes.set_xscale("log")
    return as_image(axes)
