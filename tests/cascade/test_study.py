import re
from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from gridward import stored
from gridward.cascade import study as study_module
from gridward.cascade.codes import FAILURE_TYPES, Cause, Ending
from gridward.cascade.replay import replay, run_script
from gridward.cascade.results import Study
from gridward.cascade.spec import ChainRules, Outage, Start, StudySpec, Upgrade, preset
from gridward.cascade.study import run_study
from gridward.cascade.tasks import TrialRunner, TrialTask
from gridward.errors import InvalidInputError, NumericalError, TooLargeError
from gridward.grid import load_case
from gridward.powerflow import power_flow
from tests.support.cascades import SMALL_STUDY, failures_of, script, small_study
from tests.support.grids import edited, without_branches


def study_of(grid="case39", **settings):
    grid = load_case(grid) if isinstance(grid, str) else grid
    return run_study(grid, StudySpec(**{"suggestions": 0, **settings}))


@pytest.mark.parametrize(("threads", "trials_per_task"), [(1, 3000), (3, 1282), (2, 97)])
def test_a_study_is_the_same_for_any_threads_and_shards(threads, trials_per_task, monkeypatch):
    expected = stored.to_bytes(small_study())
    monkeypatch.setattr(study_module, "_BUS_TRIALS_PER_TASK", 39 * trials_per_task)
    assert stored.to_bytes(run_study(load_case("case39"), SMALL_STUDY, threads=threads)) == expected


def test_a_chain_depends_on_the_seed_and_its_trial_alone():
    chains = failures_of(small_study())
    assert failures_of(study_of(trials=50, seed=1)) == chains[:50]
    assert failures_of(study_of(trials=50, seed=2)) != chains[:50]


def test_random_starts_are_uniform():
    counts = Counter(chain[0][1] for chain in failures_of(small_study()))
    assert len(counts) == 46
    assert 35 < min(counts.values()) <= max(counts.values()) < 100  # 65, within four deviations


@pytest.mark.parametrize(
    ("start", "outages", "expected"),
    [
        (Start.ALL_SINGLE, (), list(combinations(range(1, 10), 1))),
        (Start.ALL_DOUBLE, (), list(combinations(range(1, 10), 2))),
        (Start.LISTED, tuple(script(4, (2, 9))), [(4,), (2, 9)]),
    ],
)
def test_starts_that_take_turns_run_whole_passes(start, outages, expected):
    study = study_of("case9", trials=len(expected) + 1, start=start, outages=outages)
    firsts = [tuple(it[1] for it in chain if it[0] == 1) for chain in failures_of(study)]
    assert Counter(firsts) == dict.fromkeys(expected, 2)


def test_risk_is_that_of_the_chains():
    study = small_study()
    risk, loss_mw, chains = study.summary.risk, study.chains.outcomes.loss_mw, failures_of(study)
    half_mw = 1.96 * loss_mw.std(ddof=1) / np.sqrt(3000)
    interval = loss_mw.mean() + np.array([0, -half_mw, half_mw])
    assert list(vars(risk.loss_mw).values()) == pytest.approx(interval, abs=0.02)
    assert sum(risk.loss_by_cause_mw.values()) == pytest.approx(loss_mw.mean())
    share = loss_mw / 6254.23
    counts = [(share == 0).sum(), (share >= 0.95).sum(), ((share > 0.1) & (share <= 0.3)).sum()]
    classes = risk.chains_by_class
    assert [classes["A"], classes["C"], risk.chains_by_band["up_to_30"]] == counts
    for point in risk.exceedance:
        assert point.probability.value == np.mean(loss_mw > point.loss_mw)
    worst = risk.initiators[0]
    first = np.array([chain[0][1] for chain in chains])
    means_mw = {branch: loss_mw[first == branch].mean() for branch in range(1, 47)}
    assert worst.branch == max(means_mw, key=means_mw.get)
    assert worst.mean_loss_mw.value == pytest.approx(means_mw[worst.branch])
    worst, starts = risk.propagators[0], study.chains.layer_starts
    after_mw = [
        study.chains.layers.load_loss_mw[starts[trial] + layer - 1 : starts[trial + 1]].sum()
        for trial, chain in enumerate(chains)
        for layer, *failure in chain
        if failure == [worst.branch, worst.cause]
    ]
    assert worst.chains == len(after_mw)
    assert worst.loss_after_mw.value == pytest.approx(np.sum(after_mw, dtype=float) / 3000)


