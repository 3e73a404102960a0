"""How well verdicts match labels: equations 3 and 16 to 18 of the paper."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from gridward.arrays import Bools, Floats


@dataclass(frozen=True)
class RecoveryScores:
    """An abstention counts as an error."""

    accuracy: float
    stable_recall: float
    """The paper's TPR."""
    unstable_recall: float
    """The paper's TNR."""
    g_mean: float
    abstained: float

    @classmethod
    def of(cls, unstable: Bools, alarms: Bools, abstained: Bools | None = None) -> Self:
        """From the labels, and from which events were called unstable."""
        abstained = np.zeros_like(alarms) if abstained is None else abstained
        right = (alarms == unstable) & ~abstained
        stable_recall, unstable_recall = (
            float(right[~unstable].mean()),
            float(right[unstable].mean()),
        )
        g_mean = math.sqrt(stable_recall * unstable_recall)
        return cls(
            float(right.mean()), stable_recall, unstable_recall, g_mean, float(abstained.mean())
        )


def best_cut(levels: Floats, unstable: Bools, at_most: float = math.inf) -> tuple[float, float]:
    """The best G-mean of calling every level at or above some cut unstable, and that cut."""
    cuts = np.unique(np.minimum(levels, at_most))
    cleared, missed = (
        np.searchsorted(np.sort(levels[it]), cuts) / it.sum() for it in (~unstable, unstable)
    )
    g_means = np.sqrt(cleared * (1 - missed))
    return float(g_means.max()), float(cuts[g_means.argmax()])


@dataclass(frozen=True)
class DeadlineScores:
    """A model that must answer by some time after clearing, beside a trivial one."""

    deadline_s: float
    model: RecoveryScores
    lowest_voltage: RecoveryScores
    """An alarm on the lowest measured voltage, with the best threshold on the training events."""
    mean_wait_s: float


@dataclass(frozen=True)
class RecoveryEvaluation:
    """On events that training never saw."""

    events: int
    unstable_events: int
    deadlines: tuple[DeadlineScores, ...]
    """One for each checkpoint."""
    brier_score: float
    """The mean square error of the probabilities at the last checkpoint."""


@dataclass(frozen=True)
class Comparison:
    """An updated model against its parent, on the test events and a quarter of those fed back."""

    events: int
    parent: RecoveryScores
    updated: RecoveryScores

    @property
    def is_no_worse(self) -> bool:
        """In G-mean, and in the unstable events that it catches."""
        old, new = self.parent, self.updated
        return new.g_mean >= old.g_mean and new.unstable_recall >= old.unstable_recall
