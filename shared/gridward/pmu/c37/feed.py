"""Follows each source's clock, and finds the one to trust."""

import math
from collections import deque
from collections.abc import Sequence
from fractions import Fraction

from gridward.pmu.c37.configuration import Configuration
from gridward.pmu.c37.source import Tally

STEP_BACK_S = 2.0
"""Longer than a leap second, which repeats one second's timestamps."""
_SPIKE_S = 1.0
_LIVE_WITHIN_S = 60.0
_REMEMBERED_FRAMES = 256


class Feed:
    """One source, as alignment sees it. Times ending in `_at` are local, and in `_s` stamped."""

    configuration: Configuration

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self.newest_s = self.heard_at = self.used_at = -math.inf
        self.is_ahead = self.is_astray = False
        self.waiting = 0
        self.given_s: deque[float] = deque(maxlen=_REMEMBERED_FRAMES)
        self._before_newest_s = self._last_s = -math.inf
        self._behind: tuple[float, float] | None = None

    def use_grid(self, shared_period_s: Fraction) -> None:
        """Of its frames, only those at multiples of that period are wanted."""
        period_s = self.configuration.period_s
        self._numerator, self._denominator = period_s.as_integer_ratio()
        self._period_s, self._stride = float(period_s), int(shared_period_s / period_s)

    def instant(self, frame: bytes) -> tuple[float, bool]:
        """The nearest time on its grid, the same float at any rate, and whether it is wanted."""
        tick = round(self.configuration.time_s(frame) / self._period_s)
        return tick * self._numerator / self._denominator, not tick % self._stride

    def follow(self, time_s: float, now: float) -> bool:
        """Note a frame's time. True if the clock has gone back, so that later times were wrong."""
        if time_s > self._last_s:
            self.heard_at = now
        self._last_s = time_s
        if time_s > self.newest_s:
            self._before_newest_s, self.newest_s, self._behind = self.newest_s, time_s, None
            return False
        if not (self._was_spike(time_s) or self._has_stepped_back(time_s, now)):
            return False
        self._before_newest_s = self.newest_s = time_s
        self._behind, self.heard_at = None, now
        self.given_s.clear()
        return True

    def _was_spike(self, time_s: float) -> bool:
        return self._before_newest_s < time_s < self.newest_s - _SPIKE_S - self._period_s

    def _has_stepped_back(self, time_s: float, now: float) -> bool:
        """Neither a stuck clock nor a burst of old frames passes both tests."""
        if self._behind is None or time_s == self.newest_s:
            self._behind = now, time_s
        since, earliest_s = self._behind = self._behind[0], min(self._behind[1], time_s)
        return min(now - since, time_s - earliest_s) >= STEP_BACK_S


def leader(feeds: Sequence[Feed], pace_s: float, wall_s: float, patience_s: float) -> Feed:
    """The feed with the median clock, so that no minority can starve the rest."""
    in_order = sorted(feeds, key=lambda it: it.newest_s)
    middle = earlier, later = in_order[(len(feeds) - 1) // 2], in_order[len(feeds) // 2]
    nearest_to_wall = min(middle, key=lambda it: abs(it.newest_s - wall_s))
    if abs(nearest_to_wall.newest_s - wall_s) < _LIVE_WITHIN_S:
        return nearest_to_wall
    # A replay, of which the local clock says little.
    if later.newest_s - earlier.newest_s <= patience_s:
        return later
    if math.isfinite(pace_s):
        return min(middle, key=lambda it: abs(it.newest_s - pace_s))
    return nearest_to_wall
