import numpy as np
import pytest

from gridward.errors import InvalidInputError, NumericalError
from gridward.grid import Generators, Loads, load_case
from gridward.planning import (
    Criteria,
    CurveSpec,
    Direction,
    MarginSpec,
    Outage,
    Outages,
    curves,
    rank_margins,
)
from gridward.planning.outages import without
from gridward.planning.results import Status
from gridward.powerflow import Growth, margin, power_flow
from gridward.powerflow.tracer import Tracer
from tests.support.grids import dense_admittance, edited, two_circuits, with_rows

INTACT_ONLY = Outages(every_branch=False)


@pytest.mark.parametrize(
    ("name", "growth"), [("case39", Growth()), ("case57", Growth({31: 1.0, 12: 0.5}))]
)
def test_each_margin_is_that_of_the_grid_without_the_outage(name, growth):
    grid = load_case(name)
    found = rank_margins(grid, MarginSpec(Outages(every_generator=True), Direction(growth)))
    assert len(found.outages) == len(grid.branches) + len(grid.generators)
    known = [it for it in found.outages if it.status is not Status.NO_SOLUTION]
    assert [it.margin_percent for it in known] == sorted(it.margin_percent for it in known)
    for each in (found.intact, *known):
        expected = margin(without(grid, each.outage), growth)
        assert each.lambda_max == pytest.approx(expected.lambda_max, rel=1e-5), each.outage
        assert each.margin_mw == pytest.approx(expected.margin_mw, rel=1e-5)
        assert each.stop_reason == expected.stop_reason


def test_an_outage_with_no_solution_is_worst_and_has_a_negative_margin():
    """Two circuits carry 1,000 MW, and one 500 MW."""
    found = rank_margins(two_circuits(625.0))
    assert (found.intact.margin_mw, found.intact.meets_criteria) == (pytest.approx(375), True)
    assert (found.limiting.status, found.meets_criteria) == (Status.NO_SOLUTION, False)
    assert found.limiting.margin_mw == pytest.approx(-125)
    assert found.limiting.margin_percent == pytest.approx(-20)
    assert rank_margins(load_case("case57")).limiting.outage == Outage((48,))


@pytest.mark.parametrize(
    ("criteria", "intact", "after"),
    [
        (Criteria(), True, False),
        (Criteria(outage_percent=4), True, True),
        (Criteria(outage_percent=4, least_mw=21), True, False),
        (Criteria(intact_percent=109, outage_percent=4), False, True),
    ],
)
def test_criteria(criteria, intact, after):
    """The margins are 520 MW (108.3%) and 20 MW (4.2%), whatever the factor of growth."""
    spec = MarginSpec(direction=Direction(Growth({2: 3.0})), criteria=criteria)
    found = rank_margins(two_circuits(480.0), spec)
    assert (found.intact.meets_criteria, found.limiting.meets_criteria) == (intact, after)
    assert found.meets_criteria == (intact and after)


def test_an_unknown_margin_meets_nothing(monkeypatch):
    grid, no_criteria = load_case("case57"), Criteria(0, 0)
    spec = MarginSpec(
        Outages((Outage((1,)), Outage((45,)))), Direction(Growth({33: 1})), no_criteria
    )
    found = rank_margins(grid, spec)
    assert (found.limiting.outage, found.limiting.margin_mw) == (Outage((45,)), None)
    assert not found.meets_criteria

    def break_down(*arguments, **options):
        raise NumericalError("broke down")

    monkeypatch.setattr(Tracer, "trace", break_down)
    found = rank_margins(grid, spec)
    assert (found.intact.status, found.intact.meets_criteria) == (Status.FAILED, False)


def test_a_transfer_moves_power_from_one_area_to_another():
    grid = load_case("case39")
    found = rank_margins(grid, MarginSpec(INTACT_ONLY, Direction(from_areas=(1,), to_areas=(3,))))
    assert "to spare" in found.notes[-1]
    sinks = grid.buses.area[grid.bus_rows(grid.loads.bus)] == 3
    sources = grid.buses.area[grid.bus_rows(grid.generators.bus)] == 1
    moved_mw = found.intact.margin_mw / 2
    loads = 1 + sinks * moved_mw / grid.loads.p_mw[sinks].sum()
    units = 1 + sources * moved_mw / grid.generators.p_mw[sources].sum()
    moved = edited(grid, "loads", p_mw=grid.loads.p_mw * loads, q_mvar=grid.loads.q_mvar * loads)
    moved = edited(moved, "generators", p_mw=grid.generators.p_mw * units)
    rest = rank_margins(moved, MarginSpec(INTACT_ONLY, Direction(from_areas=(1,), to_areas=(3,))))
    assert rest.intact.margin_mw == pytest.approx(moved_mw, rel=1e-5)


