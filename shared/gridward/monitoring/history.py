"""The last few seconds of a stream."""

import numpy as np

from gridward.arrays import Complexes, Floats
from gridward.longterm.dataset import MAX_WINDOW_FRAMES
from gridward.pmu.readings import Point, Readings

LEAST_KEEP_S = 5.0
"""For the longest fault, and its verdict."""


class History:
    """Keeps at least `keep_s` seconds, and enough frames for any window."""

    def __init__(self, points: tuple[Point, ...]) -> None:
        self.points, self.keep_s = points, LEAST_KEEP_S
        self._time_s, self._values_pu = np.empty(0), np.empty((0, len(points)), complex)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def time_s(self) -> Floats:
        """Oldest first."""
        return self._time_s[: self._count]

    @property
    def values_pu(self) -> Complexes:
        """Frames by points."""
        return self._values_pu[: self._count]

    def extend(self, time_s: Floats, values_pu: Complexes) -> None:
        """Add frames that are later than those held."""
        if self._count + len(time_s) > len(self._time_s):
            self._make_room(len(time_s))
        added = slice(self._count, self._count + len(time_s))
        self._time_s[added], self._values_pu[added], self._count = time_s, values_pu, added.stop

    def clear(self) -> None:
        """Forget every frame."""
        self._count = 0

    def latest(self, frames: int, stride: int = 1) -> Readings:
        """Up to that many, taking every `stride`th, with single missing values made good."""
        rows = np.arange(self._count - 1, -1, -stride)[: frames + 2][::-1]
        time_s, values_pu = mended(self.time_s[rows], self.values_pu[rows])
        return Readings(self.points, time_s[-frames:], values_pu[-frames:])

    def _make_room(self, frames: int) -> None:
        recent = int((self.time_s >= self.time_s[-1:] - self.keep_s).sum())
        kept = slice(max(self._count - max(recent, MAX_WINDOW_FRAMES + 2), 0), None)
        time_s, values_pu = self.time_s[kept], self.values_pu[kept]
        self._time_s = np.empty(2 * (len(time_s) + frames))
        self._values_pu = np.empty((len(self._time_s), len(self.points)), complex)
        self._count = 0
        self.extend(time_s, values_pu)


def mended(time_s: Floats, values_pu: Complexes) -> tuple[Floats, Complexes]:
    """A value missing between two others becomes their mean, in size and in angle.

    The first and the last frame have no such pair, so either goes if it has a hole of its own.
    """
    missing = ~np.isfinite(values_pu)
    if len(time_s) < 3 or not missing.any():
        return time_s, values_pu
    earlier, later, values_pu = values_pu[:-2], values_pu[2:], values_pu.copy()
    with np.errstate(invalid="ignore"):
        between = (abs(earlier) + abs(later)) / 2 * np.exp(1j * np.angle(earlier + later))
    values_pu[1:-1] = np.where(missing[1:-1], between, values_pu[1:-1])
    first, last = (
        int((missing[edge] & ~missing[inner]).any()) for edge, inner in [(0, 1), (-1, -2)]
    )
    kept = slice(first, len(time_s) - last)
    return time_s[kept], values_pu[kept]
