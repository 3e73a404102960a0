"""Many boosters' trees in one call. LightGBM spends longer entering `predict` than in its trees."""

import numpy as np
from numpy.typing import NDArray

from gridward.arrays import Floats, Ints, Singles
from gridward.compiled import entry

LEAF = -1
NODE = np.dtype([("value", "f8"), ("feature", "i4"), ("left", "i4"), ("right", "i4")], align=True)
"""`value` is a split's threshold, or a leaf's score."""


@entry
def raw_scores(
    nodes: NDArray[np.void], roots: Ints, booster_starts: Ints, inputs: Singles
) -> Floats:
    """Rows by boosters: the sum of the leaves that each row reaches."""
    scores = np.zeros((len(inputs), len(booster_starts) - 1))
    for booster in range(scores.shape[1]):
        for row, features in enumerate(inputs):
            for tree in range(booster_starts[booster], booster_starts[booster + 1]):
                node = nodes[roots[tree]]
                while node.feature != LEAF:
                    node = nodes[node.left if features[node.feature] <= node.value else node.right]
                scores[row, booster] += node.value
    return scores