def test_a_growing_generator_can_be_the_outage():
    direction = Direction(Growth({5: 1.0}, generator_p={2: 1.0}))
    found = rank_margins(load_case("case9"), MarginSpec(Outages((Outage((), (2,)),)), direction))
    expected = margin(without(load_case("case9"), Outage((), (2,))), Growth({5: 1.0}, {}, {}, 0.0))
    assert found.limiting.margin_mw == pytest.approx(expected.margin_mw, rel=1e-5)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Direction(from_areas=(1,), to_areas=(7,)), "no area 7; it has area 1, 2, 3"),
        (lambda: Direction(from_areas=(1,), to_areas=(1,)), "must all differ"),
        (lambda: Direction(from_areas=(1,)), "needs both"),
        (lambda: Direction(Growth({3: 1.0}), (1,), (2,)), "not both"),
        (lambda: Direction(Growth({2: 1.0})), "no loads in service at bus 2"),
    ],
)
def test_bad_directions(make, cause):
    with pytest.raises(InvalidInputError, match=cause):
        rank_margins(load_case("case39"), MarginSpec(direction=make()))


def test_the_curves_of_two_buses():
    """V^4 + (2 Q x - 1) V^2 + x^2 (P^2 + Q^2) = 0, whose bottom is at Q = 1 / 4x - P^2 x."""
    for p_pu in (3.0, 5.5):
        found = curves(two_circuits(100 * p_pu), CurveSpec((2, 1), Outage((1,))))
        vm_pu, load_pu = found.vm_pu[:, 0], p_pu + found.added_load_mw / 100
        np.testing.assert_allclose(vm_pu**4 - vm_pu**2 + (0.1 * load_pu) ** 2, 0, atol=1e-8)
        [qv] = found.qv_curves
        assert qv.reactive_margin_mvar == pytest.approx(100 * (2.5 - 0.1 * p_pu**2))
        q_pu = -qv.injection_mvar / 100
        error = qv.vm_pu**4 + (0.2 * q_pu - 1) * qv.vm_pu**2 + 0.01 * (p_pu**2 + q_pu**2)
        np.testing.assert_allclose(error, 0, atol=1e-8)
        assert "bus 1 has no Q-V curve" in found.notes[0]


def test_a_qv_curve_is_made_of_power_flows():
    grid = load_case("case57")
    [qv] = curves(grid, CurveSpec((12,))).qv_curves
    for injection_mvar, vm_pu in list(zip(qv.injection_mvar, qv.vm_pu, strict=True))[:-2]:
        flow = power_flow(with_rows(grid, "loads", Loads([12], 0.0, -injection_mvar)))
        assert flow.vm_pu[11] == pytest.approx(vm_pu, abs=1e-6)


def test_participation_is_that_of_the_dense_reduced_jacobian():
    grid = load_case("case14")
    found = curves(grid, CurveSpec(q_limits=False))
    scale = 1 + found.margin.lambda_max - 1e-7
    grid = edited(grid, "loads", p_mw=grid.loads.p_mw * scale, q_mvar=grid.loads.q_mvar * scale)
    flow = power_flow(edited(grid, "generators", p_mw=grid.generators.p_mw * scale), q_limits=False)
    voltage, matrix = flow.vm_pu * np.exp(1j * np.radians(flow.va_deg)), dense_admittance(grid)
    terms = voltage[:, None] * (matrix * voltage).conj()
    by_angle, by_vm = 1j * (np.diag(terms.sum(1)) - terms), np.diag(terms.sum(1)) + terms
    free, pq = ~grid.buses.is_slack, ~np.isin(grid.buses.id, grid.generators.bus)
    through_angles = np.linalg.solve(by_angle.real[free][:, free], by_vm.real[free][:, pq])
    values, right = np.linalg.eig(
        by_vm.imag[pq][:, pq] - by_angle.imag[pq][:, free] @ through_angles
    )
    mode = abs(values).argmin()
    expected = dict(
        zip(grid.buses.id[pq], right[:, mode] * np.linalg.inv(right)[mode], strict=True)
    )
    assert {it.bus: it.factor for it in found.participation} == pytest.approx(expected, abs=1e-3)


def test_no_bus_takes_part_if_every_voltage_is_held():
    assert curves(with_rows(two_circuits(100.0), "generators", Generators([2]))).participation == ()
