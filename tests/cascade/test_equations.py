"""The paper's equations, one at a time, on cases worked by hand."""

import numba
import numpy as np
import pytest

from gridward.cascade.kernels import failures, tracing
from gridward.cascade.kernels.tracing import NO_GROUP, TO_LOADS, TO_SOURCES
from gridward.cascade.simulator import Simulator
from gridward.cascade.spec import ChainRules
from gridward.grid import Branches, Buses, Generators, Grid, Loads, load_case
from tests.support.grids import edited, two_buses

RULES = Simulator(two_buses(), ChainRules()).work.rules


# Only compiled code can call a kernel that calls others.
@numba.njit
def measure_nearness(*arguments):
    failures.measure_nearness(*arguments)


@numba.njit
def trace(*arguments):
    return tracing.trace(*arguments)


@numba.njit
def weight_and_groups(rules, influence, ends, flow, group):
    members = np.arange(len(ends))
    tracing.group_by_dfi(rules, influence, ends, flow, members, group)
    return tracing.own_share_weight(influence, ends, members)


def meshed(ends, loads_mw, generators=None, **branch_columns):
    """Lossless, with the slack at bus 1."""
    buses = np.unique(ends)
    return Grid(
        buses=Buses(buses, is_slack=buses == 1),
        branches=Branches(
            range(1, len(ends) + 1), *np.transpose(ends), x_pu=0.02, **branch_columns
        ),
        generators=generators or Generators([1]),
        loads=Loads(list(loads_mw), list(loads_mw.values())),
    )


def traced_mw(simulator, branch, way):
    """By bus id."""
    work, base_mva = simulator.work, simulator.grid.base_mva
    ends = work.buses.load_p if way == TO_LOADS else work.base.output
    pending, influence = np.zeros((2, len(ends)))
    places = simulator.places([branch], "").astype(np.uint32)
    trace(work.wiring, work.base.flow, places, way, ends, pending, influence)
    parts = zip(simulator.network.bus_ids.tolist(), influence * base_mva, strict=True)
    return {bus: part_mw for bus, part_mw in parts if part_mw > 1e-6}


def test_overload_chance_accumulates_and_resets():
    chance, chances = 0.0, []
    for load_ratio in (1.0, 1.1, 1.19, 1.2, 3.0, 0.99, 1.1):
        chances.append(chance := failures.next_overload_chance.py_func(RULES, chance, load_ratio))
    assert chances == pytest.approx([0, 0.2, 0.4, 0.8, 1.2, 0, 0.2])


@pytest.mark.parametrize(
    ("before_pu", "after_pu", "shift"),
    [
        (1.0, 1.5, 1.0),
        (1.0, 0.5, 0.5),
        (-1.0, -1.5, 1.0),
        (1.0, -0.5, 1.5),
        (1.0, -2.0, 6.0),
        (0.0, 0.05, 10.0),  # over the floor of 1 MW
        (0.0, 0.0, 0.0),
    ],
)
def test_flow_shift_doubles_a_rise_and_survives_zero_and_reversal(before_pu, after_pu, shift):
    assert failures.flow_shift.py_func(RULES, before_pu, after_pu) == pytest.approx(shift)


def test_equivalent_distance_gives_the_papers_worked_values():
    lines = [(1, 2), (3, 5), (2, 3), (4, 5), (2, 4), (5, 6), (6, 7), (7, 8)]
    wiring = Simulator(meshed(lines, {8: 10.0}), ChainRules()).work.wiring
    closed, nearness = np.arange(8) >= 2, np.zeros(8)
    measure_nearness(wiring, closed, np.uint32([0, 1]), np.zeros(8, np.int8), nearness)
    distance = dict(zip(lines[2:7], 1 / nearness[2:7], strict=True))
    assert distance == pytest.approx(
        {(2, 3): 1 / 2, (4, 5): 2 / 3, (2, 4): 2 / 3, (5, 6): 1, (6, 7): 2}
    )
    assert nearness[7] == 0


def test_tracing_shares_in_proportion():
    """Bus 3 takes 60 MW from bus 1 and 40 from bus 2, uses 25, and sends 75 on to bus 4."""
    grid = meshed([(1, 3), (3, 2), (3, 4)], {3: 25.0, 4: 75.0}, Generators([1, 2], [0.0, 40.0]))
    simulator = Simulator(grid, ChainRules())
    assert traced_mw(simulator, 1, TO_LOADS) == pytest.approx({3: 15, 4: 45})
    assert traced_mw(simulator, 2, TO_LOADS) == pytest.approx({3: 10, 4: 30})
    assert traced_mw(simulator, 3, TO_SOURCES) == pytest.approx({1: 45, 2: 30})


def test_tracing_follows_a_loop_flow_round_and_round():
    grid = meshed([(1, 2), (2, 3), (3, 1)], {2: 10.0, 3: 20.0}, shift_deg=[0, 0, -10])
    simulator = Simulator(grid, ChainRules())
    first, second, third = simulator.work.base.flow * grid.base_mva
    assert min(first, second, third) > 200
    # All that leaves bus 1 ends in the loads, in the ratio that each lap gives them.
    expected = {2: first / 3, 3: 2 * first / 3}
    assert traced_mw(simulator, 1, TO_LOADS) == pytest.approx(expected)
    assert traced_mw(simulator, 2, TO_SOURCES) == pytest.approx({1: second})


@pytest.mark.parametrize("shift_deg", [0, 40])
def test_traced_shares_sum_to_the_flow(shift_deg):
    grid = load_case("case39")
    grid = edited(grid, "branches", shift_deg=shift_deg * (grid.branches.id == 21))
    simulator = Simulator(grid, ChainRules(q_limits=False))
    flow_mw = simulator.work.base.flow * grid.base_mva
    # The loop 12-11-10-13-12.
    assert (np.ptp(np.sign(flow_mw[[20, 17, 18, 21]] * [1, -1, 1, -1])) == 0) == bool(shift_deg)
    for way, table in ((TO_LOADS, grid.loads), (TO_SOURCES, grid.generators)):
        for branch, carried_mw in zip(simulator.branch_ids, abs(flow_mw), strict=True):
            parts_mw = traced_mw(simulator, branch, way)
            assert sum(parts_mw.values()) == pytest.approx(carried_mw, abs=1e-4)
            assert set(parts_mw) <= set(table.bus)


def test_dfi_weighs_its_terms_by_their_variation():
    """P / P_l is 0.9, 0.3, 0.05 and P / P_f is 0.3, 0.6, 0.1: they vary by 0.856 and 0.616."""
    influence, loads = np.array([0.9, 1.8, 0.3, 0.0]), np.array([1.0, 6.0, 6.0, 5.0])
    group = np.zeros(4, np.int64)
    weight = weight_and_groups(RULES, influence, loads, 3.0, group)
    assert weight == pytest.approx(0.856 / (0.856 + 0.616), abs=1e-3)
    # DFI is 0.649, 0.426 and 0.071, in intervals of 0.2 from a threshold of 0.1.
    assert group.tolist() == [3, 2, NO_GROUP, NO_GROUP]


def test_dfi_of_a_single_load_has_equal_weights():
    group = np.zeros(1, np.int64)
    assert weight_and_groups(RULES, np.array([1.0]), np.array([4.0]), 1.0, group) == 0.5
    assert group.tolist() == [3]
