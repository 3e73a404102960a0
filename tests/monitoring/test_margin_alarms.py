from dataclasses import replace

import numpy as np
import pytest

from gridward.errors import InvalidInputError
from gridward.longterm.assessment import Assessor
from gridward.longterm.building import train_model
from gridward.longterm.recordings import Recordings
from gridward.longterm.verdicts import DetectorKind, Verdict
from gridward.monitoring import rehearsal
from gridward.monitoring.alarms import AlarmKind, AlarmRules, Severity
from gridward.monitoring.board import Board
from gridward.monitoring.monitor import Monitor
from gridward.monitoring.review import assess_recording
from gridward.pmu.obstacles import Obstacle
from gridward.pmu.readings import Point, Readings, Role
from gridward.powerflow import margin
from tests.support.pmus import scaled
from tests.support.small import SMALL_CONFIG
from tests.support.streams import between, frames, joined, pmus_of, spoiled

OF_THE_GRID = {AlarmKind.LOW_MARGIN, AlarmKind.INSECURE, AlarmKind.LOW_VOLTAGE, AlarmKind.FAULT}


@pytest.fixture(scope="module")
def calm(model):
    return rehearsal.ordinary(model.base.grid, 40, pmus_of(model, off_nominal_hz=0.4))


@pytest.fixture(scope="module")
def falling(model):
    return rehearsal.collapse(model.base.grid, 40, pmus_of(model))


def kinds(review):
    return {it.kind for it in review.alarms}


def verdicts(review, start_s, end_s):
    return {it.long_term.verdict for it in review.views if start_s < it.time_s < end_s}


def voltages_alone(readings):
    kept = [it.role is Role.VOLTAGE for it in readings.points]
    points = tuple(it for it in readings.points if it.role is Role.VOLTAGE)
    return Readings(points, readings.time_s, readings.values_pu[:, kept])


def new_monitor(model, readings):
    board = Board("north", 10)
    monitor = Monitor(readings.points, board, AlarmRules())
    monitor.use(Assessor(model), None)
    return monitor, board


def test_wrapping_angles_are_secure_and_raise_nothing(model, calm):
    assert (abs(np.diff(np.angle(calm.values_pu[:, 0]))) > np.pi).sum() > 10
    review = assess_recording(calm, model)
    assert (review.alarms, verdicts(review, 0, 40)) == ((), {Verdict.SECURE})
    whole_mw = margin(model.base.grid).margin_mw
    margins_mw = [it.long_term.margin.margin_mw for it in review.views]
    np.testing.assert_allclose(margins_mw, whole_mw, rtol=0.03)


def test_a_collapse_is_a_warning_and_then_critical_before_the_nose(model, falling):
    alarms = {it.kind: it for it in assess_recording(falling, model).alarms}
    warning, critical = alarms[AlarmKind.LOW_MARGIN], alarms[AlarmKind.INSECURE]
    assert (warning.severity, critical.severity) == (Severity.WARNING, Severity.CRITICAL)
    assert warning.onset_time_s == pytest.approx(0.8 * 40, abs=1.5)
    assert critical.onset_time_s == pytest.approx(0.93 * 40, abs=0.7)
    assert critical.raise_time_s < falling.time_s[-1] - 1.5
    assert "weakest at bus 14" in critical.message


def test_an_alarm_stands_within_its_hysteresis_and_clears_beyond_it(model):
    grid = model.base.grid
    limit, setting = margin(grid).lambda_max, pmus_of(model, fluctuation_percent=0.01)
    steps = [
        rehearsal.ordinary(scaled(grid, 1 + (1 - left) * limit), seconds, setting)
        for left, seconds in [(0.06, 3), (0.085, 15), (0.12, 15)]
    ]
    [alarm] = [it for it in assess_recording(joined(*steps), model).alarms if it.kind == "insecure"]
    assert alarm.clear_time_s == pytest.approx(18 + 10, abs=0.5)


def test_batches_and_a_later_start_change_no_alarm(model, falling):
    def alarms(*parts):
        monitor, board = new_monitor(model, falling)
        for rows in parts:
            monitor.push(frames(falling, rows))
        return [(it.name, it.raise_time_s) for it in board.take_changes()]

    every = np.arange(len(falling))
    cuts = np.sort(np.random.default_rng(0).choice(every[1:], 300, replace=False))
    assert alarms(every)
    assert alarms(every) == alarms(*np.split(every, cuts)) == alarms(every[317:])


