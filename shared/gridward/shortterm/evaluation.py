"""Training and testing each method under each condition, as tasks."""

import json
import math
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from gridward.arrays import Floats
from gridward.estimates import Estimate
from gridward.parallel import RunTasks, on_threads
from gridward.pmu.placement import place_pmus
from gridward.shortterm.baselines import BASELINES
from gridward.shortterm.comparison import (
    ComparisonRow,
    ComparisonSpec,
    ComparisonTable,
    Condition,
    Method,
    Part,
)
from gridward.shortterm.config import DEFAULT_PRESET, PRESETS, HoldOut, RecoveryConfig
from gridward.shortterm.dataset import FaultDataset
from gridward.shortterm.mrmr import rank_features
from gridward.shortterm.scores import RecoveryScores, best_cut
from gridward.shortterm.splits import LEAST_OF_EACH_CLASS, Split
from gridward.shortterm.training import RecoveryTraining, voltage_sag

_SNRS_DB = (50.0, 40.0, 30.0, 20.0)
_IMBALANCE_EVENTS, _UNSTABLE_SHARES = 5000, (0.15, 0.09, 0.03, 0.01)
_USUAL_METHODS = {
    Part.METHODS: tuple(Method),
    Part.PMUS: (Method.GRIDWARD, Method.LIGHTGBM, Method.LOWEST_VOLTAGE),
    Part.NOISE: (Method.GRIDWARD, Method.PAPER, Method.LOWEST_VOLTAGE),
    Part.IMBALANCE: (Method.GRIDWARD, Method.LIGHTGBM, Method.GAN),
}
# The paper states no miss rate, so like the other methods it takes its best threshold.
_PRESETS = {
    Method.GRIDWARD: PRESETS[DEFAULT_PRESET],
    Method.PAPER: replace(PRESETS["paper"], miss_rate=0.5),
}


class Trial(NamedTuple):
    """One model."""

    condition: Condition
    method: Method
    config: RecoveryConfig


def compare_methods(
    dataset: FaultDataset, spec: ComparisonSpec | None = None, *, threads: int | None = None
) -> ComparisonTable:
    """Run a whole comparison in this process."""
    plan = ComparisonPlan(dataset, spec or ComparisonSpec())
    with on_threads(plan.runner_factory, threads) as run:
        return plan.carry_out(run)


class ComparisonPlan:
    """A spec, checked against its dataset."""

    def __init__(self, dataset: FaultDataset, spec: ComparisonSpec) -> None:
        self._dataset, self._spec = dataset, spec
        self._pmu_buses = dataset.spec.pmu_buses
        if Part.PMUS in spec.parts and not self._pmu_buses:
            self._pmu_buses = tuple(place_pmus(dataset.grid, spec.pmu_count).tolist())
        self.runner_factory = partial(TrialRunner, dataset)

    def carry_out(self, run: RunTasks) -> ComparisonTable:
        """Rows follow the order of the parts."""
        cells = [
            (condition, method)
            for condition in self._conditions()
            for method in dict.fromkeys(self._spec.methods or _USUAL_METHODS[condition.part])
        ]
        seeds = range(self._spec.seeds)
        trials = [Trial(*cell, self._config(*cell, seed)) for cell in cells for seed in seeds]
        results = iter([json.loads(it) for it in run(trials)])
        return ComparisonTable(tuple(_row(*cell, [next(results) for _ in seeds]) for cell in cells))

    def _conditions(self) -> Iterator[Condition]:
        for part in dict.fromkeys(self._spec.parts):
            if part is Part.NOISE:
                yield from (Condition(part, snr_db=it) for it in _SNRS_DB)
            elif part is Part.IMBALANCE:
                yield from self._imbalances()
            else:
                pmu_count = len(self._pmu_buses) if part is Part.PMUS else None
                yield from (Condition(part, it, pmu_count=pmu_count) for it in HoldOut)

    def _imbalances(self) -> Iterator[Condition]:
        """The paper's 5,000 events, or as many as the dataset has for every share."""
        unstable = Split.of(
            self._dataset, self._config(Condition(Part.IMBALANCE), Method.PAPER, 0)
        ).training.unstable
        total = min(_IMBALANCE_EVENTS, int((~unstable).sum()))
        for count in (round(share * total) for share in _UNSTABLE_SHARES):
            if LEAST_OF_EACH_CLASS <= count < unstable.sum():
                yield Condition(
                    Part.IMBALANCE, training_events=total, unstable_training_events=count
                )

    def _config(self, condition: Condition, method: Method, seed: int) -> RecoveryConfig:
        return replace(
            _PRESETS.get(method, _PRESETS[Method.PAPER]),
            checkpoints_s=(self._spec.deadline_s,),
            pmu_buses=self._pmu_buses if condition.pmu_count else (),
            snr_db=math.inf if condition.snr_db is None else condition.snr_db,
            hold_out=condition.hold_out,
            seed=seed,
        )


