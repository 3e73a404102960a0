import numpy as np
import pytest

from gridward.grid import load_case
from gridward.powerflow import margin, power_flow
from tests.support.grids import scrambled, with_generators_split

CASES = ["case9", "case24_ieee_rts", "case57", "case118", "case300", "case1354pegase"]


def assert_same_results(grid, other, new_id):
    rows = other.bus_rows([new_id[bus] for bus in grid.buses.id])
    flow, other_flow = power_flow(grid), power_flow(other)
    np.testing.assert_allclose(other_flow.vm_pu[rows], flow.vm_pu, atol=1e-8)
    np.testing.assert_allclose(other_flow.va_deg[rows], flow.va_deg, atol=1e-6)
    found, other_found = margin(grid), margin(other)
    assert other_found.lambda_max == pytest.approx(found.lambda_max, abs=1e-7)
    assert other_found.stop_reason == found.stop_reason
    assert other_found.weak_buses[0] == new_id[found.weak_buses[0]]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", CASES)
def test_renumbering_and_shuffling_change_nothing(case, seed):
    grid = load_case(case)
    assert_same_results(grid, *scrambled(grid, np.random.default_rng(seed)))


@pytest.mark.parametrize("case", CASES)
def test_splitting_generators_changes_nothing(case):
    grid = load_case(case)
    same_ids = {bus: bus for bus in grid.buses.id}
    assert_same_results(grid, with_generators_split(grid, 0.3), same_ids)
