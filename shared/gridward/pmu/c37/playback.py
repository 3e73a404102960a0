"""Which frame of a replay is due, and what time it bears."""

import math
import time

from gridward.pmu.c37.outgoing import Outgoing

_BATCH_BYTES = 2**16


class Playback:
    """One timeline for all clients. A position counts frames from the start, through every lap."""

    def __init__(self, stream: Outgoing, speed: float, loop: bool, start_s: float | None) -> None:
        self._stream, self._speed, self._start_s = stream, speed, start_s
        self._period_s = float(stream.period_s)
        self._lap_frames, self._lap_ticks = len(stream.ticks), int(stream.ticks[-1]) + 1
        self.end = math.inf if loop else self._lap_frames
        self._began_at: float | None = None
        self._first_tick = self._furthest = 0

    def join(self) -> int:
        """The position of a client that asks for data now. The first one starts the replay."""
        if self._began_at is not None:
            return self.reached()
        wall_s = time.time()
        if self._start_s is None:
            self._first_tick = math.ceil(wall_s / self._period_s)
            delay_s = (self._first_tick * self._period_s - wall_s) / self._speed
        else:
            self._first_tick, delay_s = round(self._start_s / self._period_s), 0
        self._began_at = time.monotonic() + delay_s
        return 0

    def reached(self) -> int:
        """The number of frames that are due or, at infinite speed, that any client was given."""
        if self._began_at is None or self._speed == math.inf:
            return self._furthest
        ticks = (time.monotonic() - self._began_at) * self._speed / self._period_s
        lap, tick = divmod(math.floor(ticks), self._lap_ticks)
        position = lap * self._lap_frames + int(self._stream.ticks.searchsorted(tick, "right"))
        return int(min(max(position, 0), self.end))

    def until_due_s(self, position: int) -> float:
        """How long until that frame is to be sent."""
        if self._began_at is None or position >= self.end:
            return math.inf
        lap, row = divmod(position, self._lap_frames)
        tick = lap * self._lap_ticks + int(self._stream.ticks[row])
        return self._began_at + tick * self._period_s / self._speed - time.monotonic()

    def frames_from(self, position: int) -> list[bytes]:
        """A batch of those that are due."""
        due = self.end if self._speed == math.inf else self.reached()
        lap, row = divmod(position, self._lap_frames)
        most = min(self._lap_frames - row, _BATCH_BYTES // self._stream.frame_bytes)
        count = int(min(due - position, most))
        if count <= 0:
            return []
        self._furthest = max(self._furthest, position + count)
        return self._stream.data_frames(row, row + count, self._first_tick + lap * self._lap_ticks)
