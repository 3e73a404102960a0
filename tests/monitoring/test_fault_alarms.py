from dataclasses import replace

import numpy as np
import pytest

from gridward.dynamics.spec import Fault
from gridward.errors import InvalidInputError
from gridward.longterm.verdicts import Verdict
from gridward.monitoring import rehearsal
from gridward.monitoring.alarms import AlarmKind, AlarmRules, Severity
from gridward.monitoring.powers import Powers
from gridward.monitoring.review import assess_recording
from gridward.pmu.obstacles import Obstacle
from gridward.pmu.readings import Readings, Role
from gridward.powerflow import margin
from gridward.shortterm.simulation import simulate_event
from tests.support.pmus import scaled
from tests.support.streams import between, filtered, frames, joined, spoiled

MILD, GRAVE = Fault(bus=9, duration_s=0.06), Fault(branch=3, duration_s=0.12)


@pytest.fixture(scope="module")
def grid(recovery_model):
    return recovery_model.grid


@pytest.fixture(scope="module")
def mild(grid):
    return rehearsal.fault(grid, MILD)[0]


def faults(readings, model):
    return [it for it in assess_recording(readings, None, model).alarms if it.kind == "fault"]


def without(readings, role):
    kept = [it.role is not role for it in readings.points]
    points = tuple(it for it in readings.points if it.role is not role)
    return Readings(points, readings.time_s, readings.values_pu[:, kept])


def test_powers_from_phasors_are_those_that_the_model_learnt_from(grid, recovery_model):
    fault = replace(GRAVE, duration_s=3.5 / 30)  # it then clears at frame 94
    event, _ = simulate_event(grid, fault)
    readings, _ = rehearsal.fault(grid, fault, rehearsal.Rehearsal(noise_percent=0))
    found = Powers(grid, event.channels, readings.points)(readings.values_pu)
    np.testing.assert_allclose(found[0], event.before, atol=1e-3)
    np.testing.assert_allclose(found[95 : 95 + len(event.after)], event.after, atol=1e-3)


@pytest.mark.parametrize("role", [Role.LOAD, Role.GENERATION])
def test_load_or_generation_follows_from_the_other_currents(grid, recovery_model, role):
    whole, _ = rehearsal.fault(grid, GRAVE, rehearsal.Rehearsal(noise_percent=0))
    every, fewer = (
        Powers(grid, recovery_model.channels, it.points)(it.values_pu)
        for it in (whole, without(whole, role))
    )
    np.testing.assert_allclose(fewer, every, atol=1e-3)


def test_a_model_that_reads_more_than_the_stream_gives_is_refused(mild, recovery_model):
    with pytest.raises(InvalidInputError, match=r"does not give bus\.2\.generation_mw"):
        faults(without(without(mild, Role.LOAD), Role.GENERATION), recovery_model)


@pytest.mark.parametrize("rate_hz", [25, 30, 50, 120])
@pytest.mark.parametrize(("fault", "severity"), [(MILD, Severity.INFO), (GRAVE, Severity.CRITICAL)])
def test_a_fault_gets_one_verdict_soon_after_it_clears(
    grid, recovery_model, fault, severity, rate_hz
):
    readings, truth = rehearsal.fault(grid, fault, rehearsal.Rehearsal(rate_hz=rate_hz))
    [alarm] = faults(readings, recovery_model)
    assert (alarm.recovery.verdict.value, alarm.severity) == (truth.outcome.value, severity)
    assert alarm.onset_time_s == pytest.approx(3, abs=1.1 / rate_hz)
    cleared_s = alarm.raise_time_s - alarm.recovery.at_s
    assert cleared_s == pytest.approx(3 + fault.duration_s, abs=1.1 / rate_hz)


@pytest.mark.parametrize("fault", [MILD, GRAVE])
def test_a_pmus_filter_does_not_change_the_verdict(grid, recovery_model, fault):
    """Over two cycles, as a P class PMU's."""
    fast, truth = rehearsal.fault(grid, fault, rehearsal.Rehearsal(rate_hz=240))
    [alarm] = faults(filtered(fast, cycles=2, stride=4), recovery_model)
    assert alarm.recovery.verdict.value == truth.outcome.value


def test_the_margin_waits_out_a_fault_and_the_faults_alarm_clears(
    grid, mild, model, recovery_model
):
    review = assess_recording(joined(mild, rehearsal.ordinary(grid, 5)), model, recovery_model)
    [alarm] = review.alarms
    assert (alarm.kind, round(alarm.clear_time_s)) == (AlarmKind.FAULT, 14)
    waiting = [round(it.time_s) for it in review.views if it.long_term.obstacle is Obstacle.WAITING]
    assert waiting == [4, 5, 6, 7, 8]
    assert review.views[-1].long_term.verdict is Verdict.SECURE


