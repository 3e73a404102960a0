"""CasLightGBM: layers of four learners, each reading the features and the last layer's opinions."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from gridward.arrays import Floats, Ints, Singles
from gridward.shortterm.kernels.trees import LEAF, NODE, raw_scores

if TYPE_CHECKING:
    import lightgbm

LEARNER_COUNT = 4


class _Trees(NamedTuple):
    nodes: NDArray[np.void]
    roots: Ints
    booster_starts: Ints


@dataclass(frozen=True, eq=False)
class Layer:
    """One booster for each learner and fold. A learner's score is the mean over its folds."""

    boosters: tuple[str, ...]
    """In LightGBM's text format, learner by learner."""

    def scores(self, inputs: Singles) -> Floats:
        """Rows by learners."""
        each = raw_scores(*self._trees, np.ascontiguousarray(inputs, np.float32))
        folds = len(self.boosters) // LEARNER_COUNT
        return np.asarray(each.reshape(len(inputs), LEARNER_COUNT, folds).sum(axis=2) / folds)

    @cached_property
    def _trees(self) -> _Trees:
        trees = [text.partition("end of trees")[0].split("\nTree=")[1:] for text in self.boosters]
        parts = [_nodes_of(tree) for booster in trees for tree in booster]
        roots = np.cumulative_sum(list(map(len, parts)), include_initial=True)[:-1]
        nodes = np.concatenate(parts).astype(NODE)
        for child in ("left", "right"):
            nodes[child] += np.repeat(roots, list(map(len, parts))).astype(np.int32)
        return _Trees(nodes, roots, np.cumulative_sum(list(map(len, trees)), include_initial=True))


@dataclass(frozen=True, eq=False)
class Cascade:
    """Predicts without LightGBM."""

    layers: tuple[Layer, ...]

    def score(self, features: Singles) -> Floats:
        """For each row, the last layer's mean score. Higher is less stable."""
        scores = np.empty((len(features), 0))
        for layer in self.layers:
            scores = layer.scores(with_opinions(features, scores))
        return np.asarray(scores.sum(axis=1) / LEARNER_COUNT)

    def contributions(self, features: Singles) -> Floats:
        """Each feature's Shapley value in the first layer's score, for one row."""
        each = [it.predict(features[None], pred_contrib=True, num_threads=1) for it in self._first]
        return np.asarray(np.array(each).mean(axis=0)[0, :-1], float)

    @cached_property
    def _first(self) -> list["lightgbm.Booster"]:
        import lightgbm

        return [lightgbm.Booster(model_str=text) for text in self.layers[0].boosters]


def with_opinions(features: Singles, scores: Floats) -> Singles:
    """A layer's inputs: the features, and the probabilities from the layer before."""
    return np.hstack([features, expit(scores)], dtype=np.float32)


def _nodes_of(tree: str) -> NDArray[np.void]:
    """Its splits, and then its leaves. LightGBM writes leaf n as the child ~n."""
    fields = {
        name: text.split() for name, _, text in (it.partition("=") for it in tree.splitlines())
    }
    splits = len(fields["split_feature"])
    nodes = np.zeros(splits + len(fields["leaf_value"]), NODE)
    nodes["value"] = np.array(fields["threshold"] + fields["leaf_value"], float)
    nodes["feature"][:splits], nodes["feature"][splits:] = (
        np.array(fields["split_feature"], int),
        LEAF,
    )
    for side in ("left", "right"):
        child = np.array(fields[f"{side}_child"], int)
        nodes[side][:splits] = np.where(child < 0, splits + ~child, child)
    return nodes