def test_a_study_stops_at_the_first_check_that_is_precise_enough(monkeypatch):
    def precision(trials):
        loss_mw = small_study().chains.outcomes.loss_mw[:trials]
        return 1.96 * loss_mw.std(ddof=1) / np.sqrt(trials) / loss_mw.mean()

    assert precision(2000) < 0.06 < precision(1000)
    stopped = study_of(trials=50_000, seed=1, precision=0.06)
    assert failures_of(stopped) == failures_of(small_study())[:2000]
    monkeypatch.setattr(study_module, "_BUS_TRIALS_PER_TASK", 39 * 333)
    assert stored.to_bytes(run_study(stopped.grid, stopped.spec)) == stored.to_bytes(stopped)
    assert len(study_of(trials=1500, precision=0.001).chains) == 1500


def test_no_losses_so_far_is_not_precision():
    quiet = ChainRules(overloads_per_layer=0, hidden_per_layer=0)
    study = study_of(
        trials=2500, start=Start.LISTED, outages=(Outage((1,)),), rules=quiet, precision=0.5
    )
    assert len(study.chains) == 2500
    assert study.summary.risk.loss_mw.value == 0 < study.summary.risk.loss_mw.high


@pytest.mark.parametrize("name", ["S1", "S2"])
def test_a_what_if_equals_running_every_chain_again(name):
    upgrades = (Upgrade({3: 560.0}), Upgrade({}, (26,)), Upgrade({42: 900.0, 13: 500.0}, (7, 42)))
    study = study_of(trials=500, rules=preset(name), upgrades=upgrades)
    runner, loss_mw = TrialRunner(study.grid, study.spec), study.chains.outcomes.loss_mw
    assert len(study.summary.what_ifs) == 3
    for what_if in study.summary.what_ifs:
        again = runner.run(TrialTask(range(500), study.rating_mva, what_if.upgrade))
        saved_mw = np.mean(loss_mw - again.outcomes.loss_mw)
        assert what_if.reduction_mw.value == pytest.approx(saved_mw)
        assert saved_mw != 0


def test_the_suggested_rating_saves_what_a_grid_with_that_rating_does():
    study = small_study()
    best, lines = study.summary.what_ifs[0], study.grid.branches
    assert (best.upgrade, best.suggested) == (Upgrade({3: 750.0}), True)
    upgraded = edited(
        study.grid, "branches", rating_mva=np.where(lines.id == 3, 750, lines.rating_mva)
    )
    after_mw = study_of(upgraded, trials=3000, seed=1).summary.risk.loss_mw.value
    assert best.reduction_mw.value == pytest.approx(study.summary.risk.loss_mw.value - after_mw)
    assert best.reduction_mw.low > 0


def test_an_upgrade_that_no_chain_meets_saves_nothing():
    study = study_of(trials=20, upgrades=(Upgrade({5: 5000.0}),))
    assert study.summary.what_ifs[0].reduction_mw.value == 0


def test_a_stored_study_replays_its_chains():
    study = stored.from_bytes(Study, stored.to_bytes(small_study()))
    chains, loss_mw = failures_of(study), study.chains.outcomes.loss_mw
    for trial in (0, 1282, 2999, int(loss_mw.argmax())):
        record = replay(study, trial)
        failures = [
            (number, it.id, it.cause)
            for number, layer in enumerate(record.layers, 1)
            for it in layer.losses
            if it.cause in FAILURE_TYPES
        ]
        assert (failures, record.loss_mw) == (chains[trial], loss_mw[trial])
        assert record.ending.code == study.chains.outcomes.ending[trial]
        layers = [tuple(it[1] for it in failures if it[0] == n + 1) for n in range(failures[-1][0])]
        assert run_script(study.grid, script(*layers)).loss_mw == record.loss_mw


def test_a_replay_that_differs_from_its_study_is_refused():
    study = small_study()
    other_seed = replace(study, spec=replace(study.spec, seed=2))
    with pytest.raises(NumericalError, match="does not reproduce"):
        replay(other_seed, int(study.chains.outcomes.loss_mw.argmax()))
    with pytest.raises(InvalidInputError, match="between 0 and 2,999"):
        replay(study, 3000)


def test_a_script_opens_its_branches_and_no_others():
    record = run_script(load_case("case39"), script(35, 35))
    assert [[it.id for it in layer.losses] for layer in record.layers] == [[35], []]
    assert record.ending is Ending.OVERLOADED


