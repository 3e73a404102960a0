"""How fast a live margin is falling."""

from collections import deque
from dataclasses import replace

import numpy as np

from gridward.longterm.verdicts import Assessment, LiveMargin

_MOST_POINTS, _LEAST_POINTS = 150, 30
_CLEAR_FALL = 4.0  # times the scatter about the line, because load wanders for many frames on end


class Trend:
    """A straight line through the recent margins."""

    def __init__(self) -> None:
        self._points: deque[tuple[float, float]] = deque(maxlen=_MOST_POINTS)
        self._source: object = None

    def added_to(self, found: Assessment, time_s: float, assessor: object) -> Assessment:
        """With a time to collapse, if the margin is clearly falling by one assessor's detector."""
        if not found.margin:
            return found
        seconds = self._time_to_collapse_s(time_s, found.margin, (assessor, found.detector))
        return replace(found, margin=replace(found.margin, time_to_collapse_s=seconds))

    def _time_to_collapse_s(
        self, time_s: float, margin: LiveMargin, source: object
    ) -> float | None:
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
