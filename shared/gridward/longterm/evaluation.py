"""Simulating, training and testing each detector under each condition, as tasks."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from gridward import stored
from gridward.errors import InvalidInputError
from gridward.grid.model import Grid
from gridward.longterm import building
from gridward.longterm.assessment import Assessor
from gridward.longterm.comparison import (
    DetectorComparisonSpec,
    DetectorCondition,
    DetectorMethod,
    DetectorPart,
    DetectorRow,
    DetectorTable,
    Hardship,
    Protocol,
)
from gridward.longterm.config import PRESETS, Architecture, TrainingConfig
from gridward.longterm.criteria import MarginCriteria
from gridward.longterm.dataset import Dataset, DatasetSpec, LabelledWindows, Split
from gridward.longterm.live_margin import Base
from gridward.longterm.model import Model
from gridward.longterm.regressor import less_one_pmu
from gridward.longterm.scores import Scores
from gridward.longterm.simulation import simulate_dataset
from gridward.longterm.supervised import supervised_scores
from gridward.longterm.training import Trainer
from gridward.longterm.verdicts import DetectorKind
from gridward.parallel import RunTasks, on_threads

_Method, _Part = DetectorMethod, DetectorPart
_ARCHITECTURES = {
    _Method.PROPOSED: Architecture.LSTM,
    _Method.LSTM_AE: Architecture.LSTM,
    _Method.CNN_AE_MS: Architecture.CNN,
    _Method.SAE_MS: Architecture.SPARSE,
    _Method.VAE_MS: Architecture.VARIATIONAL,
}
_SUPERVISED = (_Method.OS_SVM, _Method.CSDT, _Method.CSRF)
_WITH_MODEL = (_Method.ASSESSOR, _Method.REGRESSOR)
_METHODS = {
    _Part.METHODS: (_Method.SECURE_ONLY, *_ARCHITECTURES, _Method.LOWEST_VOLTAGE),
    _Part.ROBUSTNESS: (*_WITH_MODEL, _Method.LOWEST_VOLTAGE),
    _Part.SUPERVISED: _SUPERVISED,
    _Part.NOISE: (_Method.SECURE_ONLY, _Method.PROPOSED, _Method.LOWEST_VOLTAGE),
    _Part.CRITERION: (_Method.PROPOSED, _Method.LSTM_AE),
}
_NOISES_PERCENT = (0.0, 0.2, 0.5, 1.0, 2.0, 5.0)
_POOLED_DIRECTIONS, _LARGE_BUSES, _IMPEDANCE_ERROR = 30, 1000, 0.02
_SWEEP_QUANTILES = (0.5, 0.6, 0.65, 0.7, 0.73, 0.76, 0.8, 0.85, 0.9)


class Trial(NamedTuple):
    """Rows that share one dataset."""

    grid: int
    protocol: Protocol
    cells: Sequence[tuple[DetectorCondition, DetectorMethod]]


def compare_detectors(
    grids: Sequence[Grid], spec: DetectorComparisonSpec | None = None, *, threads: int | None = None
) -> DetectorTable:
    """Run a whole comparison in this process."""
    plan = DetectorPlan(grids, spec or DetectorComparisonSpec())
    with on_threads(plan.runner_factory, threads) as run:
        return plan.carry_out(run)


class DetectorPlan:
    """One task for each grid and protocol."""

    def __init__(self, grids: Sequence[Grid], spec: DetectorComparisonSpec) -> None:
        self._spec, self._names = spec, [it.name for it in grids]
        if not grids or len(set(self._names)) < len(grids):
            raise InvalidInputError("give one or more grids, each with its own name", "grids")
        self._largest_first = sorted(range(len(grids)), key=lambda it: -len(grids[it].buses))
        self.runner_factory = functools.partial(TrialRunner, grids, spec)

    def carry_out(self, run: RunTasks) -> DetectorTable:
        """Rows follow the order of the parts."""
        cells = [
            (condition, method)
            for condition in self._conditions()
            for method in _METHODS[condition.part]
            if method in (self._spec.methods or _Method)
            and (method is _Method.ASSESSOR or not condition.hardship)
        ]
        trials = [
            Trial(
                grid,
                protocol,
                [
                    it
                    for it in cells
                    if (it[0].grid, it[0].protocol) == (self._names[grid], protocol)
                ],
            )
            for grid in self._largest_first
            for protocol in Protocol
        ]
        results = run([it for it in trials if it.cells])
        rows = [row for result in results for row in stored.from_bytes(DetectorTable, result).rows]
        return DetectorTable(
            tuple(sorted(rows, key=lambda it: cells.index((it.condition, it.method))))
        )

    def _conditions(self) -> Iterator[DetectorCondition]:
        main = ["case57" if "case57" in self._names else self._names[0]]
        for part in dict.fromkeys(self._spec.parts):
            for name in self._names if part in (_Part.METHODS, _Part.ROBUSTNESS) else main:
                condition = DetectorCondition(part, name)
                if part is _Part.ROBUSTNESS:
                    yield from (replace(condition, noise_percent=it) for it in (0.0, 1.0, 5.0))
                    yield from (
                        replace(condition, noise_percent=1.0, hardship=it) for it in Hardship
                    )
                else:
                    noises = _NOISES_PERCENT if part is _Part.NOISE else (0.0,)
                    yield from (
                        replace(condition, protocol=it, noise_percent=noise)
                        for it in Protocol
                        for noise in noises
                    )


class TrialRunner:
    """Gives a trial's rows."""

    def __init__(self, grids: Sequence[Grid], spec: DetectorComparisonSpec) -> None:
        torch.set_num_threads(1)
        self._grids, self._spec = grids, spec

    def __call__(self, trial: Trial) -> bytes:
        clean, rows = self._simulate(self._grids[trial.grid], trial.protocol), []
        for noise_percent in sorted({it.noise_percent for it, _ in trial.cells}):
            bench = _Bench(_with_noise(clean, noise_percent), self._spec)
            rows += [
                row
                for cell in trial.cells
                if cell[0].noise_percent == noise_percent
                for row in bench.rows(*cell)
            ]
        return stored.to_bytes(DetectorTable(tuple(rows)))

    def _simulate(self, grid: Grid, protocol: Protocol) -> Dataset:
        windows, usual = (
            self._spec.windows // (3 if len(grid.buses) > _LARGE_BUSES else 1),
            DatasetSpec(),
        )
        directions = (
            _POOLED_DIRECTIONS
            if protocol is Protocol.POOLED
            else windows // usual.windows_per_direction
        )
        spec = DatasetSpec(max(directions, 5), max(windows // directions, 5), seed=self._spec.seed)
        dataset = simulate_dataset(grid, spec, trajectory_frames=2)
        if protocol is Protocol.UNSEEN:
            return dataset
        cycle = np.array([Split.TRAINING] * 3 + [Split.VALIDATION, Split.TEST])
        parts = [
            replace(
                part, split=split, windows=part.windows[rows], margin_ratio=part.margin_ratio[rows]
            )
            for part in dataset.parts
            for split in Split
            for rows in [np.resize(cycle, len(part.windows)) == split]
        ]
        return replace(dataset, parts=tuple(parts))


def _with_noise(dataset: Dataset, noise_percent: float) -> Dataset:
    rng = np.random.default_rng([dataset.spec.seed, 1])
    parts = (replace(it, windows=it.windows.with_noise(noise_percent, rng)) for it in dataset.parts)
    return replace(dataset, parts=tuple(parts))


class _Bench:
    """One dataset, and the models that have been trained on it."""

    def __init__(self, dataset: Dataset, spec: DetectorComparisonSpec) -> None:
        self._dataset, self._spec, self._test = dataset, spec, dataset.split(Split.TEST)
        self._secure_only = functools.cache(self._train)

    def rows(self, condition: DetectorCondition, method: DetectorMethod) -> list[DetectorRow]:
        """One, or a sweep of the threshold."""
        test, dataset = self._test, self._dataset
        if method in _SUPERVISED:
            scores = supervised_scores(method, dataset, self._spec.seed)
        elif method in _WITH_MODEL:
            scores = self._with_model(method, condition.hardship)
        elif method is _Method.LOWEST_VOLTAGE:
            secure = dataset.split(Split.VALIDATION, secure_only=True).windows
            scores = building.lowest_voltage_scores(secure, test, TrainingConfig().false_alarm_rate)
        else:
            model = self._secure_only(self._config(method))
            residual = model.detector.reconstruct(test.windows).residual
            if condition.part is _Part.CRITERION:
                cuts = np.quantile(residual, _SWEEP_QUANTILES).tolist()
                return [
                    DetectorRow(condition, method, Scores.of(residual, it, test.insecure), it)
                    for it in cuts
                ]
            scores = Scores.of(residual, model.threshold, test.insecure)
        return [DetectorRow(condition, method, scores)]

    def _config(self, method: DetectorMethod) -> TrainingConfig:
        usual = TrainingConfig(seed=self._spec.seed)
        if method is _Method.SECURE_ONLY:
            return usual
        paper = PRESETS.get(
            f"paper-{self._dataset.grid.name.removesuffix('pegase')}", PRESETS["paper-case57"]
        )
        config = replace(paper, architecture=_ARCHITECTURES[method], seed=usual.seed)
        if not self._spec.paper_schedule:
            schedule = ("batch_size", "learning_rate", "epochs", "tuning_epochs")
            config = replace(config, **{name: getattr(usual, name) for name in schedule})
        return (
            replace(config, temperature=0.0, tuning_epochs=0)
            if method is _Method.LSTM_AE
            else config
        )

    def _train(self, config: TrainingConfig) -> Model:
        run = building.TrainingRun(self._dataset, config)
        return run.secure_only(Trainer(run.inputs, config).train(config.total_epochs))

    @functools.cached_property
    def _model(self) -> Model:
        """Its autoencoder is never asked, so one epoch serves."""
        config, spec = (
            TrainingConfig(epochs=1, tuning_epochs=0, seed=self._spec.seed),
            self._dataset.spec,
        )
        base = Base(self._dataset.grid, MarginCriteria(), spec.insecure_below, spec.q_limits)
        return replace(
            self._train(config), base=base, regressor=building.fit_regressor(self._dataset, config)
        )

    def _with_model(self, method: DetectorMethod, hardship: Hardship | None) -> Scores:
        model, test, rng = self._model, self._test, np.random.default_rng([self._spec.seed, 2])
        if hardship is Hardship.PMU_LOST:
            test = LabelledWindows(
                less_one_pmu(test.windows, rng), test.margin_ratio, test.insecure
            )
        elif hardship is Hardship.IMPEDANCE_ERROR and model.base:
            grid, lines = model.base.grid, model.base.grid.branches
            factor = 1 + _IMPEDANCE_ERROR * rng.standard_normal(len(lines))
            wrong = replace(
                grid, branches=replace(lines, r_pu=lines.r_pu * factor, x_pu=lines.x_pu * factor)
            )
            model = replace(model, base=replace(model.base, grid=wrong))
        detector = DetectorKind.REGRESSOR if method is _Method.REGRESSOR else None
        return building.verdict_scores(Assessor(model).assess_batch(test.windows, detector), test)
