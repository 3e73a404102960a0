"""The power flow after each of many outages."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from gridward import stored
from gridward.grid.model import Grid
from gridward.parallel import OnProgress, RunTasks, on_threads, reporting
from gridward.planning.case import Base, Case
from gridward.planning.judge import Judge
from gridward.planning.outages import each_outage, in_tasks
from gridward.planning.results import Contingencies, Contingency
from gridward.planning.screen import BranchScreen
from gridward.planning.spec import ContingencySpec, Outage

_OUTAGES_PER_TASK = 512


@dataclass(frozen=True)
class _Shard:
    FORMAT: ClassVar[str] = "contingency shard"
    FORMAT_VERSION: ClassVar[int] = 1

    outages: tuple[Contingency, ...]


def contingencies(
    grid: Grid,
    spec: ContingencySpec | None = None,
    *,
    threads: int | None = None,
    on_progress: OnProgress | None = None,
) -> Contingencies:
    """By default, each branch in turn. Raises `UnsolvableError` if the intact grid is."""
    plan = ContingencyPlan(grid, spec or ContingencySpec())
    with on_threads(plan.runner_factory, threads) as run:
        return plan.carry_out(reporting(run, on_progress))


class ContingencyRunner:
    """Solves lists of outages."""

    def __init__(self, grid: Grid, spec: ContingencySpec) -> None:
        self._base = Base(grid, spec.q_limits)
        self._judge = Judge(self._base, spec.limits)
        self.screen = BranchScreen(self._base, self._judge)

    def __call__(self, outages: Sequence[Outage]) -> bytes:
        screened = self.screen.contingencies(list(outages))
        found = tuple(screened.get(it) or self.with_care(it) for it in outages)
        return stored.to_bytes(_Shard(found))

    def with_care(self, outage: Outage) -> Contingency:
        """Any outage, on a network of its own."""
        case = Case(self._base, outage)
        if not (case.solver and case.point):
            return Contingency(outage=outage, status=case.status, lost_load_mw=case.lost_load_mw)
        reading, violations = self._judge.read(case.solver)
        return self._judge.describe(outage, case.status, case.lost_load_mw, reading, violations)


class ContingencyPlan:
    """A spec, checked against its grid."""

    def __init__(self, grid: Grid, spec: ContingencySpec) -> None:
        self._base, self._spec = Base(grid, spec.q_limits), spec
        self._outages = each_outage(grid, spec.outages)
        self.runner_factory = partial(ContingencyRunner, grid, spec)

    def carry_out(self, run: RunTasks) -> Contingencies:
        """The result does not depend on how `run` spreads its tasks."""
        results = run(in_tasks(self._outages, _OUTAGES_PER_TASK))
        found = [it for result in results for it in stored.from_bytes(_Shard, result).outages]
        intact = Judge(self._base, self._spec.limits).intact
        return Contingencies(
            secure=all(it.harmless for it in (intact, *found)),
            limits=self._spec.limits,
            intact=intact,
            outages=tuple(found),
            notes=(*self._base.grid.notes, *self._caveats()),
        )

    def _caveats(self) -> list[str]:
        network, notes = self._base.network, []
        rated = network.grid.branches.rating_mva[network.branch_rows] > 0
        if unrated := len(rated) - int(rated.sum()):
            notes.append(
                f"{unrated:,} of {len(rated):,} branches have no rating, "
                "and are not checked for overloads"
            )
        if lost_mw := network.lost_load_mw():
            notes.append(f"{lost_mw:,.1f} MW is already cut off in the intact grid")
        return notes
