"""What must hold in every layer of every chain."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

from gridward.cascade.codes import FAILURE_TYPES, Cause, Control, Element, Ending
from gridward.cascade.replay import replay, run_script
from gridward.cascade.spec import ChainRules, Start, StudySpec, preset
from gridward.cascade.study import run_study
from gridward.grid import load_case
from gridward.grid.sources import parse_grid
from gridward.powerflow import power_flow
from tests.support.cascades import (
    failures_of,
    grid_after,
    script,
    small_study,
    supply_mva,
    voltages,
)
from tests.support.grids import edited, scrambled
from tests.support.pandapower_peer import solved_voltages
from tests.support.raw import LOW_STAR, raw_file

STUDIES = [
    ("case39", Control.DFI),
    ("case39", Control.UNDERVOLTAGE),
    ("case39", Control.UNIFORM),
    ("case24_ieee_rts", Control.DFI),  # several units at a bus, with minimum outputs
    ("case118", Control.DFI),
]
# The slack may miss its limits by 1e-6 pu, and records are in single precision.
TOLERANCE_MW = 2e-3


@cache
def harsh_chains(case, control):
    rules = preset("S2", control=control)
    spec = StudySpec(40, 5, Start.RANDOM_DOUBLE, rules=rules, derive_ratings=True, suggestions=0)
    study = run_study(load_case(case), spec)
    return study.grid, [replay(study, trial) for trial in range(spec.trials)]


@pytest.mark.parametrize(("case", "control"), STUDIES)
def test_served_and_lost_load_make_up_the_initial_load(case, control):
    grid, records = harsh_chains(case, control)
    load_mw, causes = grid.sum_by_bus(grid.loads, grid.loads.p_mw), set()
    for record in records:
        lost_mw = np.zeros(len(load_mw))
        for layer in record.layers:
            shed = [it for it in layer.losses if it.element is Element.LOAD]
            np.add.at(lost_mw, grid.bus_rows([it.id for it in shed]), [it.power_mw for it in shed])
            causes |= {it.cause for it in shed}
            served_mw = layer.served_share * load_mw
            np.testing.assert_allclose(served_mw + lost_mw, load_mw, atol=TOLERANCE_MW)
            assert layer.load_loss_mw == pytest.approx(sum(it.power_mw for it in shed), rel=1e-6)
            assert served_mw.min() >= 0
            assert not served_mw[np.isnan(layer.vm_pu)].any()
        assert record.loss_mw == pytest.approx(lost_mw.sum(), abs=TOLERANCE_MW)
    assert {Cause.ISLANDED, Cause(control)} <= causes


@pytest.mark.parametrize(("case", "control"), STUDIES)
def test_every_surviving_island_balances_within_its_generators_limits(case, control):
    grid, records = harsh_chains(case, control)
    units, base_mw = grid.generators, power_flow(grid).generation_mw
    p_min = np.minimum(grid.sum_by_bus(units, units.p_min_mw), base_mw) - TOLERANCE_MW
    p_max = np.maximum(grid.sum_by_bus(units, units.p_max_mw), base_mw) + TOLERANCE_MW
    layers = [layer for record in records for layer in record.layers]
    assert max(len(layer.slack_buses) for layer in layers) > 2
    for layer in layers:
        after = grid_after(grid, layer)
        supply, units, live = supply_mva(after, layer), after.generators, after.buses.in_service
        online = ~np.isnan(layer.generation_mw)
        np.testing.assert_allclose(
            supply.real, np.nan_to_num(layer.generation_mw), atol=TOLERANCE_MW
        )
        assert ((p_min <= supply.real) & (supply.real <= p_max))[online].all()
        q_min, q_max = (after.sum_by_bus(units, it) for it in (units.q_min_mvar, units.q_max_mvar))
        beyond_mvar = np.maximum(q_min - supply.imag, supply.imag - q_max)
        assert (beyond_mvar[live & ~after.buses.is_slack] < TOLERANCE_MW).all()
        assert (layer.vm_pu[live] >= ChainRules().lowest_voltage_pu).all()


@pytest.mark.parametrize(("case", "control"), STUDIES)
def test_each_open_branch_is_recorded_once(case, control):
    for record in harsh_chains(case, control)[1]:
        opened = []
        for layer in record.layers:
            opened += [it.id for it in layer.losses if it.element is Element.BRANCH]
            assert sorted(opened) == record.branch_ids[np.isnan(layer.flow_mw)].tolist()


def test_sampled_layer_states_agree_with_pandapower():
    """Its reactive limits latch, so this study has none."""
    rules = preset("S2", q_limits=False)
    study = run_study(load_case("case39"), StudySpec(12, 2, rules=rules, suggestions=0))
    layers = [replay(study, trial).layers[-1] for trial in range(12)]
    assert sum(len(layer.slack_buses) > 1 and layer.load_loss_mw > 0 for layer in layers) > 2
    for layer in layers:
        expected = solved_voltages(grid_after(study.grid, layer))
        np.testing.assert_allclose(voltages(layer), expected, atol=1e-6)


def test_sampled_states_at_reactive_limits_agree_with_pandapower():
    study, at_limits = small_study(), 0
    setpoint_pu = study.grid.generators.setpoint_pu
    for trial in range(12):
        layer = replay(study, trial).layers[-1]
        expected = solved_voltages(grid_after(study.grid, layer), enforce_q_lims=True)
        np.testing.assert_allclose(voltages(layer), expected, atol=1e-6)
        at_limits += (layer.vm_pu[29:] < setpoint_pu - 1e-3).any()
    assert at_limits > 2


def test_a_solution_on_the_lower_side_of_the_nose_is_not_kept():
    """From the fifth layer's state, Newton's method finds one at 0.79 pu."""
    layers = (16, 45), (17, 43, 44), (2, 40, 42), (3, 1, 30, 31), (5, 26, 29), (28, 35)
    grid = load_case("case39")
    layer = run_script(grid, script(*layers)).layers[-1]
    upper = power_flow(edited(grid_after(grid, layer), "buses", vm_pu=1.0))
    np.testing.assert_allclose(layer.vm_pu, upper.vm_pu, atol=1e-6)


@pytest.mark.parametrize(("name", "most", "layers"), [("S1", 1, 7), ("S2", 3, 6)])
def test_layers_keep_to_their_limits(name, most, layers):
    study = run_study(load_case("case39"), StudySpec(500, rules=preset(name), suggestions=0))
    counts = Counter(
        (trial, layer, cause)
        for trial, chain in enumerate(failures_of(study))
        for layer, _, cause in chain
    )
    for cause, expected in zip(FAILURE_TYPES, (1, most, most), strict=True):
        assert max(count for key, count in counts.items() if key[2] is cause) == expected
    assert all((layer == 1) == (cause is Cause.INITIAL) for _, layer, cause in counts)
    outcomes = study.chains.outcomes
    assert set(outcomes.layer_count[outcomes.ending == Ending.LAYER_LIMIT.code]) == {layers}


def second_layer_shares(branch, cause, **changes):
    rules = ChainRules(max_layers=2, overloads_per_layer=46, hidden_per_layer=46, **changes)
    spec = StudySpec(4000, 0, Start.LISTED, tuple(script(branch)), rules, suggestions=0)
    chains = failures_of(run_study(load_case("case39"), spec))
    counts = Counter(it[1] for chain in chains for it in chain if it[2] is cause)
    return np.array([counts[branch] for branch in range(1, 47)]) / spec.trials


def test_overloads_fail_as_often_as_equation_3_says():
    load_ratio = run_script(load_case("case39"), script(35)).layers[0].load_ratio
    expected = np.select([load_ratio >= 1.2, load_ratio > 1], [0.4, 0.2])
    assert set(expected) == {0, 0.2, 0.4}
    # Four standard errors.
    np.testing.assert_allclose(second_layer_shares(35, Cause.OVERLOAD), expected, atol=0.03)


def test_hidden_failures_come_as_often_as_equation_6_says():
    """Branch 26 joins buses 16 and 17."""
    grid = load_case("case39")
    flow, lines = power_flow(grid), grid.branches
    before_mw = (flow.p_from_mw - flow.p_to_mw) / 2
    after_mw = np.nan_to_num(run_script(grid, script(26)).layers[0].flow_mw)
    shift = abs(after_mw / before_mw - 1) * np.where(abs(after_mw) > abs(before_mw), 2, 1)
    touching = [
        np.isin(lines.from_bus, buses) | np.isin(lines.to_bus, buses)
        for buses in ([16, 17], [15, 18, 19, 21, 24, 27])
    ]
    expected = np.minimum(shift / np.select(touching, [1, 2], np.inf), 0.9) * (lines.id != 26)
    assert ((expected > 0.1) & (expected < 0.8)).any()
    shares = second_layer_shares(
        26, Cause.HIDDEN, hidden_cap=0.9, overload_from=2, severe_overload_from=2
    )
    np.testing.assert_allclose(shares, expected, atol=0.03)


def test_chains_do_not_depend_on_bus_numbers_or_the_order_of_rows():
    grid, spec = load_case("case39"), StudySpec(300, 4, suggestions=0)
    other, _ = scrambled(grid, np.random.default_rng(0))
    first, second = run_study(grid, spec), run_study(other, spec)
    assert failures_of(first) == failures_of(second)
    losses_mw = first.chains.outcomes.loss_mw, second.chains.outcomes.loss_mw
    np.testing.assert_allclose(*losses_mw, atol=TOLERANCE_MW)


def test_a_transformers_star_point_is_no_collapse():
    grid = parse_grid("grid.raw", raw_file(transformer=[LOW_STAR]))
    assert power_flow(grid).vm_pu[4] < 0.85
    assert run_script(grid, script(3), ChainRules(lowest_voltage_pu=0.85)).loss_mw == 0
