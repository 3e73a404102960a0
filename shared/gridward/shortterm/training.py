"""From a dataset to a model. Training events fit it and set its thresholds; test events score."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
from sklearn.linear_model import LogisticRegression

from gridward import stored
from gridward.arrays import Bools, Floats
from gridward.errors import InvalidInputError
from gridward.parallel import RunTasks, on_threads
from gridward.shortterm import channels
from gridward.shortterm.config import FRAME_RATE_HZ, FeatureSet, RecoveryConfig
from gridward.shortterm.dataset import FaultDataset, LabelledEvents
from gridward.shortterm.decision import decide
from gridward.shortterm.familiar import Familiar
from gridward.shortterm.features import Summariser
from gridward.shortterm.fitting import Fitter, Samples
from gridward.shortterm.model import Checkpoint, RecoveryModel, Thresholds
from gridward.shortterm.mrmr import rank_features
from gridward.shortterm.scores import DeadlineScores, RecoveryEvaluation, RecoveryScores, best_cut
from gridward.shortterm.splits import Split
from gridward.thresholds import threshold_for

_EARLY_SHARE_OF_MISSES = 0.15
_EARLY_FALSE_ALARM_RATE = 0.003
_CALIBRATION_FREEDOM = 100.0  # a little shrinkage, for scores that separate the classes fully


@dataclass(frozen=True, eq=False)
class Fitted:
    """A checkpoint, and its out-of-fold probability for each training event."""

    FORMAT: ClassVar[str] = "fitted checkpoint"
    FORMAT_VERSION: ClassVar[int] = 1

    checkpoint: Checkpoint
    probability: Floats


def train_recovery_model(
    dataset: FaultDataset, config: RecoveryConfig | None = None, *, threads: int | None = None
) -> RecoveryModel:
    """Train, set the thresholds and test, in this process."""
    config = config or RecoveryConfig()
    training = RecoveryTraining(dataset, config, Split.of(dataset, config))
    with on_threads(training.runner_factory, threads) as run:
        return training.carry_out(run)


class CheckpointFitter:
    """Fits the checkpoint that has a given number of frames."""

    def __init__(self, simulated: LabelledEvents, config: RecoveryConfig, split: Split) -> None:
        self._simulated, self._config, self._split = simulated, config, split

    def __call__(self, frames: int) -> bytes:
        config, split, summariser = self._config, self._split, None
        values, unstable = split.training.values[:, : frames + 1], split.training.unstable
        if config.features is FeatureSet.SUMMARIES:
            clean = self._simulated.take(split.training_rows, frames=frames)
            summariser = Summariser.fit(clean, split.measured, split.noise)
        candidates = summariser(values).values if summariser else values[:, -1]
        ranked = rank_features(candidates, unstable, max(config.feature_counts))
        if not ranked.size:
            raise InvalidInputError("no measurement varies from event to event", "dataset")
        fitter, samples = Fitter(config), Samples(candidates[:, ranked], unstable, split.fold)
        choice = fitter.search(samples)
        cascade, scores = fitter.grow(samples, choice)
        platt = LogisticRegression(C=_CALIBRATION_FREEDOM).fit(scores[:, None], unstable)
        calibration = float(platt.coef_[0, 0]), float(platt.intercept_[0])
        columns = ranked[: choice.feature_count]
        checkpoint = Checkpoint(frames, summariser, columns, choice, cascade, *calibration)
        return stored.to_bytes(Fitted(checkpoint, checkpoint.calibrated(scores)))


class RecoveryTraining:
    """Each checkpoint is a task of its own."""

    def __init__(self, dataset: FaultDataset, config: RecoveryConfig, split: Split) -> None:
        self._dataset, self._config, self._split = dataset, config, split
        self.runner_factory = partial(CheckpointFitter, dataset.events, config, split)

    def carry_out(self, run: RunTasks) -> RecoveryModel:
        """The result does not depend on how `run` spreads its tasks."""
        fitted = [stored.from_bytes(Fitted, it) for it in run(self._config.checkpoint_frames)]
        checkpoints, training = tuple(it.checkpoint for it in fitted), self._split.training
        read = np.arange(len(training.channels))
        if self._config.features is FeatureSet.MEASUREMENTS:
            read = np.unique(np.concatenate([it.columns for it in checkpoints]))
            checkpoints = tuple(
                replace(it, columns=read.searchsorted(it.columns)) for it in checkpoints
            )
            training = training.take(np.arange(len(training)), read)
        model = RecoveryModel(
            channels=training.channels,
            checkpoints=checkpoints,
            thresholds=_thresholds(
                [it.probability for it in fitted], training.unstable, self._config
            ),
            familiar=Familiar.of(training),
            config=self._config,
            grid=self._dataset.grid,
            dataset_spec=self._dataset.spec,
            dynamics_assumed=self._dataset.dynamics_assumed,
        )
        return replace(model, evaluation=_evaluate(model, self._split))


def _thresholds(
    probabilities: list[Floats], unstable: Bools, config: RecoveryConfig
) -> tuple[Thresholds, ...]:
    """Each checkpoint's count the events that earlier ones have settled, rightly or wrongly."""
    found, settled = [], np.full(len(unstable), np.nan)
    for probability in probabilities:
        levels = np.where(np.isnan(settled), probability, settled)
        highest = -threshold_for(-levels[unstable], config.miss_rate)
        cut = float(np.clip(best_cut(levels, unstable, highest)[1], 0, 1))
        early_misses = _EARLY_SHARE_OF_MISSES * config.miss_rate
        below = min(-threshold_for(-probability[unstable], early_misses), cut)
        above = math.nextafter(threshold_for(probability[~unstable], _EARLY_FALSE_ALARM_RATE), 2)
        found.append(Thresholds(below, max(above, cut), cut))
        settled[np.isnan(settled) & (probability < below)] = -1.0
        settled[np.isnan(settled) & (probability >= max(above, cut))] = 2.0
    return tuple(found)


def as_read_by(model: RecoveryModel, events: LabelledEvents) -> LabelledEvents:
    """With only the model's channels, in its order."""
    column = {name: index for index, name in enumerate(events.channels)}
    return events.take(np.arange(len(events)), np.array([column[it] for it in model.channels]))


def voltage_sag(events: LabelledEvents, frame: int) -> Floats:
    """The baseline's alarm level: the lowest voltage over the three frames to then, negated."""
    recent = events.values[:, max(frame - 2, 1) : frame + 1]
    is_voltage = [channels.is_voltage(it) for it in events.channels]
    return np.asarray(-recent[..., is_voltage].mean(axis=1).min(axis=1, initial=2), float)


def _evaluate(model: RecoveryModel, split: Split) -> RecoveryEvaluation:
    test, deadlines = as_read_by(model, split.test), []
    times_s = np.array([it.frames for it in model.checkpoints]) / FRAME_RATE_HZ
    for number, checkpoint in enumerate(model.checkpoints):
        found = decide(model, test.values, number)
        cut = best_cut(voltage_sag(split.training, checkpoint.frames), split.training.unstable)[1]
        scores = DeadlineScores(
            deadline_s=float(times_s[number]),
            model=RecoveryScores.of(test.unstable, found.unstable, found.abstained),
            lowest_voltage=RecoveryScores.of(
                test.unstable, voltage_sag(split.test, checkpoint.frames) >= cut
            ),
            mean_wait_s=float(times_s[found.checkpoint].mean()),
        )
        deadlines.append(scores)
    brier = float(np.nanmean((found.probability - test.unstable) ** 2))
    return RecoveryEvaluation(len(test), int(test.unstable.sum()), tuple(deadlines), brier)
