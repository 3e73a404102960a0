from dataclasses import replace

import numpy as np
import pytest

from gridward.errors import InvalidInputError
from gridward.longterm.assessment import Assessor, assess, assess_batch
from gridward.longterm.dataset import Split
from gridward.longterm.stream import Feed, replay
from gridward.longterm.verdicts import DetectorKind, Verdict
from gridward.pmu.obstacles import Obstacle
from gridward.pmu.phasors import Phasors

AUTOENCODER = DetectorKind.AUTOENCODER


@pytest.fixture
def frames(dataset):
    return replace(dataset.trajectory.frames, currents=None)


@pytest.fixture
def window(frames, model):
    return frames[: model.detector.window_frames]


@pytest.mark.parametrize(
    ("detector", "name"),
    [(None, "assessor"), (DetectorKind.REGRESSOR, "regressor"), (AUTOENCODER, "detector")],
)
def test_verdicts_give_the_error_rates_that_the_model_states(model, dataset, detector, name):
    test, stated = dataset.split(Split.TEST), getattr(model.evaluation, name)
    found = assess_batch(model, test.windows, detector)
    alarm = np.array([it.verdict is not Verdict.SECURE for it in found])
    assert 1 - alarm[test.insecure].mean() == pytest.approx(stated.miss_rate)
    assert alarm[~test.insecure].mean() == pytest.approx(stated.false_alarm_rate)
    assert stated.miss_rate + stated.false_alarm_rate < 1


def test_rotating_wrapped_angles_and_the_order_of_pmus_change_nothing(model, window):
    turned_deg = (window.va_deg + 47.0 * np.arange(len(window))[:, None] + 170) % 360 - 180
    other = Phasors(window.bus_ids[::-1], window.vm_pu[:, ::-1], turned_deg[:, ::-1])
    turned, plain = (assess(model, it, AUTOENCODER).residual for it in (other, window))
    assert turned == pytest.approx(plain, abs=1e-3)
    turned, plain = (assess(model, it).margin.percent for it in (other, window))
    assert turned == pytest.approx(plain, abs=0.01)


@pytest.mark.parametrize(
    ("column", "value", "obstacle"),
    [
        ("vm_pu", np.nan, Obstacle.MISSING_VALUE),
        ("va_deg", np.inf, Obstacle.MISSING_VALUE),
        ("vm_pu", 0.0, Obstacle.DEAD_PMU),
        ("vm_pu", -1.0, Obstacle.DEAD_PMU),
        ("vm_pu", 132.0, Obstacle.IMPLAUSIBLE_VALUE),
    ],
)
def test_one_bad_value_spoils_its_own_window_alone(model, window, column, value, obstacle):
    batch = window[None][np.zeros(3, int)]
    getattr(batch, column)[1, 2, 3] = value
    before, bad, after = assess_batch(model, batch, AUTOENCODER)
    assert (bad.verdict, bad.obstacle, bad.residual) == (Verdict.CANNOT_ASSESS, obstacle, None)
    assert f"bus {window.bus_ids[3]}:" in bad.detail
    assert before.verdict is after.verdict is Verdict.SECURE


def test_a_window_of_the_wrong_shape_is_refused(model, window):
    with pytest.raises(InvalidInputError, match=r"8 frames x PMUs, not \(7, 4\)"):
        assess(model, window[1:])


def test_the_regressor_does_without_one_pmu_and_says_so_but_not_without_two(model, window):
    one, two = (assess(model, window.at_buses(window.bus_ids[lost:])) for lost in (1, 2))
    assert (one.verdict, one.detector) == (Verdict.SECURE, DetectorKind.REGRESSOR)
    assert f"no PMU data for bus {window.bus_ids[0]}" in one.detail
    assert (two.verdict, two.obstacle) == (Verdict.CANNOT_ASSESS, Obstacle.MISSING_PMU)


@pytest.mark.parametrize("detector", [DetectorKind.REGRESSOR, AUTOENCODER])
def test_voltages_that_training_never_saw_are_not_secure(model, window, detector):
    high = replace(window, vm_pu=window.vm_pu * 1.2)
    assert assess(model, high, detector).verdict is not Verdict.SECURE


def obstacles(model, bus_ids, frames):
    feed = Feed(bus_ids)
    return [feed.push(Assessor(model), frame, AUTOENCODER).obstacle for frame in frames]


def test_a_feed_answers_as_its_last_window_would(model, frames):
    feed = Feed(frames.bus_ids)
    answers = [feed.push(Assessor(model), frame) for frame in replay(frames[:20])]
    assert {each.obstacle for each in answers[:7]} == {Obstacle.WINDOW_FILLING}
    assert answers[-1] == assess(model, frames[12:20])


def test_a_frozen_clock_or_a_repeated_frame_is_stale(model, frames):
    sent = list(replay(frames[:12]))
    late, frozen = sent[10]._replace(time_s=0.0), sent[9]._replace(time_s=sent[10].time_s)
    found = obstacles(model, frames.bus_ids, [*sent[:10], late, frozen, sent[11]])
    assert found[-4:] == [None, Obstacle.STALE, Obstacle.STALE, None]


def test_channels_that_the_model_does_not_read_cannot_hide_a_frozen_feed(model, frames):
    held = frames[np.zeros(20, int)]
    other = np.where(np.arange(20) % 2, np.nan, np.arange(20))[:, None]
    sent = Phasors([*held.bus_ids, 999], np.c_[held.vm_pu, other], np.c_[held.va_deg, other])
    assert set(obstacles(model, sent.bus_ids, replay(sent))[1:]) == {Obstacle.STALE}


def test_one_frozen_pmu_is_stale(model, window):
    frozen = window[np.arange(len(window))]
    frozen.vm_pu[:, -1], frozen.va_deg[:, -1] = frozen.vm_pu[0, -1], frozen.va_deg[0, -1]
    assert assess(model, frozen, AUTOENCODER).obstacle is Obstacle.STALE


def test_a_collapse_that_the_currents_confirm_is_insecure_at_once(model, dataset):
    frames = dataset.trajectory.frames
    found = assess(model, frames[np.array([*range(7), len(frames) - 1])])
    assert (found.verdict, found.detector) == (Verdict.INSECURE, DetectorKind.CONTINUATION)


@pytest.mark.parametrize("detector", [DetectorKind.REGRESSOR, AUTOENCODER])
@pytest.mark.parametrize("pmu", range(4))
def test_a_collapse_in_the_newest_frame_is_never_secure(model, window, pmu, detector):
    sagging = window[np.arange(8)]
    sagging.vm_pu[-1, pmu] = 0.5
    assert assess(model, sagging, detector).verdict is not Verdict.SECURE


def test_a_feed_recovers_from_one_timestamp_far_in_the_future(model, frames):
    sent = list(replay(frames[:40]))
    sent[10] = sent[10]._replace(time_s=1e9)
    found = obstacles(model, frames.bus_ids, sent)
    assert None not in found[10:25]
    assert found[-1] is None


def test_one_constant_channel_is_ordinary(model, frames):
    steady = replace(frames[:9], vm_pu=np.where([1, 0, 0, 0], frames.vm_pu[0], frames.vm_pu[:9]))
    assert obstacles(model, frames.bus_ids, replay(steady))[-1] is None


def test_a_gap_blocks_verdicts_until_it_has_left_the_window(model, frames):
    sent = list(replay(frames[:40]))
    found = obstacles(model, frames.bus_ids, sent[:10] + sent[30:])
    assert found[9:18] == [None, *[Obstacle.GAP] * 7, None]
