"""Growing a cascade. Every choice is made on out-of-fold scores."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import lightgbm
import numpy as np

from gridward.arrays import Bools, Floats, Ints, Singles
from gridward.shortterm.boosting import Cascade, Layer, with_opinions
from gridward.shortterm.config import Choice, RecoveryConfig
from gridward.shortterm.focal import FocalLoss
from gridward.shortterm.scores import best_cut

# One thread, so that a result does not depend on the machine. Jobs run several fits side by side.
SETTINGS: dict[str, Any] = {
    "verbose": -1,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
}
SETTINGS |= {"max_bin": 127, "feature_pre_filter": False, "learning_rate": 0.12, "lambda_l2": 1.0}
_LEARNERS: tuple[Mapping[str, Any], ...] = (
    {"num_leaves": 15, "feature_fraction": 0.3},
    {"num_leaves": 31, "feature_fraction": 0.4, "extra_trees": True, "min_data_in_leaf": 5},
    {"num_leaves": 8, "feature_fraction": 0.3, "learning_rate": 0.2},
    {"num_leaves": 31, "feature_fraction": 0.15, "bagging_fraction": 0.7, "bagging_freq": 1},
)


class Samples(NamedTuple):
    """Features are in the order of their mRMR rank."""

    features: Singles
    unstable: Bools
    fold: Ints


@dataclass(frozen=True)
class Fitter:
    """Fits with one configuration."""

    config: RecoveryConfig

    def search(self, samples: Samples) -> Choice:
        """The best feature count, then weight, then gamma, by the first learner's G-mean."""
        config = self.config
        options = {
            "feature_count": [min(it, samples.features.shape[1]) for it in config.feature_counts],
            "unstable_weight": config.unstable_weights,
            "gamma": config.gammas,
        }
        best = Choice(*(values[0] for values in options.values()))
        g_means: dict[Choice, float] = {}

        def g_mean(choice: Choice) -> float:
            if choice not in g_means:
                folds = self._folds(samples, samples.features[:, : choice.feature_count])
                scores = self._fit_learner(samples, folds, choice, _LEARNERS[0])[1]
                g_means[choice] = best_cut(scores, samples.unstable)[0]
            return g_means[choice]

        for name, values in options.items():
            if len(set(values)) > 1:
                best = max((replace(best, **{name: it}) for it in values), key=g_mean)
        return best

    def grow(self, samples: Samples, choice: Choice) -> tuple[Cascade, Floats]:
        """Add layers while the G-mean rises. Also returns the out-of-fold scores."""
        features = samples.features[:, : choice.feature_count]
        layers: list[Layer] = []
        scores, best = np.empty((len(features), 0)), -np.inf
        while len(layers) < self.config.max_layers and best < 1:
            folds = self._folds(samples, with_opinions(features, scores))
            fitted = [self._fit_learner(samples, folds, choice, it) for it in _LEARNERS]
            new_scores = np.column_stack([each for _, each in fitted])
            g_mean = best_cut(new_scores.mean(axis=1), samples.unstable)[0]
            if g_mean <= best:
                break
            layers.append(Layer(tuple(text for boosters, _ in fitted for text in boosters)))
            scores, best = new_scores, g_mean
        return Cascade(tuple(layers)), scores.mean(axis=1)

    def _folds(self, samples: Samples, inputs: Singles) -> list[tuple[Bools, Any, Singles]]:
        """For each: which samples it holds out, the rest binned for all learners, and those."""
        binned = lightgbm.Dataset(inputs, samples.unstable, params=SETTINGS).construct()
        held = [samples.fold == fold for fold in np.unique(samples.fold)]
        return [(it, binned.subset(np.flatnonzero(~it).tolist()), inputs[it]) for it in held]

    def _fit_learner(
        self,
        samples: Samples,
        folds: list[tuple[Bools, Any, Singles]],
        choice: Choice,
        learner: Mapping[str, Any],
    ) -> tuple[list[str], Floats]:
        loss, boosters = FocalLoss(choice.unstable_weight, choice.gamma), []
        scores, settings = np.empty(len(samples.fold)), {**SETTINGS, **learner}
        settings["seed"] = self.config.seed % 2**31
        for held_out, training, inputs in folds:
            booster = fit_booster(
                training, samples.unstable[~held_out], loss, settings, self.config.trees
            )
            scores[held_out] = np.asarray(booster.predict(inputs, num_threads=1))
            boosters.append(booster.model_to_string())
        return boosters, scores


def fit_booster(
    training: lightgbm.Dataset,
    unstable: Bools,
    loss: FocalLoss,
    settings: Mapping[str, Any],
    trees: int,
) -> lightgbm.Booster:
    """With our objective there is no initial offset, and `predict` gives the raw score."""
    objective = {"objective": lambda scores, _: loss.derivatives(scores, unstable)}
    return lightgbm.train({**settings, **objective}, training, trees)
