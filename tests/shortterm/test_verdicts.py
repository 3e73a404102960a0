from dataclasses import replace

import numpy as np
import pytest

from gridward import stored
from gridward.errors import InvalidInputError
from gridward.pmu.obstacles import Obstacle
from gridward.shortterm.assessment import assess_recovery
from gridward.shortterm.event import Event, LabelledEvent, RecoveryVerdict
from gridward.shortterm.feedback import as_feedback
from gridward.shortterm.model import RecoveryModel
from gridward.shortterm.simulation import simulate_faults
from gridward.shortterm.update import update_recovery_model
from tests.support.small import SMALL_FAULT_SPEC


@pytest.fixture(scope="module")
def judged(recovery_model, fault_dataset):
    return [(it, assess_recovery(recovery_model, it.event)) for it in fault_dataset.events.each()]


@pytest.fixture(scope="module")
def stable(judged):
    return next(it.event for it, found in judged if (found.verdict, found.at_s) == ("stable", 0.1))


@pytest.fixture(scope="module")
def doubtful(judged):
    return next(it.event for it, found in judged if found.at_s == 0.2)


def until(event, frames):
    return replace(event, time_s=event.time_s[:frames], after=event.after[:frames])


def altered(event, channel, value, *, before=False):
    first, after, column = event.before.copy(), event.after.copy(), event.channels.index(channel)
    (first if before else after.T)[column] = value
    return replace(event, before=first, after=after)


def test_verdicts_follow_the_labels(judged):
    right = [found.verdict == ("unstable" if it.unstable else "stable") for it, found in judged]
    assert np.mean(right) > 0.9
    assert all(found.dynamics_assumed for _, found in judged)


def test_a_sure_model_answers_early_and_an_unsure_one_waits(recovery_model, stable, doubtful):
    assert assess_recovery(recovery_model, until(stable, 3)).verdict is RecoveryVerdict.STABLE
    assert assess_recovery(recovery_model, until(stable, 2)).obstacle is Obstacle.WAITING
    assert assess_recovery(recovery_model, until(stable, 0)).obstacle is Obstacle.WAITING
    waiting = assess_recovery(recovery_model, until(doubtful, 5))
    assert (waiting.verdict, waiting.obstacle, waiting.at_s) == ("cannot_assess", "waiting", 0.1)
    forced = assess_recovery(recovery_model, until(doubtful, 5), deadline_s=0.15)
    assert (forced.obstacle, forced.probability_unstable) == (None, waiting.probability_unstable)
    with pytest.raises(InvalidInputError, match="deadline_s"):
        assess_recovery(recovery_model, doubtful, deadline_s=0.05)


def test_order_extra_channels_and_frame_rate_do_not_matter(recovery_model, doubtful):
    expected = assess_recovery(recovery_model, doubtful)
    channels, after = (
        ("other", *doubtful.channels[::-1]),
        np.insert(doubtful.after[:, ::-1], 0, np.nan, axis=1),
    )
    assert (
        assess_recovery(
            recovery_model, Event(channels, [0, *doubtful.before[::-1]], doubtful.time_s, after)
        )
        == expected
    )
    time_s = np.arange(1, 13) / 60
    doubled = np.array([np.interp(time_s, doubtful.time_s, it) for it in doubtful.after.T]).T
    assert (
        assess_recovery(recovery_model, replace(doubtful, time_s=time_s, after=doubled)) == expected
    )
    assert (
        assess_recovery(stored.from_bytes(RecoveryModel, stored.to_bytes(recovery_model)), doubtful)
        == expected
    )


@pytest.mark.parametrize(
    ("damage", "obstacle", "named"),
    [
        (lambda it: altered(it, "bus.9.load_mvar", np.nan), "missing_value", "bus.9.load_mvar"),
        (
            lambda it: altered(it, "bus.9.vm_pu", np.inf, before=True),
            "missing_value",
            "bus.9.vm_pu",
        ),
        (lambda it: altered(it, "bus.9.vm_pu", 0), "dead_pmu", "bus.9.vm_pu"),
        (lambda it: altered(it, "bus.9.vm_pu", 132 + it.time_s), "implausible_value", "per unit"),
        (lambda it: altered(it, "bus.9.vm_pu", 1.02), "stale", "bus.9.vm_pu"),
        (lambda it: replace(it, after=0 * it.after + it.before), "stale", "frozen"),
        (
            lambda it: replace(it, channels=("renamed", *it.channels[1:])),
            "missing_pmu",
            "bus.1.vm_pu",
        ),
        (lambda it: replace(it, time_s=it.time_s + 0.1), "gap", "no frame"),
    ],
)
def test_bad_data_has_no_verdict(recovery_model, stable, damage, obstacle, named):
    found = assess_recovery(recovery_model, damage(stable))
    assert (found.verdict, found.obstacle) == ("cannot_assess", obstacle)
    assert named in found.detail


@pytest.mark.parametrize("channel", ["branch.1.from_mw", "bus.3.load_mw", "bus.14.vm_pu"])
def test_an_operating_point_beyond_training_never_reads_stable(recovery_model, stable, channel):
    value = 0.8 if channel.endswith("pu") else 0
    found = assess_recovery(recovery_model, altered(stable, channel, value, before=True))
    assert found.verdict is RecoveryVerdict.UNSTABLE or found.obstacle is Obstacle.OUT_OF_RANGE


@pytest.mark.parametrize(
    "changes", [{"time_s": [0.2, 0.1]}, {"time_s": [-0.1, 0.1]}, {"before": [1]}]
)
def test_a_malformed_event_is_refused(stable, changes):
    with pytest.raises(InvalidInputError):
        replace(until(stable, 2), **changes)


def test_the_drivers_of_an_alarm_point_at_the_buses_that_stay_low(
    recovery_model, fault_dataset, judged
):
    row = max(range(len(judged)), key=lambda it: judged[it][1].probability_unstable or 0)
    drivers = assess_recovery(recovery_model, judged[row][0].event, explain=True).drivers
    assert drivers[0].contribution > 0
    named = {int(it.split(".")[1]) for driver in drivers for it in driver.channels}
    assert named & set(fault_dataset.scenarios[row].recovery.stalled_motor_buses)


@pytest.fixture(scope="module")
def lighter(fault_dataset):
    spec = replace(SMALL_FAULT_SPEC, load_scales=(0.3, 0.4), faults=200)
    return simulate_faults(fault_dataset.grid, spec).events.each()


def test_an_update_learns_a_new_operating_range(recovery_model, fault_dataset, lighter):
    model, comparison = update_recovery_model(recovery_model, fault_dataset, lighter)
    assert comparison.updated.g_mean > comparison.parent.g_mean
    assert comparison.events == pytest.approx(120 + 50, abs=20)
    quiet = next(it.event for it in lighter if not it.unstable)
    assert assess_recovery(recovery_model, quiet).obstacle is Obstacle.OUT_OF_RANGE
    assert assess_recovery(model, quiet).verdict is RecoveryVerdict.STABLE
    corrected = as_feedback(model, [LabelledEvent(quiet, True)])
    assert (len(corrected), corrected.unstable.sum()) == (200, model.feedback.unstable.sum() + 1)


def test_bad_feedback_is_refused_by_its_number(recovery_model, stable):
    for event, problem in (
        (until(stable, 4), "ends before 0.2 s"),
        (altered(stable, "bus.9.vm_pu", 0), "under 0.1"),
    ):
        with pytest.raises(InvalidInputError, match=f"event 2: .*{problem}"):
            as_feedback(recovery_model, [LabelledEvent(stable, False), LabelledEvent(event, False)])
