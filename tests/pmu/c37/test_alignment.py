"""On a simulated clock. Sources are letters, and a released instant is its tick and who gave it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gridward.pmu.c37.alignment import Aligner
from gridward.pmu.c37.feed import Feed
from gridward.pmu.c37.source import Tally
from tests.support.c37 import EPOCH_S, data_frame, one_pmu

RATE = 50
WAIT_TICKS = 5
YEAR = 365 * 86_400 * RATE


class Bench:
    def __init__(self, names, rates=None, wall_s=EPOCH_S):
        self.aligner, self._wall_s = Aligner(WAIT_TICKS / RATE - 1e-9), wall_s
        self.feeds = {name: Feed(Tally()) for name in names}
        self.rates = dict(zip(names, rates or [RATE] * len(names), strict=True))
        for name, feed in self.feeds.items():
            self.aligner.configure(feed, one_pmu(rate=self.rates[name]), 0)
        self.now, self.released, self.delays = 0, [], []

    def step(self, **ticks):
        for name, sent in ticks.items():
            for tick in [sent] if isinstance(sent, int) else sent:
                frame = data_frame(tick, rate=max(self.rates[name], 1))
                self.aligner.add(self.feeds[name], frame, self.now / RATE)
        for time_s, slot in self.aligner.release(self.now / RATE, self._wall_s + self.now / RATE):
            tick = round((time_s - EPOCH_S) * RATE)
            self.released.append((tick, "".join(k for k, it in self.feeds.items() if it in slot)))
            self.delays.append(self.now - tick)
        self.now += 1

    def run(self, steps, **offsets):
        """Each named source sends in real time, with its clock that many ticks ahead."""
        for _ in range(steps):
            self.step(**{name: self.now + offset for name, offset in offsets.items()})

    def tally(self, name):
        return self.feeds[name].tally


def each(ticks, names):
    return [(tick, names) for tick in ticks]


def test_a_complete_instant_waits_only_for_its_last_frame():
    bench = Bench("ab")
    bench.run(100, a=0, b=-3)
    assert bench.released[3:] == each(range(97), "ab")
    assert set(bench.delays[10:]) == {3}


def test_a_silent_source_is_awaited_for_a_bounded_time_and_then_not_at_all():
    bench = Bench("ab")
    bench.run(10, a=0, b=0)
    bench.run(100, a=0)
    bench.run(10, a=0, b=0)
    assert bench.released == [
        *each(range(10), "ab"),
        *each(range(10, 110), "a"),
        *each(range(110, 120), "ab"),
    ]
    assert (max(bench.delays), bench.delays[100]) == (WAIT_TICKS, 0)


def test_a_source_that_lags_by_more_than_the_wait_is_late():
    bench = Bench("ab")
    bench.run(100, a=0, b=-10)
    assert bench.released[-50:] == each(range(45, 95), "a")
    assert bench.tally("b").late >= 90


def test_late_repeated_and_reordered_frames():
    bench = Bench("a")
    for ticks in [0, 2, [2, 1], 1, 4, 5, 6, 7, 8, 9, 10, 3, [11, 0]]:
        bench.step(a=ticks)
    assert bench.released == each([0, 1, 2, *range(4, 12)], "a")
    assert (bench.tally("a").late, bench.tally("a").repeated) == (1, 3)


@pytest.mark.parametrize(("rates", "shared"), [((50, 100), 50), ((25, 50), 25), ((50, 60), 10)])
def test_different_rates_meet_at_the_instants_that_they_share(rates, shared):
    bench = Bench("ab", rates)
    for step in range(100):
        a, b = (range(-(-step * it // RATE), -(-(step + 1) * it // RATE)) for it in rates)
        bench.step(a=a, b=b)
    assert bench.released == each(range(0, 100, RATE // shared), "ab")
    assert bench.tally("a") == bench.tally("b") == Tally()


def test_a_rate_of_seconds_a_frame():
    bench = Bench("ab", (-2, RATE))
    for step in range(300):
        bench.step(a=[] if step % 100 else step // RATE, b=step)
    assert bench.released == each([0, 100, 200], "ab")


@pytest.mark.parametrize("error", [-YEAR, -18 * RATE, 18 * RATE, YEAR])
@pytest.mark.parametrize("healthy", ["a", "ab"])
@pytest.mark.parametrize("sound_steps", [0, 20])
def test_a_wrong_clock_costs_only_its_own_source(error, healthy, sound_steps):
    bench, right = Bench("x" + healthy), dict.fromkeys(healthy, 0)
    bench.run(sound_steps, x=0, **right)
    bench.run(400, x=error, **right)
    assert bench.released[sound_steps:] == each(range(sound_steps, sound_steps + 400), healthy)
    assert max(bench.delays) <= WAIT_TICKS
    assert bench.delays[-1] == 0
    assert bench.tally("x").late + bench.tally("x").dropped == 400
    assert "clock" in bench.tally("x").last_error
    bench.run(150, x=0, **right)
    assert bench.released[-1] == (bench.now - 1, "x" + healthy)


@pytest.mark.parametrize("error", [-YEAR, YEAR])
def test_of_two_replayed_sources_the_one_whose_clock_jumps_is_wrong(error):
    bench = Bench("ax", wall_s=EPOCH_S + 1e8)
    bench.run(20, a=0, x=0)
    bench.run(300, a=0, x=error)
    assert bench.released[20:] == each(range(20, 320), "a")


@pytest.mark.parametrize("error", [-YEAR, YEAR])
def test_healthy_sources_take_over_from_a_wrong_one_that_came_first(error):
    bench = Bench("ax")
    bench.run(100, x=error)
    bench.run(200, a=0, x=error)
    assert bench.released[-195:] == each(range(105, 300), "a")


@pytest.mark.parametrize("error", [-YEAR, -18 * RATE, 18 * RATE, YEAR])
def test_a_wrong_clock_does_not_take_over_while_the_others_pause(error):
    bench = Bench("ax")
    bench.run(200, a=0, x=error)
    bench.run(150, x=error)
    bench.run(50, a=0, x=error)
    assert bench.released == each([*range(200), *range(350, 400)], "a")


def test_a_wrong_clock_is_followed_when_no_other_is_left():
    bench = Bench("ax")
    bench.run(200, a=0, x=YEAR)
    bench.run(700, x=YEAR)
    assert bench.released[-1] == (YEAR + 899, "x")


@pytest.mark.parametrize("names", ["a", "ab", "abc"])
@pytest.mark.parametrize(("step", "most_lost"), [(YEAR, 0), (-YEAR, 102), (-3 * RATE, 150)])
def test_a_step_of_every_clock_is_followed(names, step, most_lost):
    bench = Bench(names)
    bench.run(200, **dict.fromkeys(names, 0))
    bench.run(200, **dict.fromkeys(names, step))
    after = bench.released[200:]
    assert after == each(range(400 + step - len(after), 400 + step), names)
    assert len(after) >= 200 - most_lost


def test_a_leap_second_repeats_and_time_still_rises():
    bench = Bench("ab")
    bench.run(100, a=0, b=0)
    bench.run(200, a=-RATE, b=-RATE)
    assert bench.released == each(range(250), "ab")
    assert bench.tally("a") == Tally(repeated=RATE)


def test_one_wild_timestamp_is_never_released():
    bench = Bench("a")
    for tick in [*range(10), YEAR, *range(11, 30), -YEAR, *range(31, 50)]:
        bench.step(a=tick)
    assert bench.released == each([it for it in range(50) if it not in (10, 30)], "a")


@pytest.mark.parametrize("old", [[7] * 300, [range(-500, 0), *[[]] * 299]], ids=["stuck", "burst"])
def test_old_frames_are_no_clock_step(old):
    bench = Bench("a")
    bench.run(400, a=0)
    for ticks in old:
        bench.step(a=ticks)
    assert bench.released == each(range(400), "a")


def test_an_old_frame_just_after_a_gap_costs_nothing():
    bench = Bench("a")
    for ticks in [0, 1, 500, 1, *range(501, 520)]:
        bench.step(a=ticks)
    assert bench.released == each([0, 1, *range(500, 520)], "a")


@settings(max_examples=100)
@given(st.lists(st.tuples(*[st.lists(st.integers(0, 40), max_size=3)] * 2), max_size=25))
def test_in_any_order_time_rises_and_every_frame_is_accounted_for(steps):
    bench = Bench("ab")
    for a, b in steps:
        bench.step(a=a, b=b)
    ticks = [tick for tick, _ in bench.released]
    assert ticks == sorted(set(ticks))
    for column, (name, feed) in enumerate(bench.feeds.items()):
        used = sum(name in names for _, names in bench.released)
        lost = feed.tally.late + feed.tally.repeated + feed.tally.dropped
        assert used + lost + feed.waiting == sum(len(it[column]) for it in steps)
