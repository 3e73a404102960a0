"""The paper's online update: train again with events that have happened, and compare."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gridward.parallel import RunTasks, on_threads
from gridward.shortterm.dataset import FaultDataset, LabelledEvents
from gridward.shortterm.decision import decide
from gridward.shortterm.event import LabelledEvent
from gridward.shortterm.feedback import as_feedback, joined
from gridward.shortterm.model import RecoveryModel
from gridward.shortterm.scores import Comparison, RecoveryScores
from gridward.shortterm.splits import Split
from gridward.shortterm.training import RecoveryTraining, as_read_by

_HELD_OUT_ONE_IN = 4


def update_recovery_model(
    parent: RecoveryModel, dataset: FaultDataset, events: Sequence[LabelledEvent]
) -> tuple[RecoveryModel, Comparison]:
    """In this process. `dataset` is the one that trained the parent."""
    update = Update(parent, dataset, as_feedback(parent, events))
    with on_threads(update.runner_factory) as run:
        return update.carry_out(run)


class Update:
    """An event's content says whether it is held out, so one that trained a parent never tests."""

    def __init__(
        self, parent: RecoveryModel, dataset: FaultDataset, feedback: LabelledEvents
    ) -> None:
        split = Split.of(dataset, parent.config, parent.channels)
        digest = np.array([zlib.crc32(event.tobytes()) for event in feedback.values])
        held_out = digest % _HELD_OUT_ONE_IN == 0
        fold = digest[~held_out] // _HELD_OUT_ONE_IN % parent.config.folds
        training = joined(split.training, feedback.take(~held_out))
        split = replace(split, training=training, fold=np.concatenate([split.fold, fold]))
        self._parent, self._feedback = parent, feedback
        self._held_out = joined(split.test, feedback.take(held_out))
        self._training = RecoveryTraining(dataset, parent.config, split)
        self.runner_factory = self._training.runner_factory

    def carry_out(self, run: RunTasks) -> tuple[RecoveryModel, Comparison]:
        """The new model, and how it compares."""
        model = self._training.carry_out(run)
        comparison = Comparison(len(self._held_out), self._score(self._parent), self._score(model))
        return replace(model, feedback=as_read_by(model, self._feedback)), comparison

    def _score(self, model: RecoveryModel) -> RecoveryScores:
        events = as_read_by(model, self._held_out)
        found = decide(model, events.values, len(model.checkpoints) - 1)
        return RecoveryScores.of(events.unstable, found.unstable, found.abstained)
