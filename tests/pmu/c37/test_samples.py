import numpy as np
import pytest

from gridward.pmu.c37.capture import read_capture
from tests.support.samples import sample


def test_rectangular_floats_with_a_trigger_bit_and_an_odd_time_base():
    recording = read_capture(sample("pmu/one_pmu_tcp.c37"))
    assert len(recording) == 252
    assert np.diff(recording.time_s) == pytest.approx(0.02, abs=1e-6)
    assert recording.channels[0].name == "Blue PMU:V1LPM"
    assert abs(recording.phasors) == pytest.approx(100_044, rel=1e-3)


def test_polar_floats_from_a_pmu_whose_id_is_not_the_streams():
    recording = read_capture(sample("pmu/one_pmu_udp.c37"))
    assert len(recording) == 356
    assert np.diff(recording.time_s) == pytest.approx(0.02, abs=1e-6)
    a, b, c = recording.phasors.T
    assert np.angle(a / b, deg=True) == pytest.approx(120, abs=1)
    assert np.angle(b / c, deg=True) == pytest.approx(120, abs=1)


def test_dead_pmus_that_say_they_are_good_stay_at_zero():
    recording = read_capture(sample("pmu/four_pmus_three_dead.c37"))
    steps_s = np.diff(recording.time_s)
    assert len(recording) == 1342
    assert steps_s[steps_s > 0.021] == pytest.approx([3.56])
    alive = np.array([it.station == "PMU1" for it in recording.channels])
    assert len({it.station for it in recording.channels}) == 4
    assert (abs(recording.phasors[:, alive]) > 0).all()
    assert (recording.phasors[:, ~alive] == 0).all()
