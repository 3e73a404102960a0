"""How fast a live margin is falling."""

from collections import deque

import numpy as np

from gridward.longterm.verdicts import LiveMargin

_MOST_POINTS, _LEAST_POINTS = 150, 30
_CLEAR_FALL = 4.0  # times the scatter about the line, because load wanders for many frames on end


class Trend:
    """A straight line through the recent margins."""

    def __init__(self) -> None:
        self._points: deque[tuple[float, float]] = deque(maxlen=_MOST_POINTS)
        self._source: object = None

    def time_to_collapse_s(self, time_s: float, margin: LiveMargin, source: object) -> float | None:
        """None unless the margin is clearly falling. It starts again when `source` changes."""
        if source != self._source or (self._points and time_s <= self._points[-1][0]):
            self._points.clear()
        self._source = source
        self._points.append((time_s, margin.percent))
        if len(self._points) < _LEAST_POINTS:
            return None
        points = np.array(self._points)
        seconds, percent = (points - points.mean(axis=0)).T
        slope = seconds @ percent / (seconds @ seconds)
        if -slope * np.ptp(seconds) <= _CLEAR_FALL * (percent - slope * seconds).std():
            return None
        return float(margin.percent / -slope)
