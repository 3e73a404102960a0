"""Rebalancing and emergency control, on grids small enough to work by hand.

A lossless line of reactance X from a 1 pu source carries at most 1 / (2 X) to a load with no
reactive demand, at 0.707 pu.
"""

import math

import pytest

from gridward.cascade.codes import Cause, Control, Element, Ending
from gridward.cascade.replay import run_script
from gridward.cascade.spec import ChainRules
from gridward.grid import Branches, Buses, Generators, Grid, Loads, load_case
from tests.support.cascades import script


def corridor(limit_mw, loads_mw):
    """Two like lines from bus 1 to bus 2, and ties from there to the loads at buses 3, 4, ...."""
    buses = list(range(3, 3 + len(loads_mw)))
    return Grid(
        buses=Buses([1, 2, *buses], is_slack=[True, False, *[False for _ in buses]]),
        branches=Branches(
            id=[1, 2, *buses],
            from_bus=[1, 1, *[2 for _ in buses]],
            to_bus=[2, 2, *buses],
            x_pu=[50 / limit_mw, 50 / limit_mw, *[1e-6 for _ in buses]],
        ),
        generators=Generators([1]),
        loads=Loads(buses, loads_mw),
    )


def two_areas(load_mw, **generator_columns):
    """Branch 1 joins the slack's bus, with 300 MW of load, to a bus fed by plants at 3 and 4."""
    return Grid(
        buses=Buses([1, 2, 3, 4], is_slack=[True, False, False, False]),
        branches=Branches([1, 2, 3], [1, 2, 2], [2, 3, 4], x_pu=0.01),
        generators=Generators([1, 3, 4], [0.0, 100.0, 50.0], **generator_columns),
        loads=Loads([1, 2], [300.0, load_mw]),
    )


def lost_mw(record, element=Element.LOAD):
    losses = record.layers[-1].losses
    return {(it.id, it.cause): it.power_mw for it in losses if it.element is element}


# The lost line carried half of each load: 150 and 50 MW. DFI is 0.75 and 0.25, since P / P_l does
# not vary. The steps are 75, 25; then 45, 15; then 30, 10 MW.
@pytest.mark.parametrize(
    ("limit_mw", "first_mw", "second_mw"),
    [(330, 75, 0), (305, 75, 25), (260, 120, 25), (245, 120, 40), (215, 150, 40), (205, 150, 50)],
)
def test_dfi_sheds_group_by_group_in_rounds_until_it_solves(limit_mw, first_mw, second_mw):
    record = run_script(corridor(limit_mw, [300.0, 100.0]), script(1))
    expected = {(3, Cause.DFI): first_mw} | ({(4, Cause.DFI): second_mw} if second_mw else {})
    assert lost_mw(record) == pytest.approx(expected)


def test_no_step_is_under_the_least():
    rules = ChainRules(round_shares=(0.01, 0.01, 0.01))
    record = run_script(corridor(375, [400.0]), script(1), rules)
    assert lost_mw(record) == pytest.approx({(3, Cause.DFI): 2 * 0.05 * 400})


def test_plants_and_then_undervoltage_shedding_follow_when_the_loads_rounds_are_spent():
    """30% of 200 MW goes from the load, then from the plant, and then 30% of the 280 MW left."""
    record = run_script(corridor(250, [400.0]), script(1), ChainRules(round_shares=(0.3,)))
    causes = {Cause.DFI: 60, Cause.IMBALANCE: 60, Cause.UNDERVOLTAGE: 84}
    assert lost_mw(record) == pytest.approx({(3, cause): mw for cause, mw in causes.items()})
    assert lost_mw(record, Element.GENERATION) == pytest.approx({(1, Cause.DFI): 60})


def test_an_island_collapses_when_every_round_is_spent():
    record = run_script(corridor(250, [400.0]), script(1), ChainRules(round_shares=(0.1,)))
    assert lost_mw(record)[3, Cause.COLLAPSE] == pytest.approx(400 - 20 - 20 - 36)
    assert (record.ending, record.layers[0].slack_buses) == (Ending.BLACKOUT, ())


@pytest.mark.parametrize(
    ("control", "share"), [(Control.UNIFORM, 0.2), (Control.UNDERVOLTAGE, 0.5)]
)
def test_the_baselines(control, share):
    record = run_script(corridor(330, [300.0, 100.0]), script(1), ChainRules(control=control))
    cause = Cause(control)
    assert lost_mw(record) == pytest.approx({(3, cause): share * 300, (4, cause): share * 100})


def test_nothing_is_shed_just_inside_the_limit():
    [layer] = run_script(corridor(401, [400.0]), script(1)).layers
    vm_pu = math.sqrt((1 + math.sqrt(1 - (400 / 401) ** 2)) / 2)
    assert (layer.load_loss_mw, layer.vm_pu[1]) == (0, pytest.approx(vm_pu, abs=1e-4))
    assert layer.voltage_offset_pu == pytest.approx(2 * (0.95 - layer.vm_pu[1]), abs=1e-4)
    assert layer.flow_shift == pytest.approx(2.0)


def test_an_island_with_a_surplus_trips_plants_first():
    """Bus 2 can export 250 of its 450 MW. It fed 250 MW into the lost lines: 50% goes, then 30%."""
    grid = Grid(
        buses=Buses([1, 2, 3], is_slack=[True, False, False]),
        branches=Branches([1, 2, 3], [1, 1, 3], 2, x_pu=0.4),
        generators=Generators([1, 2], [0.0, 450.0]),
        loads=Loads([1, 3], [600.0, 50.0]),
    )
    record = run_script(grid, script((1, 3)))
    assert lost_mw(record, Element.GENERATION) == pytest.approx({(2, Cause.DFI): 125 + 75})
    assert lost_mw(record) == pytest.approx({(3, Cause.ISLANDED): 50})


def test_plants_share_a_deficit_by_their_room():
    [layer] = run_script(two_areas(210.0, p_max_mw=[900, 190, 80]), script(1)).layers
    assert layer.generation_mw[[0, 2, 3]] == pytest.approx([300, 100 + 45, 50 + 15])
    assert (layer.load_loss_mw, layer.slack_buses) == (0, (1, 3))


def test_a_deficit_beyond_the_plants_is_shed():
    record = run_script(two_areas(300.0, p_max_mw=[900, 190, 80]), script(1))
    assert lost_mw(record) == pytest.approx({(2, Cause.IMBALANCE): 30})


def test_a_surplus_beyond_the_plants_trips_the_one_that_fits():
    record = run_script(two_areas(90.0, p_min_mw=[0, 80, 45]), script(1))
    assert lost_mw(record, Element.GENERATION) == pytest.approx({(4, Cause.IMBALANCE): 45})
    assert (record.loss_mw, record.layers[0].generation_mw[2]) == (0, pytest.approx(90))


def test_an_island_without_a_plant_or_without_load_is_lost():
    record = run_script(two_areas(90.0), script((1, 2, 3)))
    assert lost_mw(record) == pytest.approx({(2, Cause.ISLANDED): 90})
    assert set(lost_mw(record, Element.GENERATION)) == {(3, Cause.ISLANDED), (4, Cause.ISLANDED)}


def test_dfi_sheds_less_than_undervoltage_shedding_on_the_papers_chain():
    grid, chain = load_case("case39paper"), script(1, 14, 44, 26, 6, 7, 8)
    dfi, undervoltage = (
        run_script(grid, chain, ChainRules(control=control)).loss_mw
        for control in (Control.DFI, Control.UNDERVOLTAGE)
    )
    assert 0 < dfi < undervoltage
