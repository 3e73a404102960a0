"""A network whose branches open: its islands, its admittances and its flows.

A bus outside the island being solved gets no admittance and no demand. Its mismatch is then zero,
so Newton's method leaves it alone and the pattern never changes.
"""

import math
from typing import NamedTuple

import numpy as np

from gridward.arrays import Bools, Complexes, Indices, Ints
from gridward.compiled import entry, kernel, view
from gridward.powerflow.kernels.system import Admittance, Regulators, System


class Wiring(NamedTuple):
    """The branches that are closed in the base case, and the shunts."""

    start: Indices
    end: Indices
    from_from: Complexes
    from_to: Complexes
    to_from: Complexes
    to_to: Complexes
    link: Indices
    """The branch's row in the `Admittance`."""
    incident: Indices
    """The branches at each bus in turn."""
    incident_starts: Indices
    shunt: Complexes


class Island(NamedTuple):
    """Connected buses, as a list and as a mask."""

    buses: Indices
    inside: Bools


@view
def branches_at(wiring: Wiring, bus: int) -> Indices:
    """Open or closed."""
    return wiring.incident[wiring.incident_starts[bus] : wiring.incident_starts[bus + 1]]


@kernel
def far_end(wiring: Wiring, branch: int, bus: int) -> int:
    """The branch's other bus."""
    return int(wiring.end[branch] if wiring.start[branch] == bus else wiring.start[branch])


@kernel
def island_of(wiring: Wiring, closed: Bools, first_bus: int, space: Island) -> Island:
    """The buses that closed branches join to one. The result is a view of `space`."""
    buses, inside = space
    inside[:] = False
    buses[0], inside[first_bus] = first_bus, True
    visited, found = 0, 1
    while visited < found:
        for branch in branches_at(wiring, buses[visited]):
            neighbour = far_end(wiring, branch, buses[visited])
            if closed[branch] and not inside[neighbour]:
                buses[found], inside[neighbour] = neighbour, True
                found += 1
        visited += 1
    return Island(buses[:found], inside)


@entry
def label_islands(wiring: Wiring, closed: Bools) -> Ints:
    """For each bus, the first bus of its island."""
    size = len(wiring.shunt)
    labels, space = np.full(size, -1), Island(np.zeros(size, np.uint32), np.zeros(size, np.bool_))
    _fill_labels(wiring, closed, space, labels)
    return labels


@kernel
def _fill_labels(wiring: Wiring, closed: Bools, space: Island, labels: Ints) -> None:
    """Apart from its entry, which would release the uncounted view that `island_of` returns."""
    for first in range(len(labels)):
        if labels[first] < 0:
            for bus in island_of(wiring, closed, first, space).buses:
                labels[bus] = first


@kernel
def connect(admittance: Admittance, wiring: Wiring, closed: Bools, inside: Bools) -> None:
    """Fill in the admittance of the closed branches and the shunts at the buses `inside`."""
    for bus in range(len(inside)):
        admittance.own[bus] = wiring.shunt[bus] if inside[bus] else 0j
    admittance.first_second[:] = 0j
    admittance.second_first[:] = 0j
    for branch in range(len(closed)):
        if closed[branch] and inside[wiring.start[branch]]:
            add_branch(admittance, wiring, branch, 1.0)


@entry
def connect_all(admittance: Admittance, wiring: Wiring) -> None:
    """Fill in the base case's admittance."""
    closed, inside = np.ones(len(wiring.start), np.bool_), np.ones(len(wiring.shunt), np.bool_)
    connect(admittance, wiring, closed, inside)


@kernel
def add_branch(admittance: Admittance, wiring: Wiring, branch: int, sign: float) -> None:
    """Close a branch or, with a sign of -1, open it."""
    start, end, link = wiring.start[branch], wiring.end[branch], wiring.link[branch]
    forward, backward = sign * wiring.from_to[branch], sign * wiring.to_from[branch]
    admittance.own[start] += sign * wiring.from_from[branch]
    admittance.own[end] += sign * wiring.to_to[branch]
    if start == end:
        admittance.own[start] += forward + backward
    else:
        admittance.first_second[link] += forward if start < end else backward
        admittance.second_first[link] += backward if start < end else forward


@kernel
def branch_powers(wiring: Wiring, voltage: Complexes, branch: int) -> tuple[complex, complex]:
    """The power into a closed branch at its start, and at its end."""
    start, end = voltage[wiring.start[branch]], voltage[wiring.end[branch]]
    return (
        start * (wiring.from_from[branch] * start + wiring.from_to[branch] * end).conjugate(),
        end * (wiring.to_from[branch] * start + wiring.to_to[branch] * end).conjugate(),
    )


@kernel
def confine_regulators(
    system: System, original: Regulators, inside: Bools, online: Bools, slack: int
) -> None:
    """Give one island its slack, and silence the regulators that are outside it or offline.

    One whose target is outside holds its own bus instead.
    """
    system.slacks[0], regulators = slack, system.regulators
    for row, bus in enumerate(original.bus):
        q_min, q_max = original.q_min[row], original.q_max[row]
        if bus == slack:
            q_min, q_max = -math.inf, math.inf
        elif not (inside[bus] and online[bus]):
            q_min = q_max = 0.0
        regulators.q_min[row], regulators.q_max[row] = q_min, q_max
        reachable = inside[original.target[row]]
        regulators.target[row] = original.target[row] if reachable else bus
        regulators.target_slot[row] = original.target_slot[row] if reachable else bus
