from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from scipy.special import expit, log_expit
from sklearn.metrics import mutual_info_score

from gridward import stored
from gridward.errors import InvalidInputError
from gridward.shortterm.boosting import Layer
from gridward.shortterm.comparison import ComparisonSpec, Method, Part
from gridward.shortterm.config import Choice, HoldOut, RecoveryConfig, preset
from gridward.shortterm.estimator import Estimator
from gridward.shortterm.evaluation import compare_methods
from gridward.shortterm.fitting import SETTINGS, Fitter, Samples, fit_booster
from gridward.shortterm.focal import FocalLoss
from gridward.shortterm.kernels.information import mutual_information
from gridward.shortterm.mrmr import rank_features
from gridward.shortterm.scores import RecoveryScores, best_cut
from gridward.shortterm.splits import Split
from gridward.shortterm.training import train_recovery_model
from tests.support.small import SMALL_RECOVERY_CONFIG as CONFIG

RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(1500, 6)).astype(np.float32)
LABELS = FEATURES[:, 0] * FEATURES[:, 1] + 0.2 * RNG.normal(size=1500) > 0.5


@pytest.mark.parametrize("gamma", [0, 0.5, 2, 4])
def test_the_focal_derivatives_are_those_of_equation_9(gamma):
    scores, unstable, step = np.linspace(-6, 6, 50), np.arange(50) % 2 == 0, 1e-4

    def loss(at):
        signed = np.where(unstable, at, -at)
        weight = np.where(unstable, 0.75, 0.25) * 2 ** (1 + gamma)
        return -weight * expit(-signed) ** gamma * log_expit(signed)

    first, second = FocalLoss(0.75, gamma).derivatives(scores, unstable)
    np.testing.assert_allclose(
        first, (loss(scores + step) - loss(scores - step)) / (2 * step), atol=1e-6
    )
    exact = (loss(scores + step) - 2 * loss(scores) + loss(scores - step)) / step**2
    above_floor = exact > 0.11 * abs(first)
    np.testing.assert_allclose(second[above_floor], exact[above_floor], atol=1e-4)
    assert second.min() > 0
    assert above_floor.sum() > 20


def test_with_gamma_0_and_equal_weights_it_is_lightgbms_log_loss():
    ours = fit_booster(lightgbm.Dataset(FEATURES, LABELS), LABELS, FocalLoss(0.5, 0), SETTINGS, 10)
    built_in = SETTINGS | {"objective": "binary", "boost_from_average": False}
    theirs = lightgbm.train(built_in, lightgbm.Dataset(FEATURES, LABELS), 10)
    np.testing.assert_allclose(
        ours.predict(FEATURES), theirs.predict(FEATURES, raw_score=True), atol=1e-5
    )


def test_our_trees_give_lightgbms_scores_even_for_a_lone_leaf():
    boosters = [
        fit_booster(
            lightgbm.Dataset(FEATURES, LABELS), LABELS, FocalLoss(0.7, 2), SETTINGS | it, 30
        )
        for it in ({}, {"num_leaves": 2}, {"extra_trees": True}, {"min_gain_to_split": 1e9})
    ]
    inputs = np.vstack([FEATURES, np.zeros((1, 6), np.float32)])
    scores = Layer(tuple(it.model_to_string() for it in boosters)).scores(inputs)
    np.testing.assert_allclose(scores.T, [it.predict(inputs) for it in boosters], atol=1e-12)


