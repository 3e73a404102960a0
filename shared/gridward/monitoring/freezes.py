"""Finds currents that have stopped updating.

An integer current may repeat for seconds, so repeating is not enough. But every true phasor turns
with the grid's frequency, and a frozen one is soon left behind.
"""

from collections.abc import Sequence

import numpy as np

from gridward.arrays import Complexes, Ints
from gridward.pmu.readings import Point, Role

_LEFT_BEHIND_PU = 0.01  # more than a step of a 16-bit current


class Freezes:
    """A voltage counts only with a current of its bus, since an infinite bus does stand still."""

    def __init__(self, points: Sequence[Point]) -> None:
        self._buses = np.array([it.bus for it in points])
        self._is_voltage = np.array([it.role is Role.VOLTAGE for it in points])
        self._last_pu = np.full(len(points), np.nan, complex)
        self._missed_rad = np.zeros(len(points))
        self._is_frozen = np.zeros(len(points), bool)

    @property
    def buses(self) -> Ints:
        """Those with a frozen current in the newest frame."""
        return np.extract(self._is_frozen & ~self._is_voltage, self._buses)

    def screened(self, values_pu: Complexes) -> Complexes:
        """The stream's next frames, with NaN for what is frozen."""
        earlier_pu, self._last_pu = np.vstack([self._last_pu, values_pu[:-1]]), values_pu[-1]
        repeats = (values_pu == earlier_pu) & (values_pu != 0)
        if not repeats.any():
            self._missed_rad[:], self._is_frozen[:] = 0, False
            return values_pu
        moved = np.where(self._is_voltage & ~repeats, values_pu * earlier_pu.conj(), 0)
        turns_rad, values_pu = np.angle(np.nansum(moved, axis=1)), values_pu.copy()
        for frame_pu, repeated, turn_rad in zip(values_pu, repeats, turns_rad, strict=True):
            self._missed_rad = (self._missed_rad + turn_rad) * repeated
            self._is_frozen |= abs(frame_pu * self._missed_rad) > _LEFT_BEHIND_PU
            self._is_frozen &= repeated
            if self._is_frozen.any():
                frame_pu[self._is_frozen & np.isin(self._buses, self.buses)] = np.nan
        return values_pu
