"""Aligned frames on their way from the concentrator's thread to the reader."""

import math
import threading
import time
from collections import deque
from dataclasses import dataclass

import numpy as np

from gridward.errors import WrongStateError
from gridward.pmu.c37.decoding import Decoder
from gridward.pmu.recording import Channel, Recording

MOST_BACKLOG_BYTES = 64 * 2**20
_FASTER_THAN_LIVE = 1.1
_BURST_S = 1.0
_IDLE_S = 2.0


@dataclass(frozen=True, eq=False)
class Layout:
    """What the rows hold, until a configuration changes."""

    channels: tuple[Channel, ...]
    decoder: Decoder
    period_s: float


class Backlog:
    """When full it drops the oldest of a live stream, and holds back a stream that is faster.

    Rows stay as they came, so that the reader decodes all that it takes in one batch.
    """

    def __init__(self, most_s: float) -> None:
        self._most_s, self._most_rows = most_s, 1
        self._rows: deque[tuple[Layout, float, bytes]] = deque()
        self._changed = threading.Condition()
        self._channels: tuple[Channel, ...] = ()
        self._flowing_from = self._active_at = -math.inf
        self._flowed_s = 0.0
        self._is_closed = False
        self._failure: BaseException | None = None
        self.dropped = 0

    def put(self, layout: Layout, rows: list[tuple[float, bytes]]) -> None:
        """Never blocks."""
        with self._changed:
            now = time.monotonic()
            if now - self._active_at > _IDLE_S + layout.period_s:
                self._flowing_from, self._flowed_s = now, 0.0
            is_fast = self._lead_s() > 0
            self._active_at = now
            self._flowed_s += len(rows) * layout.period_s
            fitting = min(self._most_s / layout.period_s, MOST_BACKLOG_BYTES / len(rows[0][1]))
            self._most_rows = max(1, int(fitting))
            # A fast stream that was let go on, because the reader fell behind real time, loses
            # its oldest rows like any other.
            if not is_fast:
                self._trim()
            self._rows.extend((layout, *row) for row in rows)
            if self._lead_s() <= 0:
                self._trim()
            self._changed.notify_all()

    def wait_for_room(self) -> None:
        """Block while it is full, for as long as the stream stays ahead of real time."""
        with self._changed:
            while len(self._rows) >= self._most_rows and not self._is_closed:
                if (lead_s := self._lead_s()) <= 0:
                    break
                self._changed.wait(lead_s)
                self._active_at = time.monotonic()

    def take(self, timeout_s: float | None) -> Recording:
        """The oldest rows that share a layout and rise in time."""
        times_s: list[float] = []
        rows = []
        with self._changed:
            self._changed.wait_for(lambda: self._rows or self._is_closed, timeout_s)
            if not self._rows:
                if self._failure:
                    raise self._failure
                if self._is_closed:
                    raise WrongStateError("the concentrator is closed")
                nothing = np.empty((0, len(self._channels)), np.complex64)
                return Recording(self._channels, np.empty(0), nothing)
            layout, last_s = self._rows[0][0], -math.inf
            while self._rows and self._rows[0][0] is layout and self._rows[0][1] > last_s:
                _, last_s, row = self._rows.popleft()
                times_s.append(last_s)
                rows.append(row)
            self._channels = layout.channels
            self._changed.notify_all()
        return Recording(layout.channels, np.array(times_s), layout.decoder.decode(b"".join(rows)))

    def close(self, failure: BaseException | None = None) -> None:
        """Wake all who wait. What is left can still be taken."""
        with self._changed:
            self._is_closed, self._failure = True, self._failure or failure
            self._changed.notify_all()

    def _lead_s(self) -> float:
        return (self._flowed_s - _BURST_S) / _FASTER_THAN_LIVE - (
            time.monotonic() - self._flowing_from
        )

    def _trim(self) -> None:
        while len(self._rows) > self._most_rows:
            self._rows.popleft()
            self.dropped += 1