def test_mutual_information_is_scikit_learns():
    binned = RNG.integers(10, size=(3, 400)).astype(np.uint8)
    other = (binned[0] // 3 + RNG.integers(2, size=400)).astype(np.uint8)
    np.testing.assert_allclose(
        mutual_information(binned, other), [mutual_info_score(it, other) for it in binned]
    )


def test_mrmr_passes_over_a_copy_and_a_constant():
    first, second, noise = FEATURES[:, :3].T
    candidates = np.column_stack([noise, first, 2 * first, second, 0 * first])
    ranked = rank_features(candidates, 1.5 * first + second > 1, 5).tolist()
    assert (ranked[:2], sorted(ranked)) == ([1, 3], [0, 1, 2, 3])


def test_layers_grow_only_while_the_out_of_fold_g_mean_does():
    samples, choice = Samples(FEATURES, LABELS, np.arange(1500) % 3), Choice(6, 0.75, 2)
    grown = [
        Fitter(RecoveryConfig(trees=4, max_layers=it)).grow(samples, choice) for it in (1, 2, 10)
    ]
    g_means = [best_cut(scores, LABELS)[0] for _, scores in grown]
    assert g_means[0] < g_means[1] <= g_means[2]
    assert 2 <= len(grown[2][0].layers) < 10
    assert np.corrcoef(grown[2][0].score(FEATURES), grown[2][1])[0, 1] > 0.9


def test_out_of_fold_scores_know_nothing_of_their_own_labels():
    shuffled = RNG.permutation(LABELS)
    scores = Fitter(RecoveryConfig(trees=30)).grow(
        Samples(FEATURES, shuffled, np.arange(1500) % 3), Choice(6, 0.5, 0)
    )[1]
    assert best_cut(scores, shuffled)[0] < 0.58


def test_the_search_finds_the_feature_count_that_the_labels_need():
    config = RecoveryConfig(feature_counts=(1, 2), unstable_weights=(0.6,), gammas=(1,), trees=30)
    assert Fitter(config).search(Samples(FEATURES, LABELS, np.arange(1500) % 3)) == Choice(
        2, 0.6, 1
    )


def test_the_estimator_removes_noise_and_fills_in_what_is_not_measured():
    every = FEATURES[:, :2] @ RNG.normal(size=(2, 41)).astype(np.float32)
    estimator = Estimator.fit(every[:, :40], every[:, [0, 40]], np.full(40, 0.5), np.array([0, -1]))
    noisy = every[:, :40] + 0.5 * RNG.normal(size=(1500, 40)).astype(np.float32)
    assert (estimator(noisy) - every[:, [0, 40]]).std(axis=0).max() < 0.25


def test_scores_count_an_abstention_as_an_error():
    unstable, alarms = np.array([1, 1, 0, 0, 0, 0], bool), np.array([1, 1, 1, 0, 0, 0], bool)
    found = RecoveryScores.of(unstable, alarms, np.array([1, 0, 0, 0, 0, 0], bool))
    assert found == pytest.approx(RecoveryScores(4 / 6, 0.75, 0.5, np.sqrt(0.375), 1 / 6))


def test_a_model_beats_the_lowest_voltage_and_its_thresholds_are_in_order(recovery_model):
    last = recovery_model.evaluation.deadlines[-1]
    assert last.model.g_mean > last.lowest_voltage.g_mean > 0.7
    assert 0.1 < last.mean_wait_s < 0.2
    assert recovery_model.evaluation.brier_score < 0.06
    assert all(
        it.sure_below <= it.unstable_from <= it.sure_from for it in recovery_model.thresholds
    )


def test_test_events_choose_nothing(fault_dataset):
    config = replace(CONFIG, snr_db=np.inf)
    values, rows = fault_dataset.events.values.copy(), Split.of(fault_dataset, config).test_rows
    values[rows] = values[np.roll(rows, 7)]
    altered = replace(fault_dataset, events=replace(fault_dataset.events, values=values))
    first, second = (train_recovery_model(it, config) for it in (fault_dataset, altered))
    assert first.thresholds == pytest.approx(second.thresholds)
    assert (
        first.checkpoints[0].cascade.layers[0].boosters
        == second.checkpoints[0].cascade.layers[0].boosters
    )
    assert second.evaluation.deadlines[-1].model.g_mean < 0.8


def test_a_lower_miss_rate_lowers_the_threshold(fault_dataset):
    strict, lax = (
        train_recovery_model(fault_dataset, replace(CONFIG, miss_rate=it)) for it in (0.001, 0.3)
    )
    assert strict.thresholds[0].unstable_from < lax.thresholds[0].unstable_from


def test_threads_do_not_change_a_model(fault_dataset, recovery_model):
    assert stored.to_bytes(
        train_recovery_model(fault_dataset, CONFIG, threads=1)
    ) == stored.to_bytes(recovery_model)


def test_held_out_locations_are_never_in_training_nor_across_folds(fault_dataset):
    split = Split.of(fault_dataset, replace(CONFIG, hold_out=HoldOut.LOCATIONS))
    places = [(it.recovery.fault.bus, it.recovery.fault.branch) for it in fault_dataset.scenarios]
    parts = [split.test_rows, *(split.training_rows[split.fold == it] for it in range(2))]
    sets = [{places[row] for row in rows} for rows in parts]
    assert sum(map(len, sets)) == len(set(places))


def test_noise_has_the_stated_snr_on_every_channel(fault_dataset):
    clean, noisy = (
        Split.of(fault_dataset, replace(CONFIG, snr_db=it)).training.values for it in (np.inf, 20)
    )
    ratio = (noisy - clean).std(axis=(0, 1)) / np.sqrt((clean**2).mean(axis=(0, 1)))
    np.testing.assert_allclose(ratio, 0.1, rtol=0.15)


def test_a_model_reads_only_the_pmus_that_it_is_given(fault_dataset):
    model = train_recovery_model(fault_dataset, replace(CONFIG, pmu_buses=(2, 9)))
    assert {it.split(".")[1] for it in model.channels if it.startswith("bus")} == {"2", "9"}
    paper = replace(preset("paper"), feature_counts=(12,), trees=10)
    assert len(train_recovery_model(fault_dataset, paper).channels) == 12


def test_a_dataset_that_cannot_train_is_refused(fault_dataset):
    stable = replace(
        fault_dataset, events=fault_dataset.events.take(~fault_dataset.events.unstable)
    )
    with pytest.raises(InvalidInputError, match="and 0 unstable events"):
        train_recovery_model(stable, CONFIG)
    with pytest.raises(InvalidInputError, match="before the last checkpoint"):
        train_recovery_model(fault_dataset, replace(CONFIG, checkpoints_s=(0.5,)))


def test_every_method_learns_something(fault_dataset):
    rows = compare_methods(fault_dataset, ComparisonSpec((Part.METHODS,), seeds=1)).rows
    at_random = {
        it.method: it.g_mean.value for it in rows if it.condition.hold_out is HoldOut.RANDOM
    }
    assert set(at_random) == set(Method)
    assert min(at_random.values()) > 0.7


def test_the_sweeps_have_their_conditions_and_intervals(fault_dataset):
    spec = ComparisonSpec(
        (Part.PMUS, Part.NOISE, Part.IMBALANCE), (Method.LOWEST_VOLTAGE,), pmu_count=5
    )
    rows = {it.condition.name: it.g_mean for it in compare_methods(fault_dataset, spec).rows}
    assert rows["random split, 50 dB"].value > rows["random split, 20 dB"].value
    assert "unseen locations, 5 PMUs" in rows
    assert any("unstable in" in name for name in rows)
    assert all(it.low < it.value < it.high for it in rows.values())