def _row(condition: Condition, method: Method, results: list[dict[str, float]]) -> ComparisonRow:
    def over_seeds(name: str) -> Estimate:
        values = np.array([it[name] for it in results])
        return Estimate.of_mean(len(values), values.sum(), values @ values, (0, 1))

    scores = {
        it: over_seeds(it) for it in ("g_mean", "unstable_recall", "stable_recall", "accuracy")
    }
    return ComparisonRow(
        condition, method, **scores, training_s=sum(it["seconds"] for it in results) / len(results)
    )


class TrialRunner:
    """Gives a trial's scores and its seconds of processor time, as JSON."""

    def __init__(self, dataset: FaultDataset) -> None:
        torch.set_num_threads(1)
        self._dataset = dataset

    def __call__(self, trial: Trial) -> bytes:
        condition, method, config = trial
        split = Split.of(self._dataset, config)
        if condition.training_events and condition.unstable_training_events:
            split = _thinned(
                split, condition.training_events, condition.unstable_training_events, config.seed
            )
        start_s = time.thread_time()
        scores = (
            self._cascade(config, split) if method in _PRESETS else _baseline(method, config, split)
        )
        return json.dumps(asdict(scores) | {"seconds": time.thread_time() - start_s}).encode()

    def _cascade(self, config: RecoveryConfig, split: Split) -> RecoveryScores:
        training = RecoveryTraining(self._dataset, config, split)
        fit = training.runner_factory()
        evaluation = training.carry_out(lambda tasks: (fit(it) for it in tasks)).evaluation
        assert evaluation
        return evaluation.deadlines[-1].model


def _thinned(split: Split, total: int, unstable: int, seed: int) -> Split:
    rng, labels = np.random.default_rng([seed, 2]), split.training.unstable
    wanted = ((labels, unstable), (~labels, total - unstable))
    rows = np.concatenate([rng.permutation(np.flatnonzero(it))[:count] for it, count in wanted])
    return replace(split.keeping(rows), fold=np.arange(len(rows)) % (split.fold.max() + 1))


def _baseline(method: Method, config: RecoveryConfig, split: Split) -> RecoveryScores:
    """Its threshold has the best G-mean on a fold that it did not learn from."""
    training, frames = split.training, config.checkpoint_frames[-1]
    held: Floats
    if method is Method.LOWEST_VOLTAGE:
        validates = np.ones(len(training), bool)
        held, tested = voltage_sag(training, frames), voltage_sag(split.test, frames)
    else:
        validates = split.fold == split.fold[training.unstable][0]
        learnt = training.take(~validates)
        columns = rank_features(learnt.values[:, -1], learnt.unstable, config.feature_counts[0])
        centre, spread = (it(learnt.values[..., columns], axis=(0, 1)) for it in (np.mean, np.std))
        first, second, third = (
            (values[..., columns] - centre) / spread
            for values in (learnt.values, training.values[validates], split.test.values)
        )
        levels = BASELINES[method](first, learnt.unstable, config.seed)
        held, tested = levels(second), levels(third)
    cut = best_cut(held, training.unstable[validates])[1]
    return RecoveryScores.of(split.test.unstable, tested >= cut)
