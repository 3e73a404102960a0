from collections import Counter
from functools import cache

import numpy as np
import pytest

from gridward.cascade.findings import Source
from gridward.cascade.prediction import predict, predict_from
from gridward.cascade.replay import run_script
from gridward.cascade.spec import Start, StudySpec
from gridward.cascade.study import run_study
from gridward.errors import InvalidInputError, TooLargeError
from gridward.grid import load_case
from tests.support.cascades import failures_of, script


@cache
def study_from_35():
    spec = StudySpec(1000, 3, Start.LISTED, tuple(script(35)), suggestions=0)
    return run_study(load_case("case39"), spec)


def test_a_study_answers_from_the_chains_that_began_so():
    study = study_from_35()
    chains = dict(enumerate(failures_of(study)))
    seconds = {trial: {it[1] for it in chain if it[0] == 2} for trial, chain in chains.items()}
    [(second, count)] = Counter(map(frozenset, seconds.values())).most_common(1)
    matching = [trial for trial in chains if seconds[trial] == second]
    found = predict_from(study, script(35, tuple(second)))
    assert (found.source, found.trials) == (Source.STUDY, count)
    assert found.final_loss_mw.value == pytest.approx(
        study.chains.outcomes.loss_mw[matching].mean()
    )
    later = [it for trial in matching for it in chains[trial] if it[0] > 2]
    assert {it.branch for it in found.next_failures} == {it[1] for it in later}
    for failure in found.next_failures:
        layers = [layer for layer, branch, _ in later if branch == failure.branch]
        assert failure.next_probability.value == layers.count(3) / count
        assert failure.eventual_probability.value == len(layers) / count
    assert (np.diff([it.next_probability.value for it in found.next_failures]) <= 0).all()


def test_the_same_branches_in_other_layers_are_another_question():
    study = study_from_35()
    assert predict_from(study, script(35, (36, 38))).source is Source.STUDY
    for so_far in (script((36, 38), 35), script((35, 36, 38)), script(35, (36, 38), 35)):
        assert predict_from(study, so_far, trials=10).source is Source.FRESH


def test_fresh_trials_on_the_same_seed_give_the_studys_answer():
    study = study_from_35()
    stored, fresh = (predict_from(study, script(35), fresh=it) for it in (False, True))
    assert (stored.source, fresh.source) == (Source.STUDY, Source.FRESH)
    assert (stored.next_failures, stored.final_loss_mw) == (
        fresh.next_failures,
        fresh.final_loss_mw,
    )
    assert predict(study.grid, script(35), seed=3) == fresh


def test_outages_that_the_study_seldom_met_get_fresh_trials_even_past_its_last_layer():
    so_far = script(1, 16, 5, 31, 7, 8, 9, 40)
    found = predict_from(study_from_35(), so_far, trials=200)
    assert (found.source, found.trials) == (Source.FRESH, 200)
    assert found.loss_so_far_mw == pytest.approx(run_script(load_case("case39"), so_far).loss_mw)
    assert found.final_loss_mw.low > found.loss_so_far_mw > 0
    assert not {it.branch for it in found.next_failures} & {it.branches[0] for it in so_far}


def test_after_a_blackout_nothing_follows():
    found = predict(load_case("case9"), script((1, 4, 7), 2), trials=10)
    assert (found.blackout_probability.value, found.next_failures) == (1, ())
    assert found.loss_so_far_mw == found.final_loss_mw.value == pytest.approx(315)


def test_bad_questions_are_refused():
    grid = load_case("case118")
    with pytest.raises(InvalidInputError, match="--derive-ratings"):
        predict(grid, script(8))
    assert predict(grid, script(8), trials=20, derive_ratings=True).next_failures
    with pytest.raises(TooLargeError, match="run a study for more"):
        predict(grid, script(8), trials=10**6)
    with pytest.raises(InvalidInputError, match="no branch 99"):
        predict_from(study_from_35(), script(35, 99))
    with pytest.raises(InvalidInputError, match="number of outages"):
        predict_from(study_from_35(), [])
