from dataclasses import replace

import numpy as np
import pytest

from gridward.errors import UnsolvableError
from gridward.grid import Branches, Buses, Generators, Grid, Injections, Loads, load_case
from gridward.powerflow import Solver, power_flow
from tests.support.grids import (
    assert_balanced,
    edited,
    two_buses,
    with_load_scaled,
    with_rows,
    without_branches,
)


def test_two_buses_match_the_closed_form():
    flow = power_flow(two_buses(p_mw=300, x_pu=0.1))
    assert flow.vm_pu[1] == pytest.approx(np.sqrt(0.5 + np.sqrt(0.25 - 0.3**2)))
    assert flow.generation_mw[0] == pytest.approx(300)


def test_an_impedance_load_is_a_voltage_divider():
    flow = power_flow(two_buses(p_mw=0, q_mvar=200, x_pu=0.1, q_impedance_share=1))
    assert flow.vm_pu[1] == pytest.approx(0.5 / 0.6)


def test_an_overloaded_grid_is_an_error_and_never_a_result():
    with pytest.raises(UnsolvableError, match="case57 has no power-flow solution"):
        power_flow(with_load_scaled(load_case("case57"), 3))


def test_a_grid_with_no_generator_is_an_error():
    with pytest.raises(UnsolvableError, match="no voltage-regulating generator"):
        power_flow(edited(two_buses(), "generators", in_service=False))


def test_an_island_without_generation_is_reported_as_lost():
    grid = without_branches(load_case("case9"), [2, 3])
    flow = power_flow(grid)
    assert np.isnan(flow.vm_pu).tolist() == (grid.buses.id == 5).tolist()
    assert (flow.lost_load_mw, flow.total_load_mw) == pytest.approx((90, 225))
    assert_balanced(grid, flow)


def test_an_island_with_generation_takes_its_own_slack():
    grid = without_branches(load_case("case9"), [2, 5])
    flow = power_flow(grid)
    assert flow.slack_buses == (1, 3)
    assert flow.lost_load_mw == 0
    assert_balanced(grid, flow)


def test_a_generator_holds_a_remote_bus():
    grid = edited(load_case("case9"), "generators", regulated_bus=[-1, 7, -1], setpoint_pu=1.03)
    flow = power_flow(grid)
    assert flow.vm_pu[grid.bus_rows(7)] == pytest.approx(1.03, abs=1e-6)
    assert flow.vm_pu[grid.bus_rows(2)] > 1.04
    assert_balanced(grid, flow)


def test_a_remote_regulator_stops_at_its_limit():
    grid = edited(load_case("case9"), "generators", regulated_bus=[-1, 7, -1], setpoint_pu=1.03)
    flow = power_flow(edited(grid, "generators", q_max_mvar=[300, 10, 300]))
    assert flow.buses_at_q_max == (2,)
    assert flow.generation_mvar[1] == pytest.approx(10)
    assert flow.vm_pu[grid.bus_rows(7)] < 1.03


def test_generators_that_hold_one_bus_share_by_reactive_range():
    limits = {"q_max_mvar": [300, 200, 100], "q_min_mvar": [-300, -200, -100]}
    grid = edited(load_case("case9"), "generators", regulated_bus=[-1, 7, 7], **limits)
    flow = power_flow(grid)
    assert flow.vm_pu[grid.bus_rows(7)] == pytest.approx(1.025, abs=1e-6)
    assert flow.generation_mvar[1] == pytest.approx(2 * flow.generation_mvar[2], abs=1e-3)
    assert_balanced(grid, flow)


@pytest.mark.parametrize("case", ["case39", "case118", "case300", "case2383wp"])
def test_every_generator_is_on_the_right_side_of_its_limit(case):
    grid = load_case(case)
    flow, units = power_flow(grid), grid.generators.take(grid.generators.in_service)
    units = units.take(~np.isin(units.bus, flow.slack_buses))
    rows = grid.bus_rows(units.bus)
    above_pu, q_mvar = flow.vm_pu[rows] - units.setpoint_pu, flow.generation_mvar[rows]
    assert flow.buses_at_q_max or flow.buses_at_q_min
    assert (units.q_min_mvar - 1e-3 <= q_mvar).all()
    assert (q_mvar <= units.q_max_mvar + 1e-3).all()
    np.testing.assert_allclose(
        q_mvar[above_pu < -1e-7], units.q_max_mvar[above_pu < -1e-7], atol=1e-3
    )
    np.testing.assert_allclose(
        q_mvar[above_pu > 1e-7], units.q_min_mvar[above_pu > 1e-7], atol=1e-3
    )


def test_a_tie_of_no_impedance_joins_two_buses():
    grid = load_case("case14")
    split = with_rows(grid, "buses", Buses([99]))
    split = with_rows(split, "branches", Branches([99], [14], [99]))
    split = edited(split, "loads", bus=np.where(grid.loads.bus == 14, 99, grid.loads.bus))
    flow = power_flow(split)
    np.testing.assert_allclose(flow.vm_pu, power_flow(grid).vm_pu[[*range(14), 13]], atol=1e-6)
    assert flow.p_from_mw[-1] == pytest.approx(14.9, abs=1e-4)


def test_reactances_that_cancel_at_a_bus_do_not_stop_the_factorization():
    grid = Grid(
        buses=Buses([1, 2, 3, 4], is_slack=[True, False, False, False]),
        branches=Branches([1, 2, 3, 4], [1, 2, 3, 4], [2, 3, 4, 1], x_pu=[0.1, 0.2, -0.2, 0.1]),
        generators=Generators([1]),
        loads=Loads([2, 4], [50, 30], [10, 5]),
    )
    assert_balanced(grid, power_flow(grid))


def test_an_injection_offsets_load():
    flow = power_flow(replace(two_buses(p_mw=100), injections=Injections([2], 40)))
    assert (flow.generation_mw[0], flow.total_load_mw) == pytest.approx((60, 100))


@pytest.mark.parametrize("case", ["case1888rte", "case6470rte", "case_ACTIVSg10k"])
def test_a_case_that_stores_no_voltages_is_still_solved(case):
    grid = load_case(case)
    slack_deg = np.where(grid.buses.is_slack, grid.buses.va_deg, 0)
    flat = edited(grid, "buses", vm_pu=1.0, va_deg=slack_deg)
    np.testing.assert_allclose(
        power_flow(flat, q_limits=False).vm_pu, power_flow(grid, q_limits=False).vm_pu, atol=1e-7
    )


@pytest.mark.parametrize("case", ["case9", "case39", "case118", "case300"])
def test_a_stale_stored_voltage_never_leads_to_a_low_solution(case):
    grid = load_case(case)
    expected, buses = power_flow(grid).vm_pu, grid.buses
    for row in np.flatnonzero(~buses.is_slack)[:: 1 + len(buses) // 120]:
        here = np.arange(len(buses)) == row
        stale = [{"vm_pu": np.where(here, low, buses.vm_pu)} for low in (0.1, 0.3)]
        stale += [{"va_deg": buses.va_deg + here * turn} for turn in (-30, 30, 60)]
        for columns in stale:
            found = power_flow(edited(grid, "buses", **columns)).vm_pu
            np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_stored_low_solution_gives_way_to_the_high_one():
    grid = edited(two_buses(p_mw=300), "buses", vm_pu=[1, 0.1**0.5], va_deg=[0, -71.565])
    assert power_flow(grid).vm_pu[1] == pytest.approx(0.9**0.5)


def test_a_start_from_another_network_is_refused():
    with pytest.raises(ValueError, match="another network"):
        Solver(load_case("case9")).solve(Solver(load_case("case14")).stored_start)
