"""Finds the points of a channel map whose base, unit or order of phases is wrong.

A line-to-line voltage that is taken for line-to-neutral reads 1.73 pu, and then a healthy 1.0 as it
collapses. No single frame shows that, so the watch remembers what each point has read.
"""

import math
from collections.abc import Sequence

import numpy as np

from gridward.arrays import Bools, Complexes, Floats
from gridward.pmu.phasors import DEAD_BELOW_PU
from gridward.pmu.readings import Point, Role

USUAL_VOLTAGE_PU = (0.7, 1.4)
_MOST_USUAL_MVA = 20_000.0
# Fewer high frames than these are glitches, or a fault's currents.
_LEAST_HIGH_FRAMES = 3
_HIGH_VOLTAGES_PER_USUAL = 0.05
_ADVICE = {
    math.sqrt(3): "if it is line to line, set `line_to_line = true`",
    1 / math.sqrt(3): "if it is line to neutral, take out `line_to_line`",
    1e3: "its `unit` is 1,000 times too large",
    1e-3: "its `unit` is 1,000 times too small",
    1e3 * math.sqrt(3): "its `unit` is 1,000 times too large, and it is `line_to_line`",
    1e-3 / math.sqrt(3): "its `unit` is 1,000 times too small, and it is not `line_to_line`",
}


class BaseWatch:
    """A voltage is withheld until it has been usual once, and for good if it is often too high."""

    def __init__(self, points: Sequence[Point], base_mva: float) -> None:
        self._points = points
        self._is_voltage = np.array([it.role is Role.VOLTAGE for it in points])
        self._low_pu = np.where(self._is_voltage, USUAL_VOLTAGE_PU[0], 0.0)
        self._high_pu = np.where(self._is_voltage, USUAL_VOLTAGE_PU[1], _MOST_USUAL_MVA / base_mva)
        self._usual, self._high, self._backward = np.zeros((3, len(points)), np.int64)
        self._condemned = np.zeros(len(points), bool)
        self._example_pu = np.zeros(len(points))

    def screen(self, values_pu: Complexes, backward: Bools) -> None:
        """Set to NaN what cannot be trusted. `backward` is where the phases turn the wrong way."""
        self._backward += backward.sum(axis=0)
        values_pu[backward] = np.nan
        size_pu = np.abs(values_pu)
        high = size_pu > self._high_pu
        usual = (size_pu >= self._low_pu) & ~high
        doubted = np.flatnonzero(high.any(axis=0) | self._condemned | (self._usual == 0))
        if doubted.size and len(size_pu):
            withheld = self._withheld(
                doubted, size_pu[:, doubted], usual[:, doubted], high[:, doubted]
            )
            values_pu[:, doubted] = np.where(withheld, np.nan, values_pu[:, doubted])
        self._usual += usual.sum(axis=0)

    def problems(self) -> dict[str, bool]:
        """What is wrong, each with whether the map is surely the cause."""
        turned = self._backward > self._usual
        unusual = self._condemned | ((self._usual == 0) & (self._example_pu > 0))
        found = {
            f"the `phases` of {self._points[it]} turn backward; swap the last two": True
            for it in np.flatnonzero(turned).tolist()
        }
        return found | dict(map(self._describe, np.flatnonzero(unusual & ~turned).tolist()))

    def _withheld(self, columns: np.ndarray, size_pu: Floats, usual: Bools, high: Bools) -> Bools:
        is_voltage = self._is_voltage[columns]
        usuals = self._usual[columns] + usual.cumsum(axis=0)
        highs = self._high[columns] + high.cumsum(axis=0)
        too_often = (highs >= _LEAST_HIGH_FRAMES) & (highs > _HIGH_VOLTAGES_PER_USUAL * usuals)
        condemned = np.logical_or.accumulate(too_often & is_voltage) | self._condemned[columns]
        self._high[columns], self._condemned[columns] = highs[-1], condemned[-1]
        self._example_pu[columns] = np.fmax(self._example_pu[columns], np.fmax.reduce(size_pu))
        return np.asarray(condemned | (usuals == 0) | (high & is_voltage))

    def _describe(self, column: int) -> tuple[str, bool]:
        size_pu = float(self._example_pu[column])
        fits = [text for factor, text in _ADVICE.items() if 0.85 < size_pu / factor < 1.2]
        reads = f"{self._points[column]} reads up to {size_pu:.3g} pu"
        if fits and self._is_voltage[column]:
            return f"{reads}: {fits[0]}", True
        dead = size_pu < DEAD_BELOW_PU
        return f"{reads}: {'it is dead, or else ' * dead}check its `unit` and `base_kv`", not dead
