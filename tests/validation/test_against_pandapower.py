from dataclasses import replace

import numpy as np
import pytest

from gridward.grid import load_case
from gridward.planning import ContingencySpec, Outage, Outages, contingencies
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


@pytest.mark.parametrize(
    ("case", "branches", "q_limits"),
    [
        ("case30", (10, 16, 34, 36), False),
        ("case57", (8, 41, 42, 45), False),
        ("case_ieee30", (5, 36), True),
    ],
)
def test_outages(case, branches, q_limits):
    grid, outages = load_case(case), Outages(tuple(Outage((it,)) for it in branches))
    if case == "case30":  # pandapower gives no slack to the generator that branch 16 cuts off
        grid = edited(grid, "buses", is_slack=np.isin(grid.buses.id, [1, 13]))
    for found in contingencies(grid, ContingencySpec(outages, q_limits=q_limits)).outages:
        after = without_branches(grid, found.outage.branches)
        vm_pu = abs(solved_voltages(after, enforce_q_lims=q_limits, max_iteration=50))
        assert found.min_vm_pu == pytest.approx(np.nanmin(vm_pu), abs=1e-7)
        load_mw = grid.sum_by_bus(grid.loads, grid.loads.p_mw)
        assert found.lost_load_mw == pytest.approx(load_mw[np.isnan(vm_pu)].sum())
