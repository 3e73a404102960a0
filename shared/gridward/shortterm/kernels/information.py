"""Mutual information between binned variables."""

import math

import numpy as np

from gridward.arrays import Bytes, Floats, Ints
from gridward.compiled import entry

BINS = 10


@entry
def mutual_information(variables: Bytes, other: Bytes) -> Floats:
    """Equation 10, in nats: sum p(s, y) log(p(s, y) / p(s) p(y)), for each row of `variables`."""
    information = np.empty(len(variables))
    for row, variable in enumerate(variables):
        joint = np.zeros((BINS, BINS), np.int64)
        for sample in range(len(other)):
            joint[variable[sample], other[sample]] += 1
        apart = _entropy(joint.sum(axis=0)) + _entropy(joint.sum(axis=1))
        information[row] = apart - _entropy(joint.ravel())
    return information


@entry
def _entropy(counts: Ints) -> float:
    total, entropy = counts.sum(), 0.0
    for count in counts:
        if count:
            entropy -= count / total * math.log(count / total)
    return entropy
