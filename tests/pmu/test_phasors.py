import numpy as np
import pytest

from gridward.errors import InvalidInputError
from gridward.pmu.phasors import Phasors


def test_noise_has_the_stated_rms():
    voltage = np.full((100_000, 1), 0.8 * np.exp(1j))
    noisy = Phasors.from_complex([1], voltage).with_noise(2, np.random.default_rng(0))
    error = noisy.as_complex() - voltage
    assert np.sqrt(np.mean(abs(error) ** 2)) == pytest.approx(0.02 * 0.8, rel=0.01)


def test_an_angle_unwrapped_over_a_day_keeps_its_digits():
    assert Phasors([1], [1.0], [360 * 10_000 + 12.345]).va_deg[0] == pytest.approx(12.345, abs=1e-4)


@pytest.mark.parametrize(
    ("buses", "cause"), [([1, 2, 3], "must have the same shape"), ([1, 1], "names a bus twice")]
)
def test_buses_must_fit_the_values(buses, cause):
    with pytest.raises(InvalidInputError, match=cause):
        Phasors(buses, np.ones((5, 2)), np.zeros((5, 2)))
