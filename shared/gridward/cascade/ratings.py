"""The ratings that overloads are judged against, and what is assumed about the base case."""

import numpy as np

from gridward.arrays import Floats, Ints
from gridward.cascade.assumptions import DERIVED_MARGIN, Assumptions, Overload
from gridward.cascade.simulator import Simulator
from gridward.cascade.workspace import plant_total
from gridward.errors import InvalidInputError, some_of

PLACEHOLDER_FROM_MVA = 9900.0
"""Case files write 9900, 9999 or 99999 for no limit."""
_LEAST_DERIVED_SHARE = 0.1  # of the median, for branches that carry next to nothing
_OUTSIDE_LIMITS_PU = 1e-4


def stated_ratings(simulator: Simulator, *, required: bool) -> Floats:
    """The grid's own, in the order of `branch_ids`; NaN where it has none."""
    rating_mva = _stated(simulator)
    if required and np.isnan(rating_mva).all():
        raise InvalidInputError(
            f"{simulator.grid.name or 'the grid'} has no branch ratings, so no overload could "
            "spread. Pass --derive-ratings (derive_ratings) to rate each branch from its N-1 flows",
            "derive_ratings",
        )
    return rating_mva


def greatest_flows(simulator: Simulator, outages: Ints) -> Floats:
    """Each branch's MVA, in the base case or after any of the single outages at these places."""
    greatest = simulator.work.base.apparent.copy()
    for place in outages:
        simulator.run(0, np.zeros(1, np.int64), np.full((1, 1, 1), place), 1)
        np.maximum(greatest, simulator.work.now.apparent, out=greatest)
    return greatest * simulator.grid.base_mva


def with_derived(rating_mva: Floats, greatest_mva: Floats) -> Floats:
    """Fill in the missing ratings."""
    least_mva = _LEAST_DERIVED_SHARE * np.median(greatest_mva[greatest_mva > 0])
    derived_mva = DERIVED_MARGIN * np.maximum(greatest_mva, least_mva)
    return np.where(np.isnan(rating_mva), derived_mva, rating_mva)


def assumptions_of(simulator: Simulator, rating_mva: Floats) -> Assumptions:
    """For the given ratings, which may include derived ones."""
    ids, unrated = simulator.branch_ids, np.isnan(rating_mva)
    load_ratio = simulator.work.base.apparent * simulator.grid.base_mva / rating_mva
    over = load_ratio > simulator.rules.overload_from
    return Assumptions(
        unrated_branches=tuple(ids[unrated].tolist()),
        derived_ratings=tuple(ids[np.isnan(_stated(simulator)) & ~unrated].tolist()),
        base_overloads=tuple(map(Overload, ids[over].tolist(), load_ratio[over].tolist())),
        notes=(*simulator.grid.notes, *_base_case_notes(simulator)),
    )


def _stated(simulator: Simulator) -> Floats:
    rating_mva = simulator.grid.branches.rating_mva[simulator.network.branch_rows]
    return np.where((rating_mva > 0) & (rating_mva < PLACEHOLDER_FROM_MVA), rating_mva, np.nan)


def _base_case_notes(simulator: Simulator) -> list[str]:
    network, units, output = (
        simulator.network,
        simulator.grid.generators,
        simulator.work.base.output,
    )
    within = np.clip(output, *(plant_total(network, it) for it in (units.p_min_mw, units.p_max_mw)))
    outside = np.sort(network.bus_ids[abs(output - within) > _OUTSIDE_LIMITS_PU])
    notes = []
    if outside.size:
        notes.append(
            f"generation at bus {some_of(outside)} is outside its limits in the base case, "
            "and may stay at that output"
        )
    if lost_mw := network.lost_load_mw():
        notes.append(f"{lost_mw:,.1f} MW is cut off in the base case, and is not counted")
    return notes
