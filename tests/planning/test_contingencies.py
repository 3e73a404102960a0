from dataclasses import replace

import numpy as np
import pytest

from gridward.errors import InvalidInputError, NumericalError, UnsolvableError
from gridward.grid import Branches, Buses, Generators, Grid, Loads, load_case
from gridward.grid.sources import parse_grid
from gridward.planning import ContingencySpec, Limits, Outage, Outages, contingencies
from gridward.planning.case import Base, Case
from gridward.planning.contingency import ContingencyRunner
from gridward.planning.outages import without
from gridward.planning.results import Status, ViolationKind
from gridward.powerflow import Solver, power_flow
from gridward.powerflow.tracer import Tracer
from tests.support.grids import edited, scrambled, two_circuits, with_rows, without_branches
from tests.support.raw import LOW_STAR, raw_file

VM_PU = 1e-7  # both sides solve to a mismatch of 1e-8 pu


def listed(*texts, **settings):
    return ContingencySpec(Outages(tuple(map(Outage.parse, texts))), **settings)


def assert_is_the_power_flow(grid, found, q_limits=True):
    try:
        flow = power_flow(without(grid, found.outage), q_limits=q_limits)
    except UnsolvableError:
        assert (found.status, found.min_vm_pu, found.harmless) == (Status.NO_SOLUTION, None, False)
        return
    assert found.min_vm_pu == pytest.approx(np.nanmin(flow.vm_pu), abs=VM_PU), found.outage
    assert found.max_vm_pu == pytest.approx(np.nanmax(flow.vm_pu), abs=VM_PU), found.outage
    assert found.lost_load_mw == pytest.approx(flow.lost_load_mw), found.outage
    ends_mva = np.hypot(flow.p_from_mw, flow.q_from_mvar), np.hypot(flow.p_to_mw, flow.q_to_mvar)
    percent = np.nan_to_num(100 * np.maximum(*ends_mva) / grid.branches.rating_mva)
    assert (found.max_loading_percent or 0) == pytest.approx(percent.max(), abs=1e-3), found.outage


def awkward_grid():
    """ZIP loads, remote regulation over a bridge, two slacks, a tie, a loop and a second island."""
    grid = load_case("case39")
    grid = edited(grid, "loads", p_current_share=0.3, q_impedance_share=0.5)
    grid = edited(grid, "generators", regulated_bus=[2, -1, -1, 19, -1, -1, -1, -1, -1, -1])
    grid = edited(grid, "buses", is_slack=np.isin(grid.buses.id, [31, 38]))
    grid = with_rows(grid, "buses", Buses([50, 51, 52, 53]))
    grid = with_rows(grid, "generators", Generators([51, 53], 5.0, p_max_mw=[20, 90]))
    grid = with_rows(grid, "loads", Loads([50, 52], 30.0, 5.0))
    extra = Branches([60, 61, 62, 63], [4, 8, 51, 52], [50, 8, 52, 53], x_pu=[0, 0.1, 0.1, 0.1])
    return with_rows(grid, "branches", extra)


@pytest.mark.parametrize("q_limits", [True, False])
@pytest.mark.parametrize("name", ["case14", "case33bw", "case57", "case118", "awkward"])
def test_every_outage_is_the_power_flow_without_it(name, q_limits):
    grid = awkward_grid() if name == "awkward" else load_case(name)
    spec = ContingencySpec(Outages(every_generator=name != "case33bw"), q_limits=q_limits)
    found = contingencies(grid, spec).outages
    assert {it.outage.lone_branch for it in found} >= {*grid.branches.id[grid.branches.in_service]}
    for each in found:
        assert_is_the_power_flow(grid, each, q_limits)


@pytest.mark.parametrize("name", ["case300", "case1354pegase"])
def test_large_and_fragile_grids_agree_too(name):
    grid = load_case(name)
    found = contingencies(grid).outages
    drawn = np.random.default_rng(0).choice(len(found), 40, replace=False)
    for each in [*(found[it] for it in drawn), *(it for it in found if it.min_vm_pu is None)]:
        assert_is_the_power_flow(grid, each)


