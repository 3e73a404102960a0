"""Finds three-phase voltages that have lost a phase.

With a blown fuse, the positive sequence reads two thirds of the voltage. A fault to ground looks
the same, but does not last.
"""

from collections.abc import Sequence

import numpy as np

from gridward.arrays import Bools, Complexes, Floats
from gridward.pmu.readings import Point, Role

_LONGEST_FAULT_S = 0.25


class PhaseWatch:
    """For one source's frames, in order."""

    def __init__(self, points: Sequence[Point]) -> None:
        self._points = points
        self._is_voltage = np.array([it.role is Role.VOLTAGE for it in points])
        self._balanced_s = np.full(len(points), -np.inf)
        self._is_lost = np.zeros(len(points), bool)

    def screen(self, time_s: Floats, values_pu: Complexes, unbalanced: Bools) -> None:
        """Set to NaN the voltages that have been unbalanced for longer than a fault lasts."""
        unbalanced = unbalanced & self._is_voltage
        if not unbalanced.any():
            self._balanced_s[np.isfinite(values_pu).any(axis=0)] = time_s[-1]
            self._is_lost[:] = False
            return
        is_balanced = np.isfinite(values_pu) & ~unbalanced
        balanced_s = np.maximum.accumulate(np.where(is_balanced, time_s[:, None], -np.inf))
        balanced_s = np.where(np.isfinite(balanced_s), balanced_s, self._balanced_s)
        is_lost = unbalanced & (abs(time_s[:, None] - balanced_s) > _LONGEST_FAULT_S)
        values_pu[is_lost] = np.nan
        self._balanced_s, self._is_lost = balanced_s[-1], is_lost[-1]

    def problems(self) -> list[str]:
        """In the newest frame."""
        return [
            f"the `phases` of {self._points[it]} are unbalanced, as if one were lost"
            for it in np.flatnonzero(self._is_lost).tolist()
        ]
