"""A study's work as tasks that return bytes, for running in other threads or processes."""

from dataclasses import dataclass

import numpy as np

from gridward import stored
from gridward.arrays import Floats, Ints
from gridward.cascade.chains import Chains
from gridward.cascade.openings import Openings
from gridward.cascade.ratings import greatest_flows
from gridward.cascade.simulator import Simulator
from gridward.cascade.spec import StudySpec, Upgrade
from gridward.grid.model import Grid


@dataclass(frozen=True, eq=False)
class FlowTask:
    """Gives the greatest flows over some single outages, as float64."""

    outages: Ints


@dataclass(frozen=True, eq=False)
class TrialTask:
    """Gives stored `Chains` or, with an upgrade, just each one's loss as float64."""

    trials: Ints | range
    rating_mva: Floats
    upgrade: Upgrade | None = None


class TrialRunner:
    """Runs any of one study's trials."""

    def __init__(self, grid: Grid, spec: StudySpec) -> None:
        self.simulator, self._spec = Simulator(grid, spec.rules), spec
        self.openings = Openings(self.simulator, spec)

    def run(self, task: TrialTask, *, layers: int = 0, every_loss: bool = False) -> Chains:
        """The chains, cut short after some layers if that is asked for."""
        trials, layers = np.asarray(task.trials, np.int64), layers or self._spec.rules.max_layers
        self.simulator.equip(task.rating_mva, task.upgrade)
        forced = self.openings.of(trials.copy())
        return self.simulator.run(self._spec.seed, trials, forced, layers, every_loss=every_loss)

    def __call__(self, task: FlowTask | TrialTask) -> bytes:
        if isinstance(task, FlowTask):
            return greatest_flows(self.simulator, task.outages).tobytes()
        chains = self.run(task)
        return chains.outcomes.loss_mw.tobytes() if task.upgrade else stored.to_bytes(chains)
