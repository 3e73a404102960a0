"""The report on a long-term model."""

import numpy as np

from gridward.arrays import Bools, Floats
from gridward.errors import some_of
from gridward.longterm.assessment import Assessment, Verdict
from gridward.longterm.dataset import Dataset, Split
from gridward.longterm.detector import Reconstruction
from gridward.longterm.model import Model
from gridward.longterm.stream import Feed, replay
from gridward.longterm.summary import describe_warning
from gridward.powerflow import Growth, margin
from gridward.reports.page import BLUE, GREY, RED, as_image, new_axes, render

_RESIDUAL_LABEL = "Reconstruction residual (scaled units)"


def longterm_report(
    name: str, model: Model, dataset: Dataset, assessments: list[Assessment] | None = None
) -> str:
    """HTML on a model and the dataset that trained it.

    `assessments` are those of the dataset's trajectory, frame by frame, if they are already known.
    """
    if assessments is None:
        feed = Feed(dataset.trajectory.frames.bus_ids)
        assessments = [feed.push(model, frame) for frame in replay(dataset.trajectory.frames)]
    test = dataset.split(Split.TEST)
    tested = model.detector.reconstruct(test.windows)
    figures = {
        "P-V curves along the trajectory's direction.": _pv_curve(dataset),
        "The residual of each window of that trajectory.": _residuals(model, dataset, assessments),
        "Latent vectors of the test windows, after feature moving.": _latents(
            model, tested, test.insecure
        ),
        "Residuals of the test windows.": _histogram(model, tested.residual, test.insecure),
    }
    return render(
        "longterm.html",
        name=name,
        model=model,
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


def _residuals(model: Model, dataset: Dataset, assessments: list[Assessment]) -> str:
    residual = np.array([each.residual for each in assessments], float)
    alarm = np.array([each.verdict is Verdict.INSECURE for each in assessments])
    frame = np.arange(len(residual))
    insecure = dataset.trajectory.margin_ratio < dataset.spec.insecure_below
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
