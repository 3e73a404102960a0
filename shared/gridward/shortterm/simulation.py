"""Simulating a dataset, as tasks that can run in other threads or processes."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from gridward import stored
from gridward.arrays import Ints, Singles
from gridward.dynamics.andes_models import check_andes_has
from gridward.dynamics.data import Dynamics
from gridward.dynamics.faults import every_fault, in_batches
from gridward.dynamics.results import Outcome, Recovery
from gridward.dynamics.simulator import FaultSimulator
from gridward.dynamics.spec import Engine, Fault
from gridward.dynamics.typical import typical_dynamics
from gridward.errors import NumericalError, TooLargeError
from gridward.grid.model import Grid
from gridward.parallel import RunTasks, on_threads
from gridward.shortterm import channels
from gridward.shortterm.dataset import (
    Audit,
    FaultDataset,
    FaultDatasetSpec,
    LabelledEvents,
    Scenario,
)
from gridward.shortterm.event import Event
from gridward.shortterm.meter import Meter

MAX_DATASET_BYTES = 2 * 2**30


class FaultTask(NamedTuple):
    """Faults at one load level."""

    load_scale: float
    faults: Sequence[Fault]
    engine: Engine


@dataclass(frozen=True, eq=False)
class Shard:
    """A task's runs, and the measurements of those that did not fail."""

    FORMAT: ClassVar[str] = "fault shard"
    FORMAT_VERSION: ClassVar[int] = 1

    scenarios: tuple[Scenario, ...]
    values: Singles


def simulate_faults(
    grid: Grid,
    spec: FaultDatasetSpec | None = None,
    *,
    dynamics: Dynamics | None = None,
    threads: int | None = None,
) -> FaultDataset:
    """Simulate a whole dataset in this process. Dynamics are typical unless given."""
    plan = FaultPlan(grid, spec or FaultDatasetSpec(), dynamics)
    with on_threads(plan.runner_factory, threads) as run:
        return plan.carry_out(run)


def simulate_event(
    grid: Grid,
    fault: Fault,
    spec: FaultDatasetSpec | None = None,
    *,
    load_scale: float = 1.0,
    dynamics: Dynamics | None = None,
) -> tuple[Event, Recovery]:
    """One fault as a dataset with that spec would hold it, and how it really ends."""
    spec = spec or FaultDatasetSpec()
    dynamics = dynamics or typical_dynamics(
        grid, spec.load_scales, q_limits=spec.simulation.q_limits
    )
    simulator = FaultSimulator(grid, spec.simulation, load_scale, dynamics)
    run, meter = simulator.run(fault), Meter(simulator.case)
    if not run.waveforms:
        raise NumericalError(f"the simulation failed: {run.recovery.detail}")
    return Event.of_frames(meter.channels, meter.read(run, spec.frames)), run.recovery


class FaultRunner:
    """Runs any of one plan's tasks."""

    def __init__(
        self, grid: Grid, spec: FaultDatasetSpec, dynamics: Dynamics, columns: Ints
    ) -> None:
        self._grid, self._spec, self._dynamics, self._columns = grid, spec, dynamics, columns
        self._set_up = functools.lru_cache(1)(self._new_simulator)

    def __call__(self, task: FaultTask) -> bytes:
        simulator, meter = self._set_up(task.load_scale, task.engine)
        scenarios, values = [], []
        for run in map(simulator.run, task.faults):
            scenarios.append(Scenario(task.load_scale, run.recovery))
            if run.waveforms:
                values.append(meter.read(run, self._spec.frames)[:, self._columns])
        shape = (len(values), self._spec.frames + 1, len(self._columns))
        return stored.to_bytes(Shard(tuple(scenarios), np.array(values, np.float32).reshape(shape)))

    def _new_simulator(self, load_scale: float, engine: Engine) -> tuple[FaultSimulator, Meter]:
        simulation = replace(self._spec.simulation, engine=engine)
        simulator = FaultSimulator(self._grid, simulation, load_scale, self._dynamics)
        return simulator, Meter(simulator.case)


