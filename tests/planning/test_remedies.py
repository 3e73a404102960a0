import numpy as np
import pytest

from gridward.errors import InvalidInputError
from gridward.grid import Branches, Buses, Loads, load_case
from gridward.planning import ActionKind, Criteria, Direction, Outage, RemedySpec, remedies
from gridward.planning.actions import greatest_amounts, with_action
from gridward.planning.case import Base, Case
from gridward.planning.limit import trace_case
from gridward.planning.nose import sensitivities
from gridward.planning.outages import without
from gridward.planning.results import Action
from gridward.planning.sizing import least_amount
from gridward.planning.summary import of_remedies
from gridward.powerflow import Growth, margin, power_flow
from tests.support.grids import edited, two_circuits, with_rows

STEPS = {ActionKind.SETPOINT: 2e-4, ActionKind.SHUNT: 0.1, ActionKind.SHED_LOAD: 0.02}


def remote_and_zip():
    grid = edited(load_case("case39"), "loads", p_current_share=0.2, q_impedance_share=0.4)
    return edited(grid, "generators", regulated_bus=[2, -1, -1, 19, 19, -1, -1, -1, -1, -1])


@pytest.mark.parametrize(
    ("name", "outage", "direction", "q_limits", "stop_reason"),
    [
        ("case57", Outage(), Direction(), True, "nose"),
        ("case57", Outage((48,)), Direction(), True, "nose"),
        ("case30", Outage(), Direction(Growth({8: 2.0, 30: 1.0}, {8: 1.0})), False, "nose"),
        ("case39", Outage((3,)), Direction(from_areas=(1,), to_areas=(2,)), True, None),
        ("case9", Outage(), Direction(), True, "limit_induced"),
        ("case118", Outage(), Direction(), True, "limit_induced"),
        ("remote", Outage(), Direction(), False, "nose"),
    ],
)
def test_sensitivities_against_finite_differences(name, outage, direction, q_limits, stop_reason):
    base = Base(remote_and_zip() if name == "remote" else load_case(name), q_limits)

    def traced_with(*action):
        grid = with_action(base.grid, Action(*action)) if action else None
        return trace_case(Case(base, outage, grid), direction, Criteria())

    before, traced = traced_with()
    assert stop_reason in (None, before.stop_reason)
    network, rng = traced.solver.network, np.random.default_rng(0)
    for kind, slopes in sensitivities(traced).items():
        possible = np.flatnonzero(greatest_amounts(kind, network, RemedySpec(max_vm_pu=2)) > 0)
        chosen = [*possible[np.argsort(-abs(slopes[possible]))[:3]], *rng.choice(possible, 3)]
        for position in chosen:
            bus, step = int(network.bus_ids[position]), STEPS[kind]
            up, down = (traced_with(kind, bus, it)[0].margin_percent for it in (step, -step))
            # A trace finds its limit to about 1e-7 of lambda, which the step divides.
            expected = pytest.approx((up - down) / (2 * step), rel=5e-3, abs=2e-5 / step)
            assert slopes[position] == expected, (kind, bus)


def test_a_generator_at_its_limit_gains_nothing_from_its_setpoint():
    grid = load_case("case57")
    held = {it.bus for it in margin(grid).events}
    found = remedies(grid, RemedySpec(70, kinds=(ActionKind.SETPOINT,), candidates=10))
    assert (
        [it.action.bus for it in found.alone] == sorted({*grid.generators.bus} - held - {9}) == [1]
    )


@pytest.mark.parametrize(("outage", "target"), [(Outage((48,)), 5.0), (Outage((42,)), 10.0)])
def test_each_action_gives_the_margin_that_it_claims(outage, target):
    grid = load_case("case57")
    found = remedies(grid, RemedySpec(target, outage))
    assert found.target_reached
    assert not found.combined
    for kind in ActionKind:
        slopes = [it.sensitivity for it in found.alone if it.action.kind is kind]
        assert slopes == sorted(slopes, reverse=True)
    for each in found.alone:
        assert each.reaches_target == (each.margin_percent >= target)
        if each.margin_percent > 0:
            after = without(with_action(grid, each.action), outage)
            assert each.margin_percent == pytest.approx(100 * margin(after).lambda_max, abs=1e-4)
            assert power_flow(after).vm_pu.max() < 1.1 + 1e-5


def test_the_amounts_for_two_buses():
    """The limit is E^2 / (2 x (1 - b x)), and must be 1.1 times the load."""
    found = remedies(two_circuits(480.0), RemedySpec(10, Outage((1,))))
    least = [(528 / 500) ** 0.5 - 1, 1000 * (1 - 500 / 528), 480 - 500 / 1.1]
    assert [it.action.kind for it in found.alone] == list(ActionKind)
    for each, amount in zip(found.alone, least, strict=True):
        assert amount <= each.action.amount <= 1.025 * amount


def test_actions_are_combined_when_none_is_enough():
    grid = load_case("case118")
    found = remedies(grid, RemedySpec(120))
    assert found.target_reached
    assert not any(it.reaches_target for it in (*found.alone, *found.combined[:-1]))
    for step in found.combined:
        grid = with_action(grid, step.action)
    assert 120 <= 100 * margin(grid).lambda_max < 121


def test_cheap_actions_do_not_crowd_out_those_that_would_do():
    """Both loads must be shed, which would raise voltages that capacitors had put at the limit."""
    grid = with_rows(two_circuits(300.0), "buses", Buses([3]))
    grid = with_rows(grid, "loads", Loads([3], 300.0))
    grid = with_rows(grid, "branches", Branches([3], [2], [3], x_pu=0.001))
    found = remedies(grid, RemedySpec(400, max_shed_percent=70, max_shunt_mvar=500))
    assert found.target_reached
    assert [it.action.kind for it in found.combined][-2:] == [ActionKind.SHED_LOAD] * 2


def test_it_says_when_nothing_is_enough_or_needed():
    spec = RemedySpec(200, Outage((1,)), max_shed_percent=10)
    found = remedies(two_circuits(480.0), spec)
    assert not found.target_reached
    assert found.before.margin_percent < found.combined[-1].margin_percent < 200
    assert "None of the actions tried reaches" in of_remedies(found)[-1]
    found = remedies(two_circuits(480.0))
    assert (found.target_reached, found.alone) == (True, ())
    found = remedies(load_case("case57"), RemedySpec(5, Outage((45,)), Direction(Growth({33: 1}))))
    assert (found.target_reached, found.alone) == (False, ())


@pytest.mark.parametrize(
    ("value_at", "expected"),
    [
        (lambda it: it**2 + it / 100, 2.995),
        (lambda it: 3 * it**0.5, 9.0),
        (lambda it: it if it < 4 else None, 4.0),
        (lambda it: it / 2, 10.0),
        (lambda it: -it, 0.0),
    ],
)
def test_sizing(value_at, expected):
    assert least_amount(value_at, 0.0, 1.0, 9.0, 10.0) == pytest.approx(expected, rel=0.025)


@pytest.mark.parametrize("wrong", [{"target_percent": np.nan}, {"kinds": ()}, {"candidates": 0}])
def test_bad_settings(wrong):
    with pytest.raises(InvalidInputError, match=next(iter(wrong))):
        RemedySpec(**wrong)
