"""Two signs of a nearing limit that do not depend on the way there, to weigh a residual by.

A residual is high for any unfamiliar window, secure or not. Near a limit, some voltage sags towards
the lowest that it has been, and moves further for each small change of load.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gridward.arrays import Floats, Singles
from gridward.longterm.config import TrainingConfig
from gridward.longterm.features import recent

_USUAL_RANGE_PU = 0.03  # added to each PMU's, so that one that hardly moves cannot dominate
_FULL_TRUST_CORRELATION = 0.5


@dataclass(frozen=True, eq=False)
class Strain:
    """Fitted on secure windows alone."""

    usual_pu: Singles
    range_pu: Singles
    centre: Floats
    gain: Floats
    """Of the sag and of the jitter."""

    @classmethod
    def fit(cls, vm_pu: Singles, residual: Floats, config: TrainingConfig) -> Self:
        """Jitter counts only as far as it follows the sag, which it does not if it is noise."""
        lowest, usual = np.quantile(recent(vm_pu), [0.01, 0.9], axis=0).astype(np.float32)
        unscaled = cls(usual, usual - lowest + _USUAL_RANGE_PU, np.zeros(2), np.ones(2))
        signs = unscaled._signs(vm_pu)
        centre, spread = signs.mean(axis=0), np.maximum(signs.std(axis=0), 1e-9)
        correlation = ((signs - centre) / spread).prod(axis=1).mean()
        trust = np.clip(correlation / _FULL_TRUST_CORRELATION, 0, 1) ** 2
        weights = np.array([config.sag_weight, config.jitter_weight * trust])
        return cls(usual, unscaled.range_pu, centre, weights * np.log(residual).std() / spread)

    def __call__(self, vm_pu: Singles) -> Floats:
        """The factor for each window. A quiet one is no safer than a usual one."""
        sag, jitter = ((self._signs(vm_pu) - self.centre) * self.gain).T
        return np.asarray(np.exp(np.minimum(sag + np.maximum(jitter, 0), 50)), float)

    def _signs(self, vm_pu: Singles) -> Floats:
        sag = ((self.usual_pu - recent(vm_pu)) / self.range_pu).max(axis=1)
        steps = np.diff(vm_pu, axis=1)
        jitter = (steps - steps.mean(axis=1, keepdims=True)).std(axis=1).max(axis=1)
        return np.column_stack([sag, np.log(jitter + 1e-7)]).astype(float)
