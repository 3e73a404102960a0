"""Actions that restore a target margin: chosen by sensitivity, and sized by new traces."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gridward.arrays import Floats
from gridward.errors import InvalidInputError
from gridward.grid.model import Grid
from gridward.planning.actions import greatest_amounts, with_action
from gridward.planning.case import Base, Case
from gridward.planning.limit import Traced, check_direction, trace_case
from gridward.planning.nose import sensitivities
from gridward.planning.outages import check_outage
from gridward.planning.results import Action, CaseMargin, Remedies, Remedy
from gridward.planning.sizing import least_amount
from gridward.planning.spec import ActionKind, Criteria, RemedySpec

_LEAST_GAIN_PERCENT = 1e-3
_LEAST_SHARE_OF_GAP = 0.02  # that a step of a combination must close
_ROUNDING_PU = 1e-6
_NEGLIGIBLE_RISE_PU = 1e-4  # of a voltage that is already past the limit


def remedies(grid: Grid, spec: RemedySpec | None = None) -> Remedies:
    """By default, for a margin of 5% in the intact grid under uniform growth."""
    return RemedyPlan(grid, spec or RemedySpec()).carry_out()


@dataclass(frozen=True, eq=False)
class _Trial:
    """A grid after some actions, and its margin in the case under study."""

    grid: Grid
    margin: CaseMargin
    traced: Traced
    percent: float
    vm_pu: Floats
    """At the scheduled load or, if there is no solution there, at the limit."""


class _Candidate(NamedTuple):
    kind: ActionKind
    bus: int
    sensitivity: float
    greatest_amount: float


class RemedyPlan:
    """A spec, checked against its grid."""

    def __init__(self, grid: Grid, spec: RemedySpec) -> None:
        self._base, self._spec = Base(grid, spec.q_limits), spec
        check_outage(grid, spec.outage)
        check_direction(self._base, spec.direction)
        self._kinds = [kind for kind in ActionKind if kind in spec.kinds]

    def carry_out(self) -> Remedies:
        """Each kind's most sensitive actions alone and, if none is enough, several together."""
        spec, grid = self._spec, self._base.grid
        before, start = self._try(grid)
        alone: list[Remedy] = []
        combined: list[Remedy] = []
        if start and not before.meets_criteria:
            for kind in self._kinds:
                sized = (self._size(start, it) for it in self._rank(start, kind)[: spec.candidates])
                alone += [found[0] for found in sized if found]
            if not any(it.reaches_target for it in alone):
                combined = self._combine(start)
        return Remedies(
            target_reached=before.meets_criteria
            or any(it.reaches_target for it in alone + combined),
            target_percent=spec.target_percent,
            direction=spec.direction.name,
            before=before,
            alone=tuple(alone),
            combined=tuple(combined),
            notes=grid.notes,
        )

    def _try(self, grid: Grid) -> tuple[CaseMargin, _Trial | None]:
        spec, case = self._spec, Case(self._base, self._spec.outage, grid)
        target = Criteria(spec.target_percent, spec.target_percent)
        margin, traced = trace_case(case, spec.direction, target)
        if traced is None or margin.margin_percent is None:
            return margin, None
        vm_pu = np.abs((case.point or traced.trace.points[-1]).voltage_pu)
        return margin, _Trial(grid, margin, traced, margin.margin_percent, vm_pu)

    def _rank(self, start: _Trial, kind: ActionKind) -> list[_Candidate]:
        """The actions that promise any gain, the most sensitive first."""
        network, slopes = start.traced.solver.network, sensitivities(start.traced)[kind]
        greatest = greatest_amounts(kind, network, self._spec)
        useful = np.flatnonzero((slopes > 0) & (slopes * greatest > _LEAST_GAIN_PERCENT))
        found = [
            _Candidate(kind, int(network.bus_ids[it]), float(slopes[it]), float(greatest[it]))
            for it in useful
        ]
        return sorted(found, key=lambda it: (-it.sensitivity, it.bus))

    def _combine(self, start: _Trial) -> list[Remedy]:
        """The cheaper kinds can use up the room for voltage that the rest need; then do without."""
        attempts = []
        for first in range(len(self._kinds)):
            steps = self._steps(start, self._kinds[first:])
            if steps and steps[-1].reaches_target:
                return steps
            attempts.append(steps)
        return max(attempts, key=lambda steps: steps[-1].margin_percent if steps else start.percent)

    def _steps(self, now: _Trial, kinds: list[ActionKind]) -> list[Remedy]:
        """The kinds in turn. Each step is the action that promises most of what is missing."""
        steps: list[Remedy] = []
        for kind in kinds:
            tried: set[int] = set()
            while len(tried) < self._spec.candidates and not now.margin.meets_criteria:
                missing = self._spec.target_percent - now.percent
                untried = [it for it in self._rank(now, kind) if it.bus not in tried]
                if not untried:
                    break
                best = max(
                    untried, key=lambda it: min(it.sensitivity * it.greatest_amount, missing)
                )
                tried.add(best.bus)
                found = self._size(now, best)
                if found and found[1].percent - now.percent >= _LEAST_SHARE_OF_GAP * missing:
                    step, now = found
                    steps.append(step)
        return steps

    def _size(self, start: _Trial, candidate: _Candidate) -> tuple[Remedy, _Trial] | None:
        """About the least amount that reaches the target, or else the most helpful one allowed."""
        kind, bus, slope, greatest = candidate
        trials: dict[float, _Trial] = {}

        def margin_percent(amount: float) -> float | None:
            grid = with_action(start.grid, Action(kind, bus, amount))
            with suppress(InvalidInputError):  # all the load that was to grow is shed
                trial = self._try(grid)[1]
                if trial and (trial.vm_pu <= ceiling_pu).all():
                    trials[amount] = trial
                    return trial.percent
            return None

        ceiling_pu = np.maximum(
            start.vm_pu + _NEGLIGIBLE_RISE_PU, self._spec.max_vm_pu + _ROUNDING_PU
        )
        amount = least_amount(
            margin_percent, start.percent, slope, self._spec.target_percent, greatest
        )
        best = trials.get(amount, start)
        if not (best.margin.meets_criteria or best.percent > start.percent + _LEAST_GAIN_PERCENT):
            return None
        remedy = Remedy(
            action=Action(kind, bus, amount),
            sensitivity=slope,
            predicted_percent=start.percent + slope * amount,
            margin_percent=best.percent,
            margin_mw=best.margin.margin_mw or 0.0,
            reaches_target=best.margin.meets_criteria,
        )
        return remedy, best
