"""Thresholds from validation data."""

import math

import numpy as np

from gridward.arrays import Floats


def threshold_for(levels: Floats, rate: float) -> float:
    """The level that a new sample like these exceeds with at most that probability.

    With too few samples for the rate, it is the highest of them.
    """
    rank = math.ceil((len(levels) + 1) * (1 - rate))
    return float(np.sort(levels)[min(rank, len(levels)) - 1])
