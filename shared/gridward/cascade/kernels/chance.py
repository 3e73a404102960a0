"""Random numbers that depend only on what they are for.

A chain is therefore the same in any process, and a what-if meets the same luck as its baseline.
"""

import numpy as np

from gridward.arrays import Floats, Ints
from gridward.compiled import entry, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER, _SECOND_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_NOTHING = np.uint64(0)


@kernel
def extend(key: np.uint64, number: int) -> np.uint64:
    """Mix a number into a key, with SplitMix64's output function."""
    bits = key + (np.uint64(number) + np.uint64(1)) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MULTIPLIER
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MULTIPLIER
    return bits ^ (bits >> np.uint64(31))


@kernel
def trial_key(seed: int, trial: int) -> np.uint64:
    """The root of one chain's numbers."""
    return extend(extend(_NOTHING, seed), trial)


@kernel
def uniform(key: np.uint64) -> float:
    """In [0, 1)."""
    return float(key >> np.uint64(11)) * 2.0**-53


@entry
def opening_draws(seed: int, trials: Ints) -> Floats:
    """For each trial, the number that picks its initial outage."""
    return np.array([uniform(trial_key(seed, trial)) for trial in trials])
