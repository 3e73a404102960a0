"""The four studies together, as a planning report needs them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from gridward import planning
from gridward.grid.model import Grid
from gridward.planning.results import CaseMargin, Contingencies, Curves, MarginRanking, Remedies
from gridward.planning.spec import (
    ContingencySpec,
    Criteria,
    CurveSpec,
    Direction,
    Limits,
    MarginSpec,
    Outages,
    RemedySpec,
)

_CASES_REMEDIED = 3


@dataclass(frozen=True)
class ReviewSpec:
    """What the studies share."""

    outages: Outages = field(default_factory=Outages)
    limits: Limits = field(default_factory=Limits)
    direction: Direction = field(default_factory=Direction)
    criteria: Criteria = field(default_factory=Criteria)
    buses: tuple[int, ...] = ()
    """For the curves. By default, each case's three weakest."""
    q_limits: bool = True


@dataclass(frozen=True)
class Review:
    """Every outage, and the worst in detail."""

    spec: ReviewSpec
    contingencies: Contingencies
    ranking: MarginRanking
    curves: tuple[Curves, ...]
    """Of the worst outage whose margin is known, and of the intact grid."""
    remedies: tuple[Remedies, ...]
    """For the worst few cases that miss the criteria, each by itself."""


class Studies(NamedTuple):
    """The studies of one grid, wherever they run."""

    contingencies: Callable[[ContingencySpec], Contingencies]
    rank_margins: Callable[[MarginSpec], MarginRanking]
    curves: Callable[[CurveSpec], Curves]
    remedies: Callable[[RemedySpec], Remedies]


def review(grid: Grid, spec: ReviewSpec | None = None) -> Review:
    """In this process."""
    studies = Studies(
        partial(planning.contingencies, grid),
        partial(planning.rank_margins, grid),
        partial(planning.curves, grid),
        partial(planning.remedies, grid),
    )
    return review_with(studies, spec or ReviewSpec())


def review_with(studies: Studies, spec: ReviewSpec) -> Review:
    """The quick studies go first, so that bad input shows at once."""
    curve_spec = partial(CurveSpec, spec.buses, direction=spec.direction, q_limits=spec.q_limits)
    intact_curves = studies.curves(curve_spec())
    flows = studies.contingencies(ContingencySpec(spec.outages, spec.limits, spec.q_limits))
    ranking = studies.rank_margins(
        MarginSpec(spec.outages, spec.direction, spec.criteria, spec.q_limits)
    )
    known = [it for it in ranking.outages if it.margin_percent is not None]
    short = [it for it in (ranking.intact, *known) if not it.meets_criteria][:_CASES_REMEDIED]
    return Review(
        spec,
        flows,
        ranking,
        (*(studies.curves(curve_spec(it.outage)) for it in known[:1]), intact_curves),
        tuple(studies.remedies(_remedy_spec(spec, it)) for it in short),
    )


def _remedy_spec(spec: ReviewSpec, case: CaseMargin) -> RemedySpec:
    target_percent = spec.criteria.least_percent(case.outage)
    if case.margin_mw and case.margin_percent:
        floor_percent = spec.criteria.least_mw * case.margin_percent / case.margin_mw
        target_percent = max(target_percent, floor_percent)
    return RemedySpec(
        target_percent,
        case.outage,
        spec.direction,
        max_vm_pu=spec.limits.max_vm_pu,
        q_limits=spec.q_limits,
    )