@pytest.mark.parametrize("rating_mva", [np.nan, 9900.0])
def test_a_grid_without_ratings_is_refused_with_the_option_that_derives_them(rating_mva):
    with pytest.raises(InvalidInputError, match=r"case118 has no branch ratings.*--derive-ratings"):
        study_of(edited(load_case("case118"), "branches", rating_mva=rating_mva))


def test_derived_ratings_hold_every_single_outage_and_not_every_cascade():
    study = study_of("case118", trials=186, start=Start.ALL_SINGLE, derive_ratings=True)
    assumed = study.summary.assumptions
    assert (len(assumed.derived_ratings), assumed.unrated_branches) == (186, ())
    overloads = [it for chain in failures_of(study) for it in chain if it[2] is Cause.OVERLOAD]
    assert min(layer for layer, *_ in overloads) == 3


def test_base_overloads_and_unrated_branches_are_listed():
    grid = load_case("case1354pegase")
    assumed, flow = study_of(grid, trials=5).summary.assumptions, power_flow(grid)
    ends = (flow.p_from_mw, flow.q_from_mvar), (flow.p_to_mw, flow.q_to_mvar)
    load_ratio = np.maximum(*(np.hypot(*end) for end in ends)) / grid.branches.rating_mva
    expected = dict(zip(grid.branches.id[load_ratio > 1], load_ratio[load_ratio > 1], strict=True))
    assert {it.branch: it.load_ratio for it in assumed.base_overloads} == pytest.approx(expected)
    assert len(assumed.unrated_branches) == 559
    assert re.search(
        r"overloaded in the base case.*\n.*unrated.*551 more", "\n".join(assumed.sentences())
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"start": Start.LISTED, "outages": tuple(script(1, 99))}, "no branch 99"),
        ({"start": Start.LISTED, "outages": tuple(script(6))}, "6 is already out of service"),
        ({"start": Start.LISTED}, "give outages"),
        ({"upgrades": (Upgrade({99: 900.0}),)}, "no branch 99"),
        ({"upgrades": (Upgrade({}, (0,)),)}, "no branch 0"),
        ({"upgrades": (Upgrade({3: 400.0}),)}, "has 500 MVA, so 400 MVA is not an upgrade"),
        ({"upgrades": (Upgrade({3: np.nan}),)}, "not an upgrade"),
        ({"trials": 0}, "trials must be between"),
        ({"seed": -1}, "seed must be between"),
        ({"precision": 0.0}, "precision must be between"),
        ({"rules": ChainRules(lowest_voltage_pu=1.0)}, "in the base case"),
    ],
)
def test_a_bad_study_is_refused_with_its_cause(settings, cause):
    with pytest.raises(InvalidInputError, match=cause):
        study_of(without_branches(load_case("case39"), [6]), **settings)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden_cap", 1.5),
        ("hidden_cap", np.nan),
        ("max_layers", 0),
        ("severe_overload_from", 0.9),
        ("round_shares", ()),
        ("round_shares", (0.5, 0.0)),
    ],
)
def test_a_rule_out_of_range_is_named(name, value):
    with pytest.raises(InvalidInputError, match=f"{name} must be between"):
        ChainRules(**{name: value})


def test_a_study_too_large_to_keep_is_refused_before_it_runs():
    with pytest.raises(TooLargeError, match="the limits are"):
        study_of(trials=5_000_000, rules=preset("S2"))


def test_the_papers_case_has_its_loads_and_line_numbers():
    grid = load_case("case39paper")
    assert (len(grid.loads), len(grid.generators), len(grid.branches)) == (19, 10, 46)
    assert grid.loads.p_mw.sum() == pytest.approx(6150.1, abs=0.05)
    ends = dict(
        zip(
            grid.branches.id,
            zip(grid.branches.from_bus, grid.branches.to_bus, strict=True),
            strict=True,
        )
    )
    # From MATPOWER 3.2's case39.
    classic = {1: (1, 2), 6: (3, 18), 14: (8, 9), 26: (17, 27), 34: (28, 29), 35: (12, 11)}
    classic |= {37: (6, 31), 44: (2, 30), 45: (29, 38), 46: (19, 20)}
    assert {line: ends[line] for line in classic} == classic
    assert len(set(ends.values())) == 46
