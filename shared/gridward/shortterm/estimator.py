"""Every bus's voltage and load, from the channels that are measured.

The channels of a grid move together, so one linear map, learnt from simulation, both takes out
noise and fills in the buses that have no PMU.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from gridward.arrays import Floats, Ints, Singles

_UNEXPLAINED_SHARE = 0.005  # of a target's variance


@dataclass(frozen=True, eq=False)
class Estimator:
    """targets = measured @ weights + offset."""

    weights: Singles
    offset: Singles

    @classmethod
    def fit(cls, measured: Singles, targets: Singles, noise: Floats, own: Ints) -> Self:
        """W = (C_mm + diag(noise^2))^-1 C_mt, from clean samples and each channel's RMS noise.

        `own` is each target's own measurement, or -1. An outage that training never saw can mislead
        W, so a target leans on its own measurement as far as the noise allows.
        """
        centre, target_centre = (
            measured.mean(axis=0, dtype=float),
            targets.mean(axis=0, dtype=float),
        )
        whitened = (measured - centre) / noise
        covariance = whitened.T @ whitened / len(measured) + np.eye(len(noise))
        cross = whitened.T @ (targets - target_centre) / len(measured)
        weights = linalg.solve(covariance, cross, assume_a="pos") / noise[:, None]
        direct = np.flatnonzero(own >= 0)
        surprise = _UNEXPLAINED_SHARE * targets[:, direct].var(axis=0, dtype=float)
        trust = surprise / (surprise + noise[own[direct]] ** 2)
        weights[:, direct] *= 1 - trust
        weights[own[direct], direct] += trust
        offset = target_centre - centre @ weights
        return cls(weights.astype(np.float32), offset.astype(np.float32))

    def __call__(self, measured: Singles) -> Singles:
        return measured @ self.weights + self.offset