def test_a_grid_that_has_not_recovered_is_never_secure(grid, model, recovery_model):
    readings, _ = rehearsal.fault(grid, Fault(bus=4, duration_s=0.3))
    review = assess_recording(readings, model, recovery_model)
    assert {"fault", "low_voltage"} <= {
        it.kind for it in review.alarms if it.severity == "critical"
    }
    assert Verdict.SECURE not in {it.long_term.verdict for it in review.views if it.time_s > 3}


@pytest.mark.parametrize("value", [0, 0.5, np.nan])
def test_one_pmu_that_drops_out_and_returns_is_no_fault(grid, recovery_model, value):
    assert not faults(spoiled(rehearsal.ordinary(grid, 6), [4], 3, 3.1, value), recovery_model)


@pytest.mark.parametrize(
    ("spoil", "obstacle"),
    [
        (lambda it: spoiled(it, [5], 3.05, 9, np.nan), Obstacle.MISSING_VALUE),
        (lambda it: spoiled(it, [5], 0, 9, 0), Obstacle.DEAD_PMU),
        (lambda it: frames(it, ~between(it, 3.12, 3.4)), Obstacle.GAP),
        (lambda it: frames(it, between(it, 0, 3.12)), Obstacle.STALE),
    ],
)
def test_a_fault_with_bad_data_is_a_warning_and_never_stable(mild, recovery_model, spoil, obstacle):
    [alarm] = faults(spoil(mild), recovery_model)
    assert (alarm.severity, alarm.recovery.obstacle) == (Severity.WARNING, obstacle)


def test_a_dip_that_never_clears_is_an_alarm(mild, recovery_model):
    held = mild.values_pu[91] * np.exp(0.01j * np.arange(200))[:, None]
    readings = joined(frames(mild, slice(91)), replace(mild, values_pu=held))
    alarms = assess_recording(readings, None, recovery_model).alarms
    assert {it.kind for it in alarms} >= {AlarmKind.FAULT, AlarmKind.LOW_VOLTAGE}
    assert alarms[0].recovery.detail == "no clearing was seen"


def test_a_second_fault_gets_its_own_verdict(grid, mild, recovery_model):
    readings = joined(
        frames(mild, slice(200)), frames(rehearsal.fault(grid, GRAVE)[0], slice(60, None))
    )
    assert [it.recovery.verdict for it in faults(readings, recovery_model)] == [
        "stable",
        "unstable",
    ]


def test_a_recovery_that_stalls_is_critical_whatever_the_verdict_was(grid, mild, recovery_model):
    readings = joined(mild, rehearsal.ordinary(grid, 30))
    readings.values_pu[
        between(readings, 4, 25), readings.points.index((Role.VOLTAGE, 14, None))
    ] *= 0.84
    review = assess_recording(readings, None, recovery_model)
    assert [
        (it.severity, round(it.raise_time_s), round(it.clear_time_s)) for it in review.alarms
    ] == [
        ("info", 3, 36),
        ("critical", 12, 36),
    ]
    assert "bus 14 is at 0.87 pu" in review.alarms[1].message
    assert review.views[-1].last_fault.verdict == "unstable"


def test_a_fault_while_a_grave_ones_alarm_stands_gets_its_own_verdict(grid, mild, recovery_model):
    grave = frames(rehearsal.fault(grid, GRAVE)[0], slice(105))
    found = faults(joined(grave, rehearsal.ordinary(grid, 4), mild), recovery_model)
    assert [it.recovery.verdict for it in found] == ["unstable", "stable"]
    assert found[0].clear_time_s is None or found[0].clear_time_s > found[1].onset_time_s + 10


def test_the_last_live_pmu_needs_no_second_to_see_a_fault(mild, recovery_model):
    others = {it.bus for it in mild.points} - {4}
    [alarm] = faults(spoiled(mild, others, 0, 20, 0), recovery_model)
    assert (alarm.severity, round(alarm.onset_time_s)) == (Severity.WARNING, 3)


@pytest.mark.parametrize(("seconds", "is_raised"), [(1.4, False), (4, True)])
def test_after_a_fault_a_low_margin_must_outlast_a_swing(grid, mild, model, seconds, is_raised):
    strained = rehearsal.ordinary(scaled(grid, 1 + 0.96 * margin(grid).lambda_max), seconds)
    readings = joined(mild, strained, rehearsal.ordinary(grid, 1))
    alarms = assess_recording(readings, model, None, AlarmRules(fault_dip_pu=0.5)).alarms
    assert (AlarmKind.INSECURE in {it.kind for it in alarms}) == is_raised
