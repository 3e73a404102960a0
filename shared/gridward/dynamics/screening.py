"""Every fault at one operating point, ranked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from gridward import stored
from gridward.dynamics.data import Dynamics
from gridward.dynamics.faults import every_fault, in_batches
from gridward.dynamics.results import Outcome, Recovery, Screening
from gridward.dynamics.simulator import FaultSimulator
from gridward.dynamics.spec import Fault, ScreeningSpec
from gridward.errors import TooLargeError
from gridward.grid.model import Grid
from gridward.parallel import RunTasks, on_threads

MAX_FAULTS = 200_000
_RANKS = {Outcome.FAILED: 0, Outcome.UNSTABLE: 1, Outcome.STABLE: 2}


@dataclass(frozen=True)
class _Shard:
    FORMAT: ClassVar[str] = "screening shard"
    FORMAT_VERSION: ClassVar[int] = 1

    recoveries: tuple[Recovery, ...]


def screen(
    grid: Grid,
    spec: ScreeningSpec | None = None,
    *,
    dynamics: Dynamics | None = None,
    threads: int | None = None,
) -> Screening:
    """Screen in this process. Dynamics are typical unless given."""
    plan = ScreeningPlan(grid, spec or ScreeningSpec(), dynamics)
    with on_threads(plan.runner_factory, threads) as run:
        return plan.carry_out(run)


class ScreeningRunner:
    """Runs lists of faults."""

    def __init__(self, grid: Grid, spec: ScreeningSpec, dynamics: Dynamics | None) -> None:
        self.simulator = FaultSimulator(grid, spec.simulation, spec.load_scale, dynamics)

    def __call__(self, faults: Sequence[Fault]) -> bytes:
        return stored.to_bytes(_Shard(tuple(self.simulator.run(it).recovery for it in faults)))


class ScreeningPlan:
    """A spec, checked against its grid."""

    def __init__(self, grid: Grid, spec: ScreeningSpec, dynamics: Dynamics | None = None) -> None:
        self._simulator = ScreeningRunner(grid, spec, dynamics).simulator
        case = self._simulator.case
        self.runner_factory = partial(ScreeningRunner, grid, spec, case.dynamics)
        places = len(case.network.bus_rows) + len(case.network.branch_rows) * len(spec.positions)
        if (count := places * len(spec.durations_s)) > MAX_FAULTS:
            raise TooLargeError(
                f"that is {count:,} faults, and the limit is {MAX_FAULTS:,}: "
                "ask for fewer positions or durations",
                "positions",
            )
        self._faults = every_fault(case.network, spec.positions, spec.durations_s, lines_only=False)

    def carry_out(self, run: RunTasks) -> Screening:
        """The result does not depend on how `run` spreads its tasks."""
        case, engine = self._simulator.case, self._simulator.simulation.engine
        results = run(in_batches(self._faults, len(self._faults), len(case.grid.buses), engine))
        found = [it for result in results for it in stored.from_bytes(_Shard, result).recoveries]
        return Screening(
            recoveries=tuple(sorted(found, key=_rank)),
            dynamics_assumed=case.dynamics.assumed,
            notes=self._simulator.notes(),
        )


def _rank(it: Recovery) -> tuple[int, bool, float, float]:
    recovery_s = math.inf if it.outcome is not Outcome.STABLE else it.recovery_s or 0.0
    return _RANKS[it.outcome], not it.lost_synchronism, -recovery_s, it.min_vm_last_second_pu or 0.0