@pytest.mark.parametrize("value", [0, np.nan, None])
@pytest.mark.parametrize("pmu", range(4))
def test_a_dead_missing_or_frozen_pmu_is_neither_a_collapse_nor_secure(model, calm, pmu, value):
    bus = int(model.detector.pmu_buses[pmu])
    review = assess_recording(spoiled(calm, [bus], 5, 20, value), model)
    [lost] = [it for it in review.alarms if it.kind is AlarmKind.PMU_LOST]
    assert (lost.subject, round(lost.raise_time_s), round(lost.clear_time_s)) == (
        f"bus {bus}",
        8,
        31,
    )
    assert not kinds(review) & OF_THE_GRID
    for found in (it.long_term for it in review.views if 5 < it.time_s < 20):
        is_observed = found.detector is DetectorKind.CONTINUATION
        assert found.verdict is (Verdict.SECURE if is_observed else Verdict.CANNOT_ASSESS)


def test_a_collapse_is_still_raised_with_a_pmu_lost(model):
    slow = rehearsal.collapse(model.base.grid, 240, pmus_of(model))
    review = assess_recording(
        spoiled(slow, [int(model.detector.pmu_buses[0])], 0, 300, np.nan), model
    )
    [alarm] = [it for it in review.alarms if it.kind is AlarmKind.INSECURE]
    assert "by regressor" in alarm.message
    assert Verdict.SECURE not in verdicts(review, 0, 300)


@pytest.mark.parametrize("value", [0, np.nan, None])
def test_frames_with_no_sound_pmu_are_a_loss_of_data(model, calm, value):
    review = assess_recording(spoiled(calm, model.detector.pmu_buses, 5, 20, value), model)
    assert [(it.kind, it.severity) for it in review.alarms] == [("data_lost", "critical")]
    assert verdicts(review, 5, 20) == {Verdict.CANNOT_ASSESS}
    assert verdicts(review, 21, 40) == {Verdict.SECURE}


@pytest.mark.parametrize(("gap_s", "raised"), [(0.7, set()), (8, {AlarmKind.DATA_LOST})])
def test_no_window_that_holds_a_gap_is_assessed(model, calm, gap_s, raised):
    review = assess_recording(frames(calm, ~between(calm, 14.9 - gap_s, 14.9)), model)
    assert kinds(review) == raised
    assert verdicts(review, 14.9, 15) == {Verdict.CANNOT_ASSESS}
    assert verdicts(review, 15, 40) == {Verdict.SECURE}


def test_losing_data_does_not_clear_a_collapse(model, falling, calm):
    blind = spoiled(calm, model.detector.pmu_buses, 0, 40, np.nan)
    alarms = assess_recording(joined(falling, blind), model).alarms
    assert {"insecure", "data_lost"} <= {it.kind for it in alarms if it.clear_time_s is None}


def test_scattered_missing_values_are_made_good(model, calm):
    lost = np.random.default_rng(0).random(calm.values_pu.shape) < 0.02
    lost[1:] &= ~lost[:-1]
    review = assess_recording(
        replace(calm, values_pu=np.where(lost, np.nan, calm.values_pu)), model
    )
    assert (review.alarms, verdicts(review, 0, 40)) == ((), {Verdict.SECURE})


def test_silence_ends_a_secure_verdict_and_is_named_by_the_last_frame(model, calm):
    names = []
    for silent_s in (2.5, 4):
        monitor, board = new_monitor(model, calm)
        monitor.push(calm)
        monitor.silence(1, 1e9)
        assert monitor.view.long_term.verdict is Verdict.SECURE
        monitor.silence(silent_s, 1e9 + silent_s, "refused")
        assert monitor.view.long_term.obstacle is Obstacle.STALE
        [alarm] = board.take_changes()
        assert (alarm.kind, alarm.message.endswith("refused")) == (AlarmKind.DATA_LOST, True)
        names.append(alarm.name)
    assert names[0] == names[1]


@pytest.mark.parametrize(("late_s", "is_lost"), [(0.3, False), (60, True), (3e8, False)])
def test_frames_that_come_late_are_not_secure_unless_they_are_a_recording(
    model, calm, late_s, is_lost
):
    monitor, board = new_monitor(model, calm)
    for rows in np.split(np.arange(300), 50):
        monitor.push(frames(calm, rows), calm.time_s[rows[-1]] + late_s)
    assert (monitor.view.long_term.verdict is not Verdict.SECURE) == is_lost
    assert [it.kind for it in board.take_changes()] == [AlarmKind.DATA_LOST] * is_lost


def test_a_backlog_is_skipped_over(model, calm):
    monitor, _ = new_monitor(model, calm)
    assert [round(it.time_s) for it in monitor.push(calm, now_s=40)] == [39]


