"""A live feed of frames, assessed over a sliding window."""

import math
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gridward.arrays import Singles
from gridward.errors import InvalidInputError
from gridward.longterm.assessment import Assessment, assess
from gridward.longterm.dataset import MAX_WINDOW_FRAMES
from gridward.pmu.obstacles import Obstacle
from gridward.pmu.phasors import Phasors

if TYPE_CHECKING:
    from gridward.longterm.model import Model

_GAP_IN_INTERVALS = 3.5  # so a window survives two frames lost in a row
_CLOCK_STEP_FRAMES = 10


class Frame(NamedTuple):
    """The voltages at one instant, in the order of the feed's buses."""

    time_s: float
    vm_pu: Singles
    va_deg: Singles


def replay(recording: Phasors, rate_hz: float = 30.0) -> Iterator[Frame]:
    """A recording's frames, evenly timed from 0."""
    for index, (vm_pu, va_deg) in enumerate(zip(recording.vm_pu, recording.va_deg, strict=True)):
        yield Frame(index / rate_hz, vm_pu, va_deg)


class Feed:
    """Keeps the recent frames, so that any model, even a newly promoted one, can answer at once."""

    def __init__(self, bus_ids: ArrayLike) -> None:
        self._bus_ids = np.asarray(bus_ids, np.int64)
        self._frames: deque[Frame] = deque(maxlen=MAX_WINDOW_FRAMES)
        self._last_time_s, self._behind = -math.inf, 0

    def push(self, model: "Model", frame: Frame) -> Assessment:
        """Take the next frame, and assess the window that it ends. A stale frame is not kept."""
        checked = Phasors(self._bus_ids, frame.vm_pu, frame.va_deg)
        if checked.vm_pu.ndim != 1 or not math.isfinite(frame.time_s):
            raise InvalidInputError("a frame needs a finite time and one value a bus", "frame")
        frame = Frame(frame.time_s, checked.vm_pu.copy(), checked.va_deg.copy())
        self._follow_clock_step(frame)
        if staleness := self._staleness(model, frame):
            return Assessment.prevented(model, Obstacle.STALE, staleness)
        self._frames.append(frame)
        return self._assess_latest(model)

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
        read = np.isin(self._bus_ids, model.detector.pmu_buses)
        repeats = ((frame.vm_pu == last.vm_pu) & (frame.va_deg == last.va_deg))[read].all()
        # Repeated zeros are better described as dead PMUs.
        is_stale = repeats and frame.vm_pu[read].any()
        return f"the frame repeats that of {last.time_s} s" if is_stale else ""

    def _assess_latest(self, model: "Model") -> Assessment:
        wanted, held = model.detector.window_frames, len(self._frames)
        if held < wanted:
            return Assessment.prevented(
                model, Obstacle.WINDOW_FILLING, f"{held} of {wanted} frames"
            )
        times_s, vm_pu, va_deg = zip(*list(self._frames)[-wanted:], strict=True)
        intervals_s = np.sort(np.diff(times_s))
        if intervals_s[-1] > _GAP_IN_INTERVALS * intervals_s[(len(intervals_s) - 1) // 2]:
            detail = f"the window holds a gap of {intervals_s[-1]:.3g} s"
            return Assessment.prevented(model, Obstacle.GAP, detail)
        window = Phasors(self._bus_ids, np.array(vm_pu), np.array(va_deg))
        try:
            window = window.at_buses(model.detector.pmu_buses)
        except InvalidInputError as error:
            return Assessment.prevented(model, Obstacle.MISSING_PMU, str(error))
        return assess(model, window)
