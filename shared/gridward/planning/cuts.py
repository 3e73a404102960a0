"""Which branches are the only way to some buses, and what those buses become without them.

In a depth-first tree that grows from the slacks, each subtree is a run of the visiting order. A
branch is such a bridge if it is the only one that leaves a subtree.
"""

import numpy as np
from scipy.sparse import csgraph

from gridward.arrays import Bools, Floats, Ints
from gridward.grid.topology import adjacency, in_slack_order
from gridward.planning.judge import first_slacks, reserve_pu
from gridward.planning.kernels.screening import NO_REGULATOR, Cuts
from gridward.powerflow.network import Network
from gridward.powerflow.ordering import indices


def find_cuts(network: Network) -> Cuts:
    """For each branch of the network's wiring."""
    order, subtree = _depth_first(network)
    place, wiring, size = np.argsort(order), network.wiring, len(order)
    upper, lower = np.sort([place[wiring.start], place[wiring.end]], axis=0)
    # Every branch joins a bus to one of its ancestors, and so leaves the subtrees between the two.
    net_leaving = np.bincount(lower, minlength=size) - np.bincount(upper, minlength=size)
    is_bridge = (_run_sums(net_leaving, lower, subtree[lower]) == 1) & (upper != lower)
    count = np.where(is_bridge, subtree[lower], 0)
    island = network.topology.island[network.bus_rows]
    slack_of_island = np.zeros(island.max() + 1, np.int64)
    slack_of_island[island[network.slacks]] = first_slacks(network)
    return Cuts(
        order=indices(order),
        first=lower,
        size=count,
        new_slack=_new_slacks(network, place, lower, count),
        old_slack=slack_of_island[island[wiring.start]],
        reserve=_run_sums(reserve_pu(network)[order], lower, count),
    )


def sum_cut_off(cuts: Cuts, values: Floats | Bools) -> Floats:
    """For each branch, the sum of a value over the buses that it cuts off."""
    return _run_sums(values[cuts.order], cuts.first, cuts.size)


def is_simple(network: Network, cuts: Cuts) -> Bools:
    """False for a loop, and for a cut that parts two slacks or a regulator from its target."""
    wiring, regulators, place = network.wiring, network.regulators, np.argsort(cuts.order)
    simple = wiring.start != wiring.end
    simple &= sum_cut_off(cuts, np.isin(np.arange(len(place)), network.slacks)) == 0
    for row in np.flatnonzero(regulators.bus != regulators.target):
        offsets = place[[regulators.bus[row], regulators.target[row]], None] - cuts.first
        source_cut, target_cut = (offsets >= 0) & (offsets < cuts.size)
        simple &= source_cut == target_cut
    return np.asarray(simple, bool)


def _depth_first(network: Network) -> tuple[Ints, Ints]:
    """The buses in visiting order, and the size of each one's subtree."""
    wiring, root = network.wiring, len(network.bus_rows)
    slacks = network.slacks[np.unique(first_slacks(network))]
    starts, ends = np.r_[wiring.start, slacks], np.r_[wiring.end, np.full(len(slacks), root)]
    links = adjacency(root + 1, starts.astype(np.int64), ends)
    visited, parents = csgraph.depth_first_order(links, root)
    order, parent, sizes = visited[1:].astype(np.int64), parents.tolist(), [1] * (root + 1)
    for bus in order[::-1].tolist():
        sizes[parent[bus]] += sizes[bus]
    return order, np.array(sizes)[order]


def _run_sums(values: Floats | Ints | Bools, first: Ints, count: Ints) -> Floats:
    """Each run is summed by itself, so that a run of zeros gives exactly 0."""
    edges = np.stack([first, first + count], axis=1).ravel()
    return np.where(count > 0, np.add.reduceat(np.append(values, 0.0), edges)[::2], 0.0)


def _new_slacks(network: Network, place: Ints, first: Ints, count: Ints) -> Ints:
    sources = network.regulators.bus
    ranked = network.position[in_slack_order(network.grid, network.bus_rows[sources])]
    rank = np.full(len(place), len(ranked))
    rank[place[ranked]] = np.arange(len(ranked))
    regulator_at = np.zeros(len(place), np.int64)
    regulator_at[sources] = np.arange(len(sources))
    by_rank, found = (
        np.append(regulator_at[ranked], NO_REGULATOR),
        np.full(len(first), NO_REGULATOR),
    )
    for branch in np.flatnonzero(count):
        found[branch] = by_rank[rank[first[branch] : first[branch] + count[branch]].min()]
    return found
