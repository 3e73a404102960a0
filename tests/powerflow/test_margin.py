import numpy as np
import pytest

from gridward.errors import InvalidInputError
from gridward.grid import Branches, Buses, Generators, Grid, Loads, load_case
from gridward.powerflow import Growth, StopReason, margin, power_flow
from tests.support.grids import edited, two_buses, with_load_scaled, without_branches


@pytest.mark.parametrize("angle_rad", [-0.3, 0.0, 0.5])
def test_two_buses_collapse_at_the_closed_form(angle_rad):
    found = margin(two_buses(100, 100 * np.tan(angle_rad), x_pu=0.1))
    greatest_mw = 100 * np.cos(angle_rad) / (2 * 0.1 * (1 + np.sin(angle_rad)))
    assert found.margin_mw == pytest.approx(greatest_mw - 100, rel=1e-7)
    assert (found.stop_reason, found.weak_buses) == (StopReason.NOSE, (2,))


def test_twin_feeders_that_collapse_together_are_not_stepped_over():
    grid = Grid(
        buses=Buses([1, 2, 3], is_slack=[True, False, False]),
        branches=Branches([1, 2], [1, 1], [2, 3], x_pu=0.1),
        generators=Generators([1]),
        loads=Loads([2, 3], 100),
    )
    assert margin(grid).lambda_max == pytest.approx(4, abs=1e-5)


def test_the_weaker_island_sets_the_margin():
    grid = Grid(
        buses=Buses([1, 2, 3, 4]),
        branches=Branches([1, 2], [1, 3], [2, 4], x_pu=[0.1, 0.2]),
        generators=Generators([1, 3]),
        loads=Loads([2, 4], 100),
    )
    found = margin(grid)
    assert found.lambda_max == pytest.approx(1.5)
    assert found.weak_buses == (4,)


def test_reactive_growth_has_its_own_factor():
    found = margin(two_buses(p_mw=0, q_mvar=50), Growth(load_q={2: 1.0}))
    assert found.lambda_max == pytest.approx(250 / 50 - 1)


def test_a_plain_power_flow_is_at_the_limit_at_each_event():
    grid = edited(load_case("case57"), "generators", p_max_mw=np.inf)
    found = margin(grid, Growth(other_generators=0))
    assert len(found.events) >= 3
    for event in found.events:
        before, after = (
            power_flow(with_load_scaled(grid, 1 + event.loading + offset)).buses_at_q_max
            for offset in (-1e-5, 1e-5)
        )
        assert set(after) - set(before) == {event.bus}


def test_the_loading_at_which_generation_runs_out_is_given():
    found = margin(edited(two_buses(p_mw=100), "generators", p_max_mw=250))
    assert found.lambda_generation_limit == pytest.approx(1.5)
    assert margin(two_buses(p_mw=100)).lambda_generation_limit is None


def test_load_that_is_already_cut_off_is_named_and_adds_no_margin():
    found = margin(without_branches(load_case("case9"), [2, 3]))
    assert (found.lost_load_mw, found.base_load_mw) == (90, 225)
    assert found.margin_mw == pytest.approx(found.lambda_max * 225)


@pytest.mark.parametrize(
    ("growth", "cause"),
    [
        (Growth({31: 0.0}), "no factor is positive"),
        (Growth({31: -1.0}), "no factor is positive"),
        (Growth({7: 1.0}), "no loads in service at bus 7"),
        (Growth({999: 1.0}), "no loads in service at bus 999"),
        (Growth({1: 1.0}, other_generators=0), "no added power has to cross"),
    ],
)
def test_a_direction_that_stresses_nothing_is_refused(growth, cause):
    with pytest.raises(InvalidInputError, match=cause):
        margin(load_case("case57"), growth)


def test_an_impedance_load_never_collapses_and_gets_no_margin():
    with pytest.raises(InvalidInputError, match="does not stress the grid to a collapse"):
        margin(two_buses(p_impedance_share=1))


def test_factors_must_be_finite():
    with pytest.raises(InvalidInputError, match="finite"):
        Growth({1: np.nan})