class FaultPlan:
    """A spec, checked against its grid: the lightest and the heaviest load must initialise."""

    def __init__(
        self, grid: Grid, spec: FaultDatasetSpec, dynamics: Dynamics | None = None
    ) -> None:
        self._grid, self._spec, self._scales = grid, spec, sorted(set(spec.load_scales))
        q_limits = spec.simulation.q_limits
        self._dynamics = dynamics or typical_dynamics(grid, self._scales, q_limits=q_limits)
        lightest, heaviest = (
            FaultSimulator(grid, spec.simulation, scale, self._dynamics)
            for scale in (self._scales[0], self._scales[-1])
        )
        if spec.audits:
            check_andes_has(heaviest.case)
        self._notes = tuple(dict.fromkeys([*heaviest.notes(), *lightest.notes()]))
        network = heaviest.case.network
        every = Meter(heaviest.case).channels
        # Every voltage and load is kept, because the model learns to estimate those with no PMU.
        kept = np.array([channels.parse(it)[1] in ("vm", "load") for it in every])
        kept[channels.measured_by(grid, every, spec.pmu_buses)] = True
        self._channels = tuple(np.array(every)[kept].tolist())
        self.runner_factory = functools.partial(
            FaultRunner, grid, spec, self._dynamics, np.flatnonzero(kept)
        )
        self._faults = every_fault(network, spec.positions, spec.durations_s, lines_only=True)
        self._count = min(spec.faults, len(self._faults) * len(self._scales))
        self._check_size()

    def carry_out(self, run: RunTasks) -> FaultDataset:
        """The result does not depend on how `run` spreads its tasks."""
        values = np.empty((self._count, self._spec.frames + 1, len(self._channels)), np.float32)
        scenarios: list[Scenario] = []
        filled = 0
        for result in run(self._tasks()):
            shard = stored.from_bytes(Shard, result)
            values[filled : filled + len(shard.values)] = shard.values
            scenarios += shard.scenarios
            filled += len(shard.values)
        labelled = tuple(it for it in scenarios if it.recovery.outcome is not Outcome.FAILED)
        unstable = np.array([it.recovery.outcome is Outcome.UNSTABLE for it in labelled], bool)
        return FaultDataset(
            grid=self._grid,
            spec=self._spec,
            events=LabelledEvents(self._channels, values[:filled], unstable),
            scenarios=labelled,
            failures=tuple(it for it in scenarios if it.recovery.outcome is Outcome.FAILED),
            audit=self._audit(run, labelled, unstable),
            dynamics_assumed=self._dynamics.assumed,
            notes=self._notes,
        )

    def _check_size(self) -> None:
        size_bytes = 4 * self._count * (self._spec.frames + 1) * len(self._channels)
        if size_bytes > MAX_DATASET_BYTES:
            raise TooLargeError(
                f"{self._count:,} faults with {len(self._channels):,} channels take "
                f"{size_bytes / 2**30:.1f} GiB, and the limit is {MAX_DATASET_BYTES // 2**30} GiB: "
                "ask for fewer faults, or name the buses that have PMUs",
                "faults",
            )

    def _tasks(self) -> list[FaultTask]:
        rng, engine = np.random.default_rng(self._spec.seed), self._spec.simulation.engine
        drawn = np.sort(
            rng.choice(len(self._faults) * len(self._scales), self._count, replace=False)
        )
        level, fault = np.divmod(drawn, len(self._faults))
        tasks = []
        for index, scale in enumerate(self._scales):
            faults = [self._faults[it] for it in fault[level == index]]
            batches = in_batches(faults, self._count, len(self._grid.buses), engine)
            tasks += [FaultTask(scale, batch, engine) for batch in batches]
        return tasks

    def _audit(self, run: RunTasks, labelled: Sequence[Scenario], unstable: np.ndarray) -> Audit:
        """The sample favours the rarer label, so that both are checked."""
        if not (count := min(self._spec.audits, len(labelled))):
            return Audit()
        rarity = 1 / np.bincount(unstable)[unstable.astype(int)]
        rng = np.random.default_rng([self._spec.seed, 1])
        rows = np.sort(rng.choice(len(labelled), count, replace=False, p=rarity / rarity.sum()))
        ours = [labelled[row] for row in rows]
        results = run([FaultTask(it.load_scale, [it.recovery.fault], Engine.ANDES) for it in ours])
        pairs = [
            (mine, theirs.recovery)
            for mine, result in zip(ours, results, strict=True)
            for theirs in stored.from_bytes(Shard, result).scenarios
            if theirs.recovery.outcome is not Outcome.FAILED
        ]
        differences_pu = [
            abs((mine.recovery.min_vm_last_second_pu or 0) - (theirs.min_vm_last_second_pu or 0))
            for mine, theirs in pairs
        ]
        differing = [mine for mine, theirs in pairs if mine.recovery.outcome is not theirs.outcome]
        names = (f"{it.recovery.fault.name}, at {it.load_scale:.0%} load" for it in differing)
        return Audit(count, count - len(pairs), tuple(names), max(differences_pu, default=0.0))
