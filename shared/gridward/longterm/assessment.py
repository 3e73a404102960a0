"""Verdicts on windows of PMU voltages. Data that cannot be trusted never reads as secure."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np

from gridward.arrays import Bools, Singles
from gridward.errors import InvalidInputError, some_of
from gridward.pmu.obstacles import Obstacle
from gridward.pmu.phasors import DEAD_BELOW_PU, IMPLAUSIBLE_ABOVE_PU, Phasors, is_frozen

if TYPE_CHECKING:
    from gridward.longterm.model import Model


class Verdict(StrEnum):
    """The long-term voltage stability of a window's last frame."""

    SECURE = "secure"
    INSECURE = "insecure"
    CANNOT_ASSESS = "cannot_assess"


@dataclass(frozen=True)
class Assessment:
    """The verdict on one window, with its residual or else its obstacle."""

    verdict: Verdict
    threshold: float
    residual: float | None = None
    obstacle: Obstacle | None = None
    detail: str = ""

    @classmethod
    def prevented(cls, model: "Model", obstacle: Obstacle, detail: str) -> "Assessment":
        """No verdict, and why."""
        return cls(Verdict.CANNOT_ASSESS, model.threshold, obstacle=obstacle, detail=detail)


@dataclass(frozen=True)
class Answer:
    """An assessment from the inference service, and the model version that gave it."""

    model: str
    version: int
    assessment: Assessment
    time_s: float | None = None
    """On a stream, the time of the frame answered."""


def assess(model: "Model", window: Phasors) -> Assessment:
    """Assess one window: frames by PMUs, oldest frame first."""
    _check_shape(model, window, "window")
    return assess_batch(model, window[None])[0]


def assess_batch(model: "Model", windows: Phasors) -> list[Assessment]:
    """Assess windows by frames by PMUs. PMUs that the model does not read are ignored."""
    _check_shape(model, windows, "windows")
    windows = windows.at_buses(model.detector.pmu_buses)
    results: dict[int, Assessment] = {}
    for obstacle, problem, faulty in _faults(model, windows):
        for index in np.flatnonzero(faulty.any(axis=(1, 2))).tolist():
            buses = some_of(windows.bus_ids[faulty[index].any(axis=0)])
            results.setdefault(
                index, Assessment.prevented(model, obstacle, f"bus {buses}: {problem}")
            )
    if sound := [index for index in range(len(windows)) if index not in results]:
        residuals = model.detector.reconstruct(windows[np.array(sound)]).residual
        for index, residual in zip(sound, residuals.tolist(), strict=True):
            results[index] = _judge(model, residual, windows.vm_pu[index, -1])
    return [results[index] for index in range(len(windows))]


def _judge(model: "Model", residual: float, newest_pu: Singles) -> Assessment:
    """The residual is a mean over the window, so it barely feels a collapse in the newest frame."""
    if not residual <= model.threshold:
        return Assessment(Verdict.INSECURE, model.threshold, residual)
    if (outside := model.familiar.is_outside(newest_pu)).any():
        detail = f"bus {some_of(model.detector.pmu_buses[outside])}: beyond any voltage in training"
        return Assessment.prevented(model, Obstacle.OUT_OF_RANGE, detail)
    return Assessment(Verdict.SECURE, model.threshold, residual)


def _check_shape(model: "Model", phasors: Phasors, field: str) -> None:
    frames, shape = model.detector.window_frames, phasors.vm_pu.shape
    leading = ["windows"] if field == "windows" else []
    if len(shape) != len(leading) + 2 or shape[-2] != frames:
        wanted = " x ".join([*leading, f"{frames} frames", "PMUs"])
        raise InvalidInputError(f"{field} must have the shape {wanted}, not {shape}", field)


def _faults(model: "Model", windows: Phasors) -> list[tuple[Obstacle, str, Bools]]:
    vm_pu = windows.vm_pu
    return [
        (
            Obstacle.MISSING_VALUE,
            "not a finite number",
            ~(np.isfinite(vm_pu) & np.isfinite(windows.va_deg)),
        ),
        (Obstacle.DEAD_PMU, f"under {DEAD_BELOW_PU} pu", vm_pu < DEAD_BELOW_PU),
        (
            Obstacle.IMPLAUSIBLE_VALUE,
            f"over {IMPLAUSIBLE_ABOVE_PU} pu; is it in per unit?",
            vm_pu > IMPLAUSIBLE_ABOVE_PU,
        ),
        (Obstacle.STALE, "frozen", (is_frozen(windows) & model.familiar.always_moves)[:, None]),
    ]
