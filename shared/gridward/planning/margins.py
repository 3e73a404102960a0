"""The margin after each of many outages, ranked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from gridward import stored
from gridward.errors import some_of
from gridward.grid.model import Grid
from gridward.parallel import OnProgress, RunTasks, on_threads, reporting
from gridward.planning.case import Base, Case
from gridward.planning.directions import spare_source_mw
from gridward.planning.limit import check_direction, trace_case
from gridward.planning.outages import each_outage, in_tasks
from gridward.planning.results import CaseMargin, MarginRanking, Status
from gridward.planning.spec import MarginSpec, Outage

_OUTAGES_PER_TASK = 32


@dataclass(frozen=True)
class _Shard:
    FORMAT: ClassVar[str] = "margin shard"
    FORMAT_VERSION: ClassVar[int] = 1

    margins: tuple[CaseMargin, ...]


def rank_margins(
    grid: Grid,
    spec: MarginSpec | None = None,
    *,
    threads: int | None = None,
    on_progress: OnProgress | None = None,
) -> MarginRanking:
    """By default, under uniform growth with each branch out in turn."""
    plan = MarginPlan(grid, spec or MarginSpec())
    with on_threads(plan.runner_factory, threads) as run:
        return plan.carry_out(reporting(run, on_progress))


class MarginRunner:
    """Traces lists of outages."""

    def __init__(self, grid: Grid, spec: MarginSpec) -> None:
        self.base, self._spec = Base(grid, spec.q_limits), spec

    def __call__(self, outages: Sequence[Outage]) -> bytes:
        return stored.to_bytes(_Shard(tuple(map(self.margin, outages))))

    def margin(self, outage: Outage) -> CaseMargin:
        """Of one case."""
        return trace_case(Case(self.base, outage), self._spec.direction, self._spec.criteria)[0]


class MarginPlan:
    """A spec, checked against its grid."""

    def __init__(self, grid: Grid, spec: MarginSpec) -> None:
        self._runner, self._spec = MarginRunner(grid, spec), spec
        check_direction(self._runner.base, spec.direction)
        self._outages = each_outage(grid, spec.outages)
        self.runner_factory = partial(MarginRunner, grid, spec)

    def carry_out(self, run: RunTasks) -> MarginRanking:
        """The result does not depend on how `run` spreads its tasks."""
        intact = self._runner.margin(Outage())
        results = run(in_tasks(self._outages, _OUTAGES_PER_TASK))
        found = [it for result in results for it in stored.from_bytes(_Shard, result).margins]
        return MarginRanking(
            meets_criteria=all(it.meets_criteria for it in (intact, *found)),
            direction=self._spec.direction.name,
            criteria=self._spec.criteria,
            intact=intact,
            outages=tuple(sorted(found, key=_rank)),
            notes=(*self._runner.base.grid.notes, *self._caveats(intact)),
        )

    def _caveats(self, intact: CaseMargin) -> list[str]:
        direction = self._spec.direction
        if not direction.from_areas:
            return []
        spare_mw = spare_source_mw(direction, self._runner.base.network)
        if spare_mw >= (intact.margin_mw or 0.0):
            return []
        return [
            f"the generators of area {some_of(direction.from_areas)} have only "
            f"{spare_mw:,.1f} MW to spare, and the trace takes them past that"
        ]


def _rank(it: CaseMargin) -> tuple[bool, bool, float]:
    has_solution, is_known = it.status is not Status.NO_SOLUTION, it.margin_percent is not None
    return has_solution, is_known, it.margin_percent or 0.0