@pytest.mark.parametrize("name", ["case30", "case_ACTIVSg200", "awkward"])
def test_the_screen_settles_most_outages_and_judges_them_as_the_careful_way_does(name):
    grid = awkward_grid() if name == "awkward" else load_case(name)
    runner = ContingencyRunner(grid, ContingencySpec(limits=Limits(0.97, 1.05, 70)))
    screened = runner.screen.contingencies([Outage((it,)) for it in grid.branches.id.tolist()])
    assert len(screened) > 0.8 * len(grid.branches)
    for outage, fast in screened.items():
        careful = runner.with_care(outage)
        assert (fast.status, fast.harmless) == (careful.status, careful.harmless), outage
        assert fast.violation_count == careful.violation_count, outage
        values = [sorted(it.value for it in each.violations) for each in (fast, careful)]
        assert values[0] == pytest.approx(values[1], abs=1e-3), outage


def test_ids_and_threads_change_nothing():
    grid = load_case("case300")
    shuffled, _ = scrambled(grid, np.random.default_rng(1))
    first, second = contingencies(grid, threads=1), contingencies(shuffled, threads=2)
    assert [it.status for it in first.outages] == [it.status for it in second.outages]
    lowest = ([it.min_vm_pu or 0 for it in each.outages] for each in (first, second))
    np.testing.assert_allclose(*lowest, atol=VM_PU)


def test_islands_slacks_and_shortages():
    nine = contingencies(load_case("case9"), listed("1", "g1", "2+3", "2", "g1+g2+g3")).outages
    assert [it.status for it in nine] == ["slack_lost"] * 2 + ["islanded", "solved", "slack_lost"]
    assert [it.lost_load_mw for it in nine] == [0, 0, 90, 0, 315]
    assert [it.harmless for it in nine[2:]] == [False, True, False]
    assert nine[4].min_vm_pu is None
    # Bus 116 is left with 184 MW of load and a unit of 100 MW.
    [alone] = contingencies(load_case("case118"), listed("183")).outages
    [shortfall] = alone.violations
    assert (shortfall.kind, shortfall.element) == (ViolationKind.GENERATION_SHORTFALL, 116)
    assert (shortfall.value, alone.harmless) == (pytest.approx(84), False)
    # A greater shortage in the intact grid does not hide it.
    short = load_case("case118")
    short = edited(short, "generators", p_max_mw=np.where(short.generators.bus == 116, 100, 0))
    assert [it.element for it in contingencies(short, listed("183")).outages[0].violations] == [116]


@pytest.mark.parametrize(("p_mw", "status"), [(499.0, "solved"), (501.0, "no_solution")])
def test_the_edge_of_collapse(p_mw, status):
    """One circuit of 0.1 pu carries at most 500 MW, and V^4 - V^2 + (P x)^2 = 0."""
    found = contingencies(two_circuits(p_mw))
    assert not found.secure
    assert found.outages[0].status == status
    if status == "solved":
        upper_pu = np.sqrt(0.5 + np.sqrt(0.25 - (p_mw / 1000) ** 2))
        assert found.outages[0].min_vm_pu == pytest.approx(upper_pu, abs=1e-6)


def test_a_start_on_the_lower_side_does_not_give_the_lower_solution():
    base = Base(two_circuits(400.0), q_limits=True)
    base.voltage_pu[:] = [1, 0.447 * np.exp(-1.107j)]
    lower = edited(base.grid, "buses", vm_pu=[1, 0.447], va_deg=[0, -63.4])
    solver = Solver(without_branches(lower, [1]))
    assert abs(solver.solve(solver.stored_start).voltage_pu).min() == pytest.approx(0.2**0.5)
    assert abs(Case(base, Outage((1,)), lower).point.voltage_pu).min() == pytest.approx(0.8**0.5)


