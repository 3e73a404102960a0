from dataclasses import replace

import numpy as np
import pytest

from gridward.grid import load_case
from gridward.powerflow import power_flow
from tests.support.grids import edited, without_branches
from tests.support.pandapower_peer import solved_voltages


def assert_agrees(grid, q_limits=False):
    flow = power_flow(grid, q_limits=q_limits)
    ours = flow.vm_pu * np.exp(1j * np.radians(flow.va_deg))
    np.testing.assert_allclose(
        ours, solved_voltages(grid, enforce_q_lims=q_limits, max_iteration=50), atol=1e-7
    )


@pytest.mark.parametrize("case", ["case24_ieee_rts", "case33bw", "case89pegase", "case_ACTIVSg200"])
def test_cases(case):
    assert_agrees(load_case(case))


def test_reactive_limits():
    grid = load_case("case_ieee30")
    assert power_flow(grid).buses_at_q_max
    assert_agrees(grid, q_limits=True)


def test_voltage_dependent_loads():
    grid = load_case("case30")
    # pandapower also scales a generator that shares a bus with such a load.
    grid = replace(grid, loads=grid.loads.take(~np.isin(grid.loads.bus, grid.generators.bus)))
    shares = {"p_current_share": 0.3, "p_impedance_share": 0.2, "q_impedance_share": 0.9}
    assert_agrees(edited(grid, "loads", **shares))


def test_two_live_islands_and_a_dead_one():
    grid = without_branches(load_case("case9"), [2, 3, 5])
    grid = edited(grid, "buses", is_slack=np.isin(grid.buses.id, [1, 3]))
    assert_agrees(grid)
