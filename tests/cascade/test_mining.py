from collections import defaultdict
from functools import cache
from itertools import combinations

import numpy as np
import pytest

from gridward.cascade import mining
from gridward.cascade.codes import Cause, LossBand
from gridward.cascade.findings import Failure, PatternQuery
from gridward.cascade.mining import mine
from gridward.cascade.spec import ChainRules, StudySpec, preset
from gridward.cascade.study import run_study
from gridward.errors import InvalidInputError, TooLargeError
from gridward.grid import load_case
from tests.support.cascades import failures_of

BANDS = {LossBand.NONE: (-1, 0), LossBand.UP_TO_30: (0.1, 0.3)}


@cache
def tiny_study():
    """With several failures in a layer, which make no sequence among themselves."""
    rules = preset("S2", max_layers=4)
    return run_study(load_case("case39"), StudySpec(150, 7, rules=rules, suggestions=0))


def brute_force(study, query):
    """Equations 7 and 8, from every subsequence of every chain."""
    searched = [
        (chain, loss_mw)
        for chain, loss_mw in zip(failures_of(study), study.chains.outcomes.loss_mw, strict=True)
        if loss_mw > 0 or query.include_harmless or query.outcome
        if not query.given or any(query.given in (Failure(*it[1:]), Failure(it[1])) for it in chain)
    ]
    holders = defaultdict(list, {(): [(*each, 0) for each in searched]})
    for chain, loss_mw in searched:
        for length in range(1, query.max_length + 1):
            for picked in combinations(chain, length):
                if len({layer for layer, *_ in picked}) == length:
                    key = tuple(Failure(*it[1 : 2 + query.by_type]) for it in picked)
                    holders[key].append((chain, loss_mw, picked[-1][0]))
    found = {}
    for key, held in holders.items():
        beside_given = query.given and key and key[0].branch != query.given.branch
        if not key or not (len(key) > 1 or query.outcome or beside_given):
            continue
        if query.outcome:
            low, high = np.multiply(BANDS[query.outcome], study.summary.risk.load_mw)
            before = possible = held
            held = [it for it in held if low < it[1] <= high]
        else:
            before = holders[key[:-1]]
            possible = [
                chain
                for chain, _, last in before
                if not any(layer <= last and branch == key[-1].branch for layer, branch, _ in chain)
            ]
        shares = [len(held) / len(it) for it in (searched, before, possible)]
        if shares[0] >= query.min_support and shares[2] >= query.min_probability:
            found[key] = (len(held), *shares, np.mean([it[1] for it in held]))
    return len(searched), found


@pytest.mark.parametrize("by_type", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_length": 2, "min_support": 1e-6, "min_probability": 0},
        {"max_length": 4, "include_harmless": True},
        {"outcome": LossBand.UP_TO_30},
        {"outcome": LossBand.NONE, "min_probability": 0.02},
        {"given": Failure(7), "min_support": 0.05, "min_probability": 0.1},
        {"given": Failure(3, Cause.OVERLOAD), "outcome": LossBand.UP_TO_30},
    ],
)
def test_mining_agrees_with_brute_force(settings, by_type):
    query = PatternQuery(by_type=by_type, limit=100_000, **settings)
    (searched, expected), found = brute_force(tiny_study(), query), mine(tiny_study(), query)
    assert found.chains_searched == searched
    assert len(found.patterns) == len(expected) > 3
    for pattern in found.patterns:
        failures, *figures = vars(pattern).values()
        assert figures == pytest.approx(expected[failures])


def test_the_limit_keeps_the_most_probable():
    every, few = (mine(tiny_study(), PatternQuery(limit=limit)).patterns for limit in (1000, 5))
    assert few == every[:5]
    assert [it.probability for it in every] == sorted(
        (it.probability for it in every), reverse=True
    )


def test_a_study_without_losses_has_no_patterns():
    spec = StudySpec(3, rules=ChainRules(max_layers=1))
    found = mine(run_study(load_case("case30"), spec))
    assert (found.chains_searched, found.patterns) == (0, ())


def test_bad_queries_are_refused(monkeypatch):
    with pytest.raises(InvalidInputError, match="no branch 99"):
        mine(tiny_study(), PatternQuery(given=Failure(99)))
    with pytest.raises(InvalidInputError, match="initial, overload, hidden"):
        Failure(1, Cause.DFI)
    monkeypatch.setattr(mining, "MAX_FREQUENT_PATTERNS", 100)
    with pytest.raises(TooLargeError, match="raise min_support"):
        mine(tiny_study())
