"""Joins the frames that several sources give for one instant."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterator
from fractions import Fraction

from gridward.pmu.c37.configuration import Configuration
from gridward.pmu.c37.feed import STEP_BACK_S, Feed, leader

_PATIENCE_BEYOND_WAIT_S = 1.0
_SOUND_CLOCK_AWAITED_S = 10.0
_SPARE_FRAMES = 256

Slot = dict[Feed, bytes]


class Aligner:
    """Has no clock and no socket. The wait for an instant starts when the leader reaches it."""

    def __init__(self, wait_s: float) -> None:
        self._wait_s = wait_s
        self._configured: dict[Feed, None] = {}
        self._slots: dict[float, Slot] = {}
        self._times_s: list[float] = []
        self._pace_s = self._due_s = self._released_s = self._sound_at = -math.inf
        self._marks: deque[tuple[float, float]] = deque()
        self._is_fresh = True
        self._use_period(Fraction(1))

    def configure(self, feed: Feed, configuration: Configuration, now: float) -> None:
        """What it has waiting was for the old configuration, and is dropped."""
        self._withdraw(feed, lambda _: True)
        feed.configuration, feed.used_at = configuration, now
        self._configured[feed] = None
        periods_s = {it.configuration.period_s for it in self._configured}
        shared_s = Fraction(
            math.lcm(*(it.numerator for it in periods_s)),
            math.gcd(*(it.denominator for it in periods_s)),
        )
        for it in [feed] if shared_s == self._shared_s else self._configured:
            it.use_grid(shared_s)
        self._use_period(shared_s)

    def _use_period(self, shared_s: Fraction) -> None:
        self._shared_s, self.period_s = shared_s, float(shared_s)
        self._patience_s = self._wait_s + _PATIENCE_BEYOND_WAIT_S + 2 * self.period_s
        self.most_waiting = _SPARE_FRAMES + 2 * self._patience_s / self.period_s
        """A feed with that many frames waiting is not to be read."""

    def add(self, feed: Feed, frame: bytes, now: float) -> None:
        """Take a data frame that fits the feed's configuration."""
        time_s, is_wanted = feed.instant(frame)
        if feed.follow(time_s, now):
            self._withdraw(feed, lambda it: it > time_s)
        if not is_wanted:
            return
        slot = self._slots.get(time_s)
        if time_s <= self._released_s:
            if time_s in feed.given_s:
                feed.tally.repeated += 1
            else:
                feed.tally.late += 1
        elif feed.is_ahead:
            feed.tally.dropped += 1
        elif slot is not None and feed in slot:
            feed.tally.repeated += 1
            return
        else:
            if slot is None:
                slot = self._slots[time_s] = {}
                heapq.heappush(self._times_s, time_s)
            slot[feed] = frame
            feed.waiting += 1
        feed.given_s.append(time_s)

    def release(self, now: float, wall_s: float) -> Iterator[tuple[float, Slot]]:
        """The instants that are complete or overdue. Time falls only after a clock step."""
        live = [it for it in self._configured if now - it.heard_at <= self._patience_s]
        if any(not it.is_astray for it in live):
            self._sound_at = now
        if live and not 0 < now - self._sound_at < _SOUND_CLOCK_AWAITED_S:
            self._keep_pace(leader(live, self._pace_s, wall_s, self._patience_s), now)
        while self._marks and now - self._marks[0][0] >= self._wait_s:
            self._due_s = self._marks.popleft()[1]
        if self._times_s and self._times_s[0] <= self._pace_s:
            floor_s = self._released_s - self._patience_s
            awaited = {it for it in live if it.newest_s >= floor_s and not it.is_ahead}
            while self._times_s and self._is_ready(self._times_s[0], awaited):
                time_s, slot = self._pop()
                for feed in slot:
                    feed.used_at = now
                self._released_s, self._is_fresh = time_s, False
                yield time_s, slot
        self._find_wrong_clocks(live, now)

    def _keep_pace(self, leading: Feed, now: float) -> None:
        pace_s = leading.newest_s
        if pace_s < self._pace_s:
            if self._due_s > pace_s:
                self._due_s = -math.inf
            self._marks = deque(it for it in self._marks if it[1] <= pace_s)
        if pace_s != self._pace_s:
            self._marks.append((now, pace_s))
        self._pace_s = pace_s
        if self._released_s == -math.inf or pace_s < self._released_s - STEP_BACK_S:
            first_s = min((at for at, it in self._slots.items() if leading in it), default=pace_s)
            self._released_s, self._is_fresh = first_s - self._patience_s, True
            while self._times_s and self._times_s[0] <= self._released_s:
                for feed in self._pop()[1]:
                    feed.tally.late += 1

    def _is_ready(self, time_s: float, awaited: set[Feed]) -> bool:
        if time_s > self._pace_s:
            return False
        if time_s <= self._due_s:
            return True
        # After a gap, the frames between may only be out of order, or this time may be wrong.
        is_next = self._is_fresh or time_s - self._released_s < 1.5 * self.period_s
        is_settled = is_next or self._pace_s - time_s > self._wait_s
        return is_settled and self._slots[time_s].keys() >= awaited

    def _find_wrong_clocks(self, live: list[Feed], now: float) -> None:
        """A feed that is merely quick is still being used. One whose clock is ahead is not."""
        horizon_s, idle_at = self._pace_s + self._patience_s, now - self._patience_s
        floor_s = self._released_s - self._patience_s - STEP_BACK_S
        for feed in live:
            is_ahead = feed.newest_s > horizon_s and feed.used_at < idle_at
            is_astray = is_ahead or feed.newest_s < floor_s
            if is_ahead and not feed.is_ahead:
                self._withdraw(feed, lambda it: it > self._pace_s)
            if is_astray and not feed.is_astray:
                error_s = feed.newest_s - self._pace_s
                feed.tally.last_error = f"its clock is {error_s:+,.1f} s from the other sources'"
            feed.is_ahead, feed.is_astray = is_ahead, is_astray

    def _pop(self) -> tuple[float, Slot]:
        time_s = heapq.heappop(self._times_s)
        slot = self._slots.pop(time_s)
        for feed in slot:
            feed.waiting -= 1
        return time_s, slot

    def _withdraw(self, feed: Feed, is_wrong: Callable[[float], bool]) -> None:
        if not feed.waiting:
            return
        for time_s, slot in self._slots.items():
            if feed in slot and is_wrong(time_s):
                del slot[feed]
                feed.waiting -= 1
                feed.tally.dropped += 1
        self._slots = {time_s: slot for time_s, slot in self._slots.items() if slot}
        self._times_s = sorted(self._slots)
