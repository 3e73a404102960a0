"""How well a detector separates secure from insecure windows: equations 11 to 16 of the paper."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gridward.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Scores:
    """On test windows. Precision, recall and F1 are weighted by class size."""

    f1: float
    precision: float
    recall: float
    miss_rate: float
    """The share of insecure windows called secure."""
    false_alarm_rate: float
    best_threshold_f1: float
    """The paper's figure: F1 at the threshold that suits these very windows best."""

    @classmethod
    def of(cls, alarm_level: Floats, threshold: float, insecure: Bools) -> Self:
        """Score the rule that a level above the threshold is insecure."""
        positives, negatives = int(insecure.sum()), int((~insecure).sum())
        thresholds = np.concatenate([[threshold, -np.inf], alarm_level])
        misses = np.searchsorted(np.sort(alarm_level[insecure]), thresholds, side="right")
        cleared = np.searchsorted(np.sort(alarm_level[~insecure]), thresholds, side="right")
        caught, false_alarms = positives - misses, negatives - cleared
        weighted = positives * _class_scores(caught, false_alarms, misses)
        weighted += negatives * _class_scores(cleared, misses, false_alarms)
        precision, recall, f1 = weighted / len(insecure)
        return cls(
            f1=float(f1[0]),
            precision=float(precision[0]),
            recall=float(recall[0]),
            miss_rate=float(misses[0] / positives),
            false_alarm_rate=float(false_alarms[0] / negatives),
            best_threshold_f1=float(f1.max()),
        )


@dataclass(frozen=True)
class Evaluation:
    """The detectors beside a trivial one, on growth directions that training never saw."""

    windows: int
    insecure_windows: int
    assessor: Scores
    """The default: for each window, the best detector that its data supports."""
    regressor: Scores
    detector: Scores
    """The autoencoder."""
    lowest_voltage: Scores
    """An alarm on the lowest PMU voltage, with its threshold set as the autoencoder's."""


def _class_scores(right: Ints, wrongly_in: Ints, wrongly_out: Ints) -> Floats:
    """One class's precision, recall and F1."""
    return np.array(
        [
            right / np.maximum(right + wrongly_in, 1),
            right / np.maximum(right + wrongly_out, 1),
            2 * right / np.maximum(2 * right + wrongly_in + wrongly_out, 1),
        ]
    )