def test_a_poor_start_is_not_a_collapse():
    base = Base(two_circuits(499.0), q_limits=True)
    base.voltage_pu[:] = [1, 0.3 * np.exp(-2.5j)]
    hopeless = edited(base.grid, "buses", vm_pu=[1, 0.3], va_deg=[0, -143])
    case = Case(base, Outage((1,)), hopeless)
    assert case.status is Status.SOLVED
    assert abs(case.point.voltage_pu).min() > 0.5**0.5


def test_a_breakdown_is_neither_a_collapse_nor_secure(monkeypatch):
    def break_down(*arguments, **options):
        raise NumericalError("broke down")

    monkeypatch.setattr(Tracer, "trace", break_down)
    found = contingencies(two_circuits(501.0), ContingencySpec(limits=Limits(0, 3)))
    assert [(it.status, it.min_vm_pu) for it in found.outages] == [(Status.FAILED, None)] * 2
    assert not found.secure


def test_violations_count_where_new_or_worse():
    assert contingencies(two_circuits(100.0, rating_mva=101)).secure
    found = contingencies(two_circuits(100.0, rating_mva=100))
    [overload] = found.outages[0].violations
    assert (overload.kind, overload.element, found.secure) == (ViolationKind.OVERLOAD, 2, False)
    assert overload.value == pytest.approx(100.5, abs=0.01)
    # Bus 1 is above the limit in every case, so no outage is to blame, and the grid is not secure.
    found = contingencies(two_circuits(100.0), ContingencySpec(limits=Limits(0.9, 0.9995)))
    assert [it.element for it in found.intact.violations] == [1]
    assert all(it.harmless for it in found.outages)
    assert not found.secure
    found = contingencies(two_circuits(100.0), ContingencySpec(limits=Limits(0.9995, 1.1)))
    assert [len(it.violations) for it in (found.intact, *found.outages)] == [1, 1, 1]


def test_the_ten_worst_violations_are_kept():
    grid = load_case("case57")
    [found] = contingencies(grid, listed("41")).outages
    vm_pu = np.sort(power_flow(without_branches(grid, [41])).vm_pu)
    assert found.violation_count == (vm_pu < 0.9).sum() > 10
    assert [it.value for it in found.violations] == pytest.approx(vm_pu[:10], abs=VM_PU)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: listed("99"), "no branch 99 in service"),
        (lambda: listed("g4"), "no generator 4 in service"),
        (lambda: listed("1+x"), "is not an outage"),
        (lambda: listed("1+1"), "must all differ"),
        (lambda: ContingencySpec(Outages((Outage(),))), "names no branch"),
        (lambda: ContingencySpec(limits=Limits(1.0, 0.9)), "max_vm_pu"),
        (lambda: ContingencySpec(limits=Limits(np.nan)), "min_vm_pu"),
    ],
)
def test_bad_input(make, cause):
    with pytest.raises(InvalidInputError, match=cause):
        contingencies(load_case("case9"), make())


def test_a_grid_with_no_branch():
    grid = Grid(Buses([1]), two_circuits(1.0).branches.take([]), Generators([1]))
    assert contingencies(replace(grid, loads=Loads([1], 5.0))).outages == ()


def test_a_transformers_three_windings_go_out_together_and_its_star_has_no_voltage_limits():
    grid = parse_grid("grid.raw", raw_file(transformer=[LOW_STAR]))
    assert power_flow(grid).vm_pu[4] < 0.9
    found = contingencies(grid)
    assert [it.outage.branches for it in found.outages] == [(1,), (2,), (3,), (4,), (5, 6, 7)]
    assert (found.intact.violations, found.outages[-1].status) == ((), Status.SOLVED)
    without_it = power_flow(parse_grid("grid.raw", raw_file()))
    assert found.outages[-1].min_vm_pu == pytest.approx(without_it.vm_pu.min(), abs=VM_PU)
