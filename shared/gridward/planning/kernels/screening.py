"""Single branch outages, made and undone in place on the base case's pattern."""

import math
from typing import Any, NamedTuple

import numpy as np

from gridward.arrays import Bools, Floats, Indices, Ints
from gridward.compiled import entry, kernel, routine, view
from gridward.intrinsics import Handle, by_reference
from gridward.planning.kernels.batch import Ends, copy_lane, solve_batch, widened
from gridward.planning.kernels.lanes import LANES, in_lane
from gridward.planning.kernels.survey import Bounds, Records, survey
from gridward.powerflow.kernels.block_lu import positive_pivots
from gridward.powerflow.kernels.equations import copy_state
from gridward.powerflow.kernels.newton import settle
from gridward.powerflow.kernels.switching import Wiring, add_branch, branches_at
from gridward.powerflow.kernels.system import REGULATING, Admittance, System

NO_REGULATOR = -1
_NO_LANE = -1
NO_ISLAND = -1


class Cuts(NamedTuple):
    """For each branch, the buses that its outage cuts off from their slack."""

    order: Indices
    """Each branch cuts off a run of these buses, of which its own far end is the first."""
    first: Ints
    size: Ints
    """0 unless the branch is the only way to them."""
    new_slack: Ints
    """The regulator that would balance them, or `NO_REGULATOR` if they would be dead."""
    old_slack: Ints
    """The slack that they would leave, by its place among the slacks."""
    reserve: Floats
    """Their generators' capacity above the schedule."""


class Work(NamedTuple):
    """Everything that a screening works on."""

    base: System
    """Solved, and never changed."""
    system: System
    """For one outage at a time. Its last slack is a spare, which repeats the first until needed."""
    wiring: Wiring
    cuts: Cuts
    bounds: Bounds
    limit_rule: int
    base_pivots: int
    """How many of the base case's pivots are reversed."""


@entry
def new_batch(work: Handle[Work]) -> Handle[System]:
    """Space for `screen`."""
    return Handle(widened(work.value.base))  # type: ignore[no-untyped-call]


@entry
def screen(
    work: Handle[Work],
    batch: Handle[System],
    branches: Ints,
    order: Ints,
    solved: Bools,
    readings: Records,
    violations: Records,
) -> None:
    """Fill in a row of the last three for each branch, taking the rows in the given order."""
    plain, wide, ordered = by_reference(work.value), by_reference(batch.value), branches[order]
    whole, parts = np.zeros((4, 2 * LANES), np.int64), np.zeros((2, 2 * LANES), np.complex128)
    ends = Ends(whole[0], whole[1], whole[2], whole[3], parts[0], parts[1])
    for first in range(0, len(order), LANES):
        errors, pivots = _estimate(plain, wide, ends, ordered[first : first + LANES])
        for lane, row in enumerate(order[first : first + LANES]):
            usable = in_lane(errors, lane) < 1.0 and in_lane(pivots, lane) <= plain.base_pivots
            start = lane if usable else _NO_LANE
            solved[row] = _confirm(
                plain, wide, start, branches[row], readings[row], violations[row]
            )


@view
def _cut_off(cuts: Cuts, branch: int) -> Indices:
    return cuts.order[cuts.first[branch] : cuts.first[branch] + cuts.size[branch]]


@kernel
def _reclose(admittance: Admittance, base: Admittance, wiring: Wiring, branch: int) -> None:
    """By copying, because adding the branch back would leave rounding errors behind."""
    for bus in (wiring.start[branch], wiring.end[branch]):
        admittance.own[bus] = base.own[bus]
    link = wiring.link[branch]
    admittance.first_second[link] = base.first_second[link]
    admittance.second_first[link] = base.second_first[link]


