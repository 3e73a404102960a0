"""Verdicts on windows of PMU data, from the best detector that the data supports.

Data that cannot be trusted, and a state that a learnt detector has not seen, never read as secure.
"""

import functools
import threading
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gridward.arrays import Bools, Ints
from gridward.errors import InvalidInputError, NumericalError, some_of
from gridward.grid.model import Grid
from gridward.grid.snapshots import differences
from gridward.interruption import checkpoint
from gridward.longterm.health import Health
from gridward.longterm.live_margin import OBSERVED, MarginMeter
from gridward.longterm.regressor import MOST_LOST_PMUS
from gridward.longterm.verdicts import Assessment, DetectorKind, LiveMargin, Verdict
from gridward.pmu.obstacles import Obstacle, ObstructedError
from gridward.pmu.phasors import Phasors

if TYPE_CHECKING:
    from gridward.longterm.model import Model


def assess(model: "Model", window: Phasors, detector: DetectorKind | None = None) -> Assessment:
    """Assess one window: frames by PMUs, oldest frame first."""
    return assessor_for(model).assess(window, detector)


def assess_batch(
    model: "Model", windows: Phasors, detector: DetectorKind | None = None
) -> list[Assessment]:
    """Assess windows by frames by PMUs."""
    return assessor_for(model).assess_batch(windows, detector)


class Assessor:
    """A model on its grid's present topology. Threads may share one."""

    def __init__(self, model: "Model", snapshot: Grid | None = None) -> None:
        self.model, self._snapshot, self._own = model, snapshot, threading.local()
        self._changes = differences(model.base.grid, snapshot) if model.base and snapshot else []
        self.may_stand_still = model.detector.pmu_buses[~model.familiar.always_moves]
        """The PMUs that did in training."""

    def assess(self, window: Phasors, detector: DetectorKind | None = None) -> Assessment:
        """With the best detector, or only with the one that is named."""
        self._check_shape(window, "window")
        return self.assess_batch(window[None], detector)[0]

    def assess_batch(
        self, windows: Phasors, detector: DetectorKind | None = None
    ) -> list[Assessment]:
        """Likewise. A learnt detector ignores the PMUs that it was not trained on."""
        self._check_shape(windows, "windows")
        can_trace = bool(self.model.base and windows.currents)
        if detector and detector is not DetectorKind.AUTOENCODER and not self.model.base:
            raise InvalidInputError("a model from recordings has only its autoencoder", "detector")
        if detector is DetectorKind.CONTINUATION and not can_trace:
            raise InvalidInputError("continuation needs the PMUs' currents", "currents")
        health, traced = Health.of(windows, self.may_stand_still), {}
        if can_trace and detector in (None, DetectorKind.CONTINUATION):
            traced = {
                index: self._trace(windows[index], it) for index, it in enumerate(health.sound)
            }
        found = {index: it for index, it in traced.items() if detector or not it.obstacle}
        if rest := [index for index in range(len(windows)) if index not in found]:
            for index, learnt in zip(
                rest, self._learnt(windows, health, np.array(rest), detector), strict=True
            ):
                found[index] = self._trusted(learnt, traced.get(index))
        return [found[index] for index in range(len(windows))]

    def _check_shape(self, phasors: Phasors, field: str) -> None:
        frames, shape = self.model.detector.window_frames, phasors.vm_pu.shape
        leading = ["windows"] if field == "windows" else []
        if len(shape) != len(leading) + 2 or shape[-2] != frames:
            wanted = " x ".join([*leading, f"{frames} frames", "PMUs"])
            raise InvalidInputError(f"{field} must have the shape {wanted}, not {shape}", field)

    def _trace(self, window: Phasors, sound: Bools) -> Assessment:
        assert self.model.base
        checkpoint()
        if not hasattr(self._own, "meter"):
            self._own.meter = MarginMeter(self.model.base, self._snapshot)
        try:
            margin, is_secure, rejected = self._own.meter.measure(window, sound)
        except ObstructedError as error:
            return Assessment.prevented(error.obstacle, str(error))
        except NumericalError as error:
            return Assessment.prevented(Obstacle.MODEL_MISMATCH, str(error))
        verdict = Verdict.SECURE if is_secure else Verdict.INSECURE
        return Assessment(verdict, DetectorKind.CONTINUATION, margin, rejected=rejected)

    def _learnt(
        self, windows: Phasors, health: Health, rows: Ints, detector: DetectorKind | None
    ) -> list[Assessment]:
        model, buses = self.model, self.model.detector.pmu_buses
        regresses = model.regressor is not None and detector is not DetectorKind.AUTOENCODER
        vm_pu = np.where(health.sound[rows, None], windows.vm_pu[rows], np.nan)
        va_deg = np.where(np.isnan(vm_pu), np.nan, windows.va_deg[rows])
        read = Phasors(windows.bus_ids, vm_pu, va_deg).at_buses(buses)
        lost = np.isnan(read.vm_pu[:, -1]).sum(axis=1)
        usable = lost <= min(MOST_LOST_PMUS * regresses, len(buses) - 1)
        opinions = iter(
            (self._regress if regresses else self._reconstruct)(read[usable])
            if usable.any()
            else ()
        )
        outside, found = model.familiar.is_outside(read.vm_pu[:, -1]), []
        for index, row in enumerate(rows.tolist()):
            checkpoint()
            complaint = health.complaint(row, buses) if lost[index] else None
            opinion = next(opinions) if usable[index] else complaint
            assert opinion
            if opinion.verdict is Verdict.SECURE and outside[index].any():
                detail = f"bus {some_of(buses[outside[index]])}: beyond any voltage in training"
                opinion = Assessment.prevented(Obstacle.OUT_OF_RANGE, detail)
            elif complaint and usable[index]:
                opinion = replace(opinion, detail=complaint.detail)
            found.append(opinion)
        return found

    def _regress(self, windows: Phasors) -> list[Assessment]:
        regressor = self.model.regressor
        assert regressor
        return [
            Assessment(
                Verdict.SECURE if ratio > regressor.insecure_up_to else Verdict.INSECURE,
                DetectorKind.REGRESSOR,
                LiveMargin(100 * ratio, 100 * regressor.error, OBSERVED),
            )
            for ratio in regressor.ratio(windows).tolist()
        ]

    def _reconstruct(self, windows: Phasors) -> list[Assessment]:
        threshold = self.model.threshold
        return [
            Assessment(
                Verdict.SECURE if residual <= threshold else Verdict.INSECURE,
                DetectorKind.AUTOENCODER,
                residual=residual,
                threshold=threshold,
            )
            for residual in self.model.detector.reconstruct(windows).residual.tolist()
        ]

    def _trusted(self, learnt: Assessment, failed: Assessment | None) -> Assessment:
        """A learnt "secure" stands only on the grid that it was learnt on."""
        if learnt.verdict is Verdict.SECURE:
            if failed and failed.obstacle is Obstacle.MODEL_MISMATCH:
                return failed
            if self._changes:
                detail = f"training never saw this topology: {some_of(self._changes)}"
                return Assessment.prevented(Obstacle.UNSEEN_TOPOLOGY, detail)
        return replace(learnt, detail=learnt.detail or failed.detail) if failed else learnt


assessor_for = functools.lru_cache(16)(Assessor)
"""The same `Assessor` for the same model and snapshot, so that its solvers are set up once."""
