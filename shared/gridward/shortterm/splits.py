"""A dataset as a model meets it: split, limited to the measured channels, and noisy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gridward.arrays import Bools, Floats, Ints
from gridward.errors import InvalidInputError, some_of
from gridward.shortterm import channels
from gridward.shortterm.config import HoldOut, RecoveryConfig
from gridward.shortterm.dataset import FaultDataset, LabelledEvents

LEAST_OF_EACH_CLASS = 10
_TEST_ONE_IN = 5
_CLEANEST_DB = 70.0  # an estimator that trusted its inputs further would amplify their rounding
_LEAST_RMS = 1e-3


@dataclass(frozen=True, eq=False)
class Split:
    """One event in five tests. The rest train, and each is in a fold."""

    training: LabelledEvents
    fold: Ints
    test: LabelledEvents
    training_rows: Ints
    test_rows: Ints
    """In the dataset."""
    measured: Ints
    """Columns of the dataset."""
    noise: Floats
    """The RMS that an estimator should expect on each measured channel."""

    @classmethod
    def of(cls, dataset: FaultDataset, config: RecoveryConfig, only: Sequence[str] = ()) -> Self:
        """Raises `InvalidInputError` if the dataset cannot train that configuration."""
        events, rng = dataset.events, np.random.default_rng(config.seed)
        require_both_classes(len(events), int(events.unstable.sum()))
        measured = _measured(dataset, config)
        if only:
            measured = measured[np.isin(np.array(events.channels)[measured], only)]
        seen = events.take(np.arange(len(events)), measured, config.checkpoint_frames[-1])
        # Equation 20, channel by channel: the SNR is its RMS over that of its noise.
        rms = np.sqrt(
            np.einsum("efc,efc->c", seen.values, seen.values, dtype=float)
            / seen.values[..., 0].size
        )
        if config.snr_db < np.inf:
            level = (rms * 10 ** (-config.snr_db / 20)).astype(np.float32)
            for event in seen.values:
                event += level * rng.standard_normal(event.shape, np.float32)
        turn = _turns(dataset, config.hold_out, np.random.default_rng([config.seed, 1]))
        tests = turn % _TEST_ONE_IN == 0
        fold = (turn - turn // _TEST_ONE_IN) % config.folds
        _check_parts(
            events.unstable, [tests, *(~tests & (fold != it) for it in range(config.folds))]
        )
        return cls(
            training=seen.take(~tests),
            fold=fold[~tests],
            test=seen.take(tests),
            training_rows=np.flatnonzero(~tests),
            test_rows=np.flatnonzero(tests),
            measured=measured,
            noise=np.maximum(rms, _LEAST_RMS) * 10 ** (-min(config.snr_db, _CLEANEST_DB) / 20),
        )

    def keeping(self, rows: Ints) -> Self:
        """With only some of the training events."""
        kept = self.training.take(rows)
        return replace(
            self, training=kept, fold=self.fold[rows], training_rows=self.training_rows[rows]
        )


def require_both_classes(events: int, unstable: int) -> None:
    """Refuse a dataset that has next to nothing of one class."""
    if min(unstable, events - unstable) < LEAST_OF_EACH_CLASS:
        raise InvalidInputError(
            f"the dataset has {events - unstable:,} stable and {unstable:,} unstable events, and "
            f"training needs {LEAST_OF_EACH_CLASS} of each: widen its load levels or durations",
            "dataset",
        )


def _measured(dataset: FaultDataset, config: RecoveryConfig) -> Ints:
    spec = dataset.spec
    if config.checkpoint_frames[-1] > spec.frames:
        raise InvalidInputError(
            f"the dataset ends {spec.horizon_s:g} s after clearing, before the last checkpoint",
            "checkpoints_s",
        )
    if spec.pmu_buses and (absent := sorted(set(config.pmu_buses) - set(spec.pmu_buses))):
        raise InvalidInputError(f"the dataset has no PMU at bus {some_of(absent)}", "pmu_buses")
    pmu_buses = config.pmu_buses or spec.pmu_buses
    return channels.measured_by(dataset.grid, dataset.events.channels, pmu_buses)


def _turns(dataset: FaultDataset, hold_out: HoldOut, rng: np.random.Generator) -> Ints:
    """Numbers the groups at random, those with unstable events first, to deal out both classes."""
    unstable = dataset.events.unstable
    group = np.arange(len(unstable))
    if hold_out is HoldOut.LOCATIONS:
        places = [f"{it.recovery.fault.bus} {it.recovery.fault.branch}" for it in dataset.scenarios]
        group = np.unique(places, return_inverse=True)[1]
    has_unstable = np.bincount(group, unstable) > 0
    return np.argsort(np.lexsort((rng.random(len(has_unstable)), ~has_unstable)))[group]


def _check_parts(unstable: Bools, parts: list[Bools]) -> None:
    if not all(0 < unstable[part].sum() < part.sum() for part in parts):
        raise InvalidInputError(
            "too few locations have both outcomes to hold some out; use hold_out=random", "hold_out"
        )
