import numpy as np
import pytest

from gridward.errors import InvalidInputError
from gridward.grid import load_case
from gridward.pmu.estimation import StateEstimator
from gridward.pmu.meters import terminals_at
from gridward.pmu.obstacles import Obstacle, ObstructedError
from gridward.pmu.placement import place_pmus
from gridward.pmu.smoothing import smooth
from gridward.powerflow.solver import Solver
from tests.support.pmus import true_voltages, window_of


def estimator_for(grid, bus_ids):
    """With one frame of its measurements, and the truth by its positions."""
    network, window = Solver(grid).network, window_of(grid, bus_ids)
    estimator = StateEstimator(network, window.bus_ids, window.terminals)
    return estimator, window.as_complex()[-1], true_voltages(grid)[network.bus_rows]


def estimate(estimator, values_pu, noise=0.0):
    return estimator.estimate(values_pu, np.ones(len(values_pu), bool), noise)


@pytest.mark.parametrize("case", ["case14", "case118", "case89pegase", "case1354pegase"])
def test_the_fewest_pmus_give_every_voltage(case):
    grid = load_case(case)
    estimator, values_pu, truth_pu = estimator_for(grid, place_pmus(grid))
    found = estimate(estimator, values_pu)
    np.testing.assert_allclose(found.voltage_pu, truth_pu, atol=2e-6)
    assert not found.rejected.size


def test_the_stated_errors_are_those_that_noise_causes():
    grid, rng = load_case("case57"), np.random.default_rng(0)
    estimator, values_pu, truth_pu = estimator_for(grid, place_pmus(grid))
    noise = rng.standard_normal((40, len(values_pu), 2)) @ [1, 1j] * 0.01 / np.sqrt(2)
    found = [estimate(estimator, values_pu * (1 + it), 0.01) for it in noise]
    actual = np.sqrt(np.mean([abs(it.voltage_pu - truth_pu) ** 2 for it in found]))
    stated = np.sqrt(np.mean([abs(it.errors_pu) ** 2 for it in found]))
    assert stated == pytest.approx(actual, rel=0.2)


@pytest.mark.parametrize("wrong", [3, 20, 41])
@pytest.mark.parametrize("factor", [1.2, -1, np.exp(2j * np.pi / 3)])
def test_a_wrong_ratio_polarity_or_phase_is_rejected(wrong, factor):
    grid = load_case("case14")
    estimator, values_pu, truth_pu = estimator_for(grid, grid.buses.id)
    values_pu[wrong] *= factor
    found = estimate(estimator, values_pu)
    assert found.rejected.tolist() == [wrong]
    np.testing.assert_allclose(found.voltage_pu, truth_pu, atol=2e-6)


@pytest.mark.parametrize(("pmus", "unseen"), [([2, 6, 9], []), ([2, 6], [7, 8, 9, 10, 14])])
def test_observability_counts_buses_that_inject_nothing(pmus, unseen):
    """Three PMUs observe the 14-bus grid only because bus 7 injects nothing."""
    estimator, values_pu, _ = estimator_for(load_case("case14"), pmus)
    assert estimator.unobserved(np.ones(len(values_pu), bool)).tolist() == unseen


def test_an_unobserved_bus_is_named():
    estimator, values_pu, _ = estimator_for(load_case("case14"), [2, 6])
    with pytest.raises(ObstructedError, match="no PMU observes bus 7, 8") as raised:
        estimate(estimator, values_pu)
    assert raised.value.obstacle is Obstacle.UNOBSERVABLE


def test_a_current_on_a_branch_that_is_not_at_its_bus_is_refused():
    network = Solver(load_case("case14")).network
    branches, buses = terminals_at(network, np.array([2]))
    with pytest.raises(InvalidInputError, match="no branch 3 at bus 9"):
        StateEstimator(network, np.array([2]), (branches, np.full_like(buses, 9)))


def test_smoothing_averages_noise_but_not_a_step():
    noise = np.random.default_rng(0).standard_normal((25, 30, 2)) @ [1, 1j] * 0.01 / np.sqrt(2)
    steady = smooth(1 + noise, 30)
    assert steady.noise == pytest.approx(0.01 / 5, rel=0.15)
    assert abs(abs(steady.values_pu) - 1).max() < 0.005
    noise[-1, 4] -= 0.1
    assert abs(smooth(1 + noise, 30).values_pu[4]) == pytest.approx(0.9, abs=0.02)