def test_a_clock_that_is_set_back_starts_the_window_again(model, calm):
    monitor, board = new_monitor(model, calm)
    monitor.push(calm)
    assert [it.long_term.obstacle for it in monitor.push(frames(calm, slice(27, 65)))] == [
        Obstacle.WINDOW_FILLING,
        None,
    ]
    assert not board.take_changes()


def test_voltages_alone_give_the_regressors_verdicts(model, calm):
    review = assess_recording(voltages_alone(calm), model)
    assert {(it.long_term.verdict, it.long_term.detector) for it in review.views} == {
        ("secure", "regressor")
    }
    fewer = voltages_alone(rehearsal.ordinary(model.base.grid, 1, rehearsal.Rehearsal((1, 2))))
    with pytest.raises(InvalidInputError, match="gives no voltage for bus 7, 11, 13"):
        assess_recording(fewer, model)


def test_a_model_from_recordings_is_fed_at_its_own_rate(model, falling):
    def recorded(seconds, **settings):
        return voltages_alone(
            rehearsal.ordinary(model.base.grid, seconds, pmus_of(model, **settings))
        )

    learnt = train_model(
        Recordings((recorded(120, seed=5).phasors(),), 8, rate_hz=30), SMALL_CONFIG
    )
    assert not assess_recording(recorded(300), learnt).alarms
    assert AlarmKind.INSECURE in kinds(assess_recording(voltages_alone(falling), learnt))
    slow = assess_recording(recorded(10, rate_hz=10), learnt)
    assert "learnt from 30 frames a second" in slow.alarms[0].message
    once = recorded(10)
    twice = Readings(once.points, np.arange(2 * len(once)) / 60, once.values_pu.repeat(2, axis=0))
    residuals = [
        [it.long_term.residual for it in assess_recording(each, learnt).views]
        for each in (once, twice)
    ]
    assert residuals[0] == residuals[1]


def test_a_frozen_current_is_a_lost_pmu_and_does_not_hide_a_collapse(model, falling):
    values_pu, column = falling.values_pu.copy(), falling.points.index(Point(Role.BRANCH, 7, 8))
    values_pu[90:, column] = values_pu[90, column]
    frozen = assess_recording(replace(falling, values_pu=values_pu), model)
    values_pu[90:, column] = np.nan
    missing = assess_recording(replace(falling, values_pu=values_pu), model)
    assert frozen.alarms[0].message == "the PMU at bus 7 is lost: it repeats one value"
    assert [it.long_term.verdict for it in frozen.views[4:]] == [
        it.long_term.verdict for it in missing.views[4:]
    ]


def test_integers_that_repeat_at_nominal_frequency_are_not_frozen(model):
    setting = pmus_of(model, off_nominal_hz=-0.02, noise_percent=0, fluctuation_percent=0.1)
    exact = rehearsal.ordinary(model.base.grid, 10, setting)
    step_pu = np.array([5e-5 if it.role is Role.VOLTAGE else 1e-3 for it in exact.points])
    values_pu = np.round(exact.values_pu / step_pu) * step_pu
    assert (values_pu[1:] == values_pu[:-1]).mean() > 0.3
    review = assess_recording(replace(exact, values_pu=values_pu), model)
    assert (review.alarms, verdicts(review, 0, 10)) == ((), {Verdict.SECURE})


def test_losing_the_pmu_that_is_low_does_not_clear_its_alarm(calm):
    values_pu = calm.values_pu.copy()
    values_pu[between(calm, 2, 8), 0] *= 0.7
    blind = spoiled(replace(calm, values_pu=values_pu), [calm.points[0].bus], 8, 25, np.nan)
    [alarm] = [it for it in assess_recording(blind).alarms if it.kind is AlarmKind.LOW_VOLTAGE]
    assert round(alarm.clear_time_s) == 36


def test_late_frames_still_warn_of_a_low_margin(model, falling):
    monitor, board = new_monitor(model, falling)
    for rows in np.split(np.arange(30 * 30, 36 * 30), 30):
        monitor.push(frames(falling, rows), falling.time_s[rows[-1]] + 60)
    assert [it.kind for it in board.take_changes()] == [AlarmKind.DATA_LOST, AlarmKind.LOW_MARGIN]


def test_a_historians_frame_a_minute_is_assessed(model, calm):
    slow = replace(frames(calm, slice(20)), time_s=60.0 * np.arange(20))
    review = assess_recording(slow, model)
    assert AlarmKind.DATA_LOST not in kinds(review)
    assert verdicts(review, 7 * 60, np.inf) == {Verdict.SECURE}