@routine
def _estimate(work: Work, batch: System, ends: Ends, branches: Ints) -> tuple[Any, Any]:
    """Each lane's error and reversed pivots.

    A lane has no slack to give to buses that are cut off. So they keep the branch in their own
    equations, and follow the rest of the grid without acting on it.
    """
    cuts, wiring, count = work.cuts, work.wiring, 0
    for lane, branch in enumerate(branches):
        start, end = wiring.start[branch], wiring.end[branch]
        for bus, other, own, mutual in (
            (start, end, wiring.from_from[branch], wiring.from_to[branch]),
            (end, start, wiring.to_to[branch], wiring.to_from[branch]),
        ):
            if not (cuts.size[branch] and bus == cuts.order[cuts.first[branch]]):
                ends.lane[count], ends.bus[count], ends.other[count] = lane, bus, other
                ends.edge[count] = batch.admittance.edge[wiring.link[branch]]
                ends.own[count], ends.mutual[count] = own, mutual
                count += 1
    return solve_batch(batch, work.base, ends, count), positive_pivots(batch.jacobian)


@routine
def _confirm(
    work: Work, batch: System, lane: int, branch: int, reading: Any, violations: Records
) -> bool:
    """Solve one outage with the plain solver, from its lane or else from the base case."""
    system, old_slack = work.system, work.cuts.old_slack[branch]
    copy_state(work.base.state, system.state)
    if lane != _NO_LANE:
        copy_lane(batch.state, lane, system.state)
    add_branch(system.admittance, work.wiring, branch, -1.0)
    reserve = work.bounds.reserve[old_slack]
    work.bounds.reserve[old_slack] -= work.cuts.reserve[branch]
    if work.cuts.new_slack[branch] == NO_REGULATOR:
        _de_energize(work, branch)
    else:
        _appoint_slack(work, branch)
    iterations = settle(system, work.limit_rule)
    # With no iteration there are no new factors, and the lane's have been checked.
    solved = iterations == 0 or (
        iterations > 0 and positive_pivots(system.jacobian) <= work.base_pivots
    )
    if solved:
        survey(system, work.wiring, work.bounds, branch, reading, violations)
    work.bounds.reserve[old_slack] = reserve
    _restore(work, branch)
    return solved


@kernel
def _de_energize(work: Work, branch: int) -> None:
    """With no admittance and no demand, a bus has no mismatch."""
    admittance, demand = work.system.admittance, work.system.demand
    for bus in _cut_off(work.cuts, branch):
        work.bounds.live[bus] = False
        admittance.own[bus] = demand.power[bus] = demand.current[bus] = demand.impedance[bus] = 0j
        for other in branches_at(work.wiring, bus):
            link = work.wiring.link[other]
            admittance.first_second[link] = admittance.second_first[link] = 0j


@kernel
def _appoint_slack(work: Work, branch: int) -> None:
    system, row, spare = work.system, work.cuts.new_slack[branch], len(work.base.slacks)
    system.slacks[spare] = system.regulators.bus[row]
    system.regulators.q_min[row], system.regulators.q_max[row] = -math.inf, math.inf
    system.state.limit[row] = REGULATING
    work.bounds.slack_island[spare], work.bounds.reserve[spare] = spare, work.cuts.reserve[branch]


@kernel
def _restore(work: Work, branch: int) -> None:
    system, base, row = work.system, work.base, work.cuts.new_slack[branch]
    _reclose(system.admittance, base.admittance, work.wiring, branch)
    if row != NO_REGULATOR:
        system.slacks[-1], work.bounds.slack_island[-1] = base.slacks[0], NO_ISLAND
        system.regulators.q_min[row] = base.regulators.q_min[row]
        system.regulators.q_max[row] = base.regulators.q_max[row]
        return
    for bus in _cut_off(work.cuts, branch):
        work.bounds.live[bus] = True
        system.demand.power[bus] = base.demand.power[bus]
        system.demand.current[bus] = base.demand.current[bus]
        system.demand.impedance[bus] = base.demand.impedance[bus]
        for other in branches_at(work.wiring, bus):
            _reclose(system.admittance, base.admittance, work.wiring, other)
