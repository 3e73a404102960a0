"""A live feed of frames, assessed over a sliding window."""

import math
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gridward.arrays import Floats, Singles
from gridward.errors import InvalidInputError
from gridward.longterm.assessment import Assessor
from gridward.longterm.dataset import MAX_WINDOW_FRAMES
from gridward.longterm.trend import Trend
from gridward.longterm.verdicts import Assessment, DetectorKind
from gridward.pmu.obstacles import Obstacle
from gridward.pmu.phasors import Currents, Phasors, Terminals

if TYPE_CHECKING:
    from gridward.longterm.model import Model

_GAP_IN_INTERVALS = 3.5  # so a window survives two frames lost in a row
_CLOCK_STEP_FRAMES = 10


class Frame(NamedTuple):
    """The phasors at one instant, in the order of the feed's buses and terminals."""

    time_s: float
    vm_pu: Singles
    va_deg: Singles
    im_pu: Singles | None = None
    ia_deg: Singles | None = None


def replay(recording: Phasors, rate_hz: float = 30.0) -> Iterator[Frame]:
    """A recording's frames, evenly timed from 0."""
    currents = recording.currents
    arrays = [
        recording.vm_pu,
        recording.va_deg,
        *([currents.im_pu, currents.ia_deg] if currents else []),
    ]
    for index, values in enumerate(zip(*arrays, strict=True)):
        yield Frame(index / rate_hz, *values)


class Feed:
    """Keeps the recent frames, so that any model, even a newly promoted one, can answer at once."""

    def __init__(self, bus_ids: ArrayLike, terminals: Terminals | None = None) -> None:
        self._bus_ids, self._terminals = np.asarray(bus_ids, np.int64), terminals
        self._shapes = [
            it.shape for it in (self._bus_ids, *(terminals or ())[:1]) for _ in range(2)
        ]
        self._phasors(*map(np.zeros, (self._shapes * 2)[:4]))  # refuses ids that make no sense
        self._frames: deque[Frame] = deque(maxlen=MAX_WINDOW_FRAMES)
        self._last_time_s, self._behind, self._trend = -math.inf, 0, Trend()

    def push(
        self, assessor: Assessor, frame: Frame, detector: DetectorKind | None = None
    ) -> Assessment:
        """Take the next frame, and assess the window that it ends."""
        if staleness := self.take(assessor, frame):
            return Assessment.prevented(Obstacle.STALE, staleness)
        return self._trend.added_to(self._assess_latest(assessor, detector), frame.time_s, assessor)

    def take(self, assessor: Assessor, frame: Frame) -> str:
        """Keep the next frame or, if it is stale, say why."""
        if (frame.im_pu is None or frame.ia_deg is None) != (self._terminals is None):
            raise InvalidInputError(
                "a frame has currents if, and only if, its feed names them", "frame"
            )
        arrays = [np.array(it) for it in frame[1 : 1 + len(self._shapes)]]
        if [it.shape for it in arrays] != self._shapes or not math.isfinite(frame.time_s):
            raise InvalidInputError(
                "a frame needs a finite time, and one value for each bus and current", "frame"
            )
        frame = Frame(frame.time_s, *arrays)
        self._follow_clock_step(frame)
        if not (staleness := self._staleness(assessor.model, frame)):
            self._frames.append(frame)
        return staleness

    def _phasors(self, vm_pu: Any, va_deg: Any, im_pu: Any, ia_deg: Any) -> Phasors:
        currents = self._terminals and Currents(*self._terminals, im_pu, ia_deg)
        return Phasors(self._bus_ids, vm_pu, va_deg, currents)

    def _follow_clock_step(self, frame: Frame) -> None:
        """A run of frames that advance, all behind the newest kept, means the clock was reset."""
        is_behind = bool(self._frames) and frame.time_s <= self._frames[-1].time_s
        advances = frame.time_s > self._last_time_s
        self._behind = self._behind + 1 if is_behind and advances else 0
        self._last_time_s = frame.time_s
        if self._behind == _CLOCK_STEP_FRAMES:
            self._frames.clear()

    def _staleness(self, model: "Model", frame: Frame) -> str:
        if not self._frames:
            return ""
        last = self._frames[-1]
        if frame.time_s <= last.time_s:
            return f"time did not advance past {last.time_s} s"
        same = (frame.vm_pu == last.vm_pu) & (frame.va_deg == last.va_deg)
        if not same.any():
            return ""
        read = np.isin(self._bus_ids, model.detector.pmu_buses)
        repeats = same[read].all()
        # Repeated zeros are better described as dead PMUs.
        is_stale = repeats and frame.vm_pu[read].any()
        return f"the frame repeats that of {last.time_s} s" if is_stale else ""

    def _assess_latest(self, assessor: Assessor, detector: DetectorKind | None) -> Assessment:
        wanted = assessor.model.detector.window_frames
        times_s, *values = zip(*list(self._frames)[-wanted:], strict=True)
        return window_obstacle(np.array(times_s), wanted) or assessor.assess(
            self._phasors(*map(np.array, values)), detector
        )


def window_obstacle(time_s: Floats, wanted: int) -> Assessment | None:
    """What keeps frames of those times from being a window of that length, if anything does."""
    if len(time_s) < wanted:
        return Assessment.prevented(Obstacle.WINDOW_FILLING, f"{len(time_s)} of {wanted} frames")
    intervals_s = np.sort(np.diff(time_s))
    if intervals_s[-1] > _GAP_IN_INTERVALS * intervals_s[(len(intervals_s) - 1) // 2]:
        detail = f"the window holds a gap of {intervals_s[-1]:.3g} s"
        return Assessment.prevented(Obstacle.GAP, detail)
    return None
