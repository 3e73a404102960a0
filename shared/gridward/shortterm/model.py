"""A trained short-term model: a calibrated cascade and thresholds for each checkpoint."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit

from gridward.arrays import Floats, Ints, Singles
from gridward.grid.model import Grid
from gridward.shortterm.boosting import Cascade
from gridward.shortterm.config import Choice, RecoveryConfig
from gridward.shortterm.dataset import FaultDatasetSpec, LabelledEvents
from gridward.shortterm.familiar import Familiar
from gridward.shortterm.features import Summariser
from gridward.shortterm.scores import RecoveryEvaluation


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """Reads the frames up to one time after clearing."""

    frames: int
    summariser: Summariser | None
    """None if the features are the measurements themselves."""
    columns: Ints
    """The features that mRMR chose: among the summaries, or the model's channels."""
    choice: Choice
    cascade: Cascade
    slope: float
    intercept: float
    """Platt's calibration: the log-odds of instability are slope * score + intercept."""

    def features(self, values: Singles) -> Singles:
        """From events by frames by the model's channels."""
        values = values[:, : self.frames + 1]
        return (self.summariser(values).values if self.summariser else values[:, -1])[
            :, self.columns
        ]

    def calibrated(self, scores: Floats) -> Floats:
        """The probability of instability."""
        return np.asarray(expit(self.slope * scores + self.intercept), float)


@dataclass(frozen=True)
class Thresholds:
    """One checkpoint's, on the probability of instability."""

    sure_below: float
    sure_from: float
    """Between these two, a verdict waits if the deadline allows."""
    unstable_from: float
    """When it does not."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RecoveryModel:
    """Everything that a verdict needs."""

    FORMAT: ClassVar[str] = "short-term model"
    FORMAT_VERSION: ClassVar[int] = 1

    channels: tuple[str, ...]
    checkpoints: tuple[Checkpoint, ...]
    thresholds: tuple[Thresholds, ...]
    familiar: Familiar
    config: RecoveryConfig
    evaluation: RecoveryEvaluation | None = None
    feedback: LabelledEvents | None = None
    """All the events that updates have brought."""
    grid: Grid
    dataset_spec: FaultDatasetSpec
    dynamics_assumed: bool

    def warm_up(self) -> None:
        """Read the trees and load their kernel now, so that the first verdict does not wait."""
        for it in self.checkpoints:
            it.cascade.score(np.zeros((1, len(it.columns)), np.float32))
