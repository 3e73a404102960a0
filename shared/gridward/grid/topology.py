"""Which buses are connected, which are energised, and which balance their islands."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from gridward.arrays import Bools, Ints
from gridward.grid.model import Grid


@dataclass(frozen=True, eq=False)
class Topology:
    """A grid's connectivity. Buses are given by their rows in `Grid.buses`."""

    from_rows: Ints
    to_rows: Ints
    closed: Bools
    """For each branch: in service, between energised buses."""
    island: Ints
    """For each bus: a label that it shares with the buses connected to it."""
    energized: Bools
    """For each bus: in service, in an island that has a voltage-regulating generator."""
    is_slack: Bools

    @classmethod
    def of(cls, grid: Grid) -> "Topology":
        """Find the islands of a grid, and a slack for each."""
        buses, branches, units = grid.buses, grid.branches, grid.generators
        from_rows, to_rows = grid.bus_rows(branches.from_bus), grid.bus_rows(branches.to_bus)
        closed = branches.in_service & buses.in_service[from_rows] & buses.in_service[to_rows]
        links = adjacency(len(buses), from_rows[closed], to_rows[closed])
        island = csgraph.connected_components(links, directed=False)[1].astype(np.int64)
        has_source = buses.in_service & (grid.sum_by_bus(units, units.regulates) > 0)
        energized = np.isin(island, island[has_source])
        is_slack = _choose_slacks(grid, island, has_source)
        return cls(from_rows, to_rows, closed & energized[from_rows], island, energized, is_slack)

    def neighbours(self) -> sparse.csr_array:
        """The symmetric bus-to-bus adjacency over closed branches."""
        return adjacency(len(self.island), self.from_rows[self.closed], self.to_rows[self.closed])


def adjacency(size: int, first: Ints, second: Ints) -> sparse.csr_array:
    """A symmetric matrix with a 1 for each linked pair of different nodes."""
    distinct = first != second
    ends = np.stack([first[distinct], second[distinct]])
    rows, columns = np.hstack([ends, ends[::-1]])
    matrix = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(size, size))
    matrix.data[:] = 1
    return matrix


def in_slack_order(grid: Grid, rows: Ints) -> Ints:
    """The buses by their claim to be an island's slack: capacity, then output, then id."""
    units = grid.generators
    capacity_mw = grid.sum_by_bus(units, units.p_max_mw)[rows]
    output_mw = grid.sum_by_bus(units, units.p_mw)[rows]
    return rows[np.lexsort((grid.buses.id[rows], -output_mw, -capacity_mw))]


def _choose_slacks(grid: Grid, island: Ints, has_source: Bools) -> Bools:
    """Keep the declared slacks. An island without one takes its bus of greatest capacity."""
    is_slack = grid.buses.is_slack & has_source
    ranked = in_slack_order(grid, np.flatnonzero(has_source & ~np.isin(island, island[is_slack])))
    is_slack[ranked[np.unique(island[ranked], return_index=True)[1]]] = True
    return is_slack
