"""The elimination order of a network, and the fill and updates that follow from it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from gridward.arrays import Indices, Ints
from gridward.compiled import entry
from gridward.errors import TooLargeError
from gridward.powerflow.kernels.block_lu import BLOCK, Matrix, Pattern

MAX_UPDATES = 50_000_000


@dataclass(frozen=True, eq=False)
class Elimination:
    """A minimum-degree order, regrouped by level of its elimination tree."""

    position: Ints
    """Each node's place in the order."""
    pattern: Pattern

    @classmethod
    def of(cls, links: sparse.csr_array) -> "Elimination":
        """Order the nodes of a symmetric graph."""
        position, pivot, later = _minimum_degree(links)
        level = _tree_levels(len(position), pivot, later)
        regrouped = np.argsort(np.argsort(level, kind="stable"))
        edge_keys = np.sort(regrouped[pivot] * len(position) + regrouped[later])
        return cls(regrouped[position], _pattern(np.sort(level), edge_keys))

    def edges(self, pivot: Ints, later: Ints) -> Ints:
        """The edges that join the given positions."""
        size = len(self.position)
        keys = self.pattern.edge_pivot.astype(np.int64) * size + self.pattern.edge_later
        return np.searchsorted(keys, pivot * size + later)

    def slots(self, row: Ints, column: Ints) -> Ints:
        """Where `Matrix.slots` holds the blocks at the given positions."""
        edge = self.edges(np.minimum(row, column), np.maximum(row, column))
        return _slots(row, column, edge, len(self.position), len(self.pattern.edge_pivot))

    def new_matrix(self) -> Matrix:
        """Space for values on this pattern."""
        size, edges = len(self.position), len(self.pattern.edge_pivot)
        slots = np.zeros(size + 2 * edges, BLOCK)
        return Matrix(slots, slots[:size], slots[size : size + edges], slots[size + edges :])


def indices(values: Ints) -> Indices:
    """Positions in the type that kernels take."""
    return values.astype(np.uint32)


def _minimum_degree(links: sparse.csr_array) -> tuple[Ints, Ints, Ints]:
    """Each node's position, and the edges of the factor, sorted by pivot.

    SuperLU factorizes a diagonally dominant M-matrix on the graph: it never pivots off the diagonal
    of one, and no fill cancels.
    """
    dominant = sparse.diags_array(links.sum(axis=1) + 1e-6) - links
    factors = splu(
        sparse.csc_array(dominant),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        relax=1,
        options={"SymmetricMode": True},
    )
    later, pivot = factors.L.tocoo().coords
    below = later > pivot
    return factors.perm_c.astype(int), pivot[below].astype(int), later[below].astype(int)


@entry
def _tree_levels(size: int, pivot: Ints, later: Ints) -> Ints:
    """How many eliminations, one after another, must come before each node's."""
    level = np.zeros(size, np.int64)
    for edge in range(len(pivot)):
        level[later[edge]] = max(level[later[edge]], level[pivot[edge]] + 1)
    return level


def _slots(row: Ints, column: Ints, edge: Ints, size: int, edge_count: int) -> Ints:
    return np.where(row == column, row, size + edge + edge_count * (row > column))


def _pattern(level: Ints, edge_keys: Ints) -> Pattern:
    """Eliminating a pivot updates the block between each pair of its later neighbours."""
    size = len(level)
    pivot, later = np.divmod(edge_keys, size)
    pivot_edges = np.searchsorted(pivot, np.arange(size + 1))
    siblings = np.diff(pivot_edges)[pivot]
    edge_updates = np.concatenate([[0], np.cumsum(siblings)])
    if edge_updates[-1] > MAX_UPDATES:
        raise TooLargeError(
            f"the grid is too densely meshed: a factorization would take {edge_updates[-1]:,} "
            f"block updates, and the limit is {MAX_UPDATES:,}"
        )
    lower = np.repeat(np.arange(len(pivot)), siblings)
    upper = np.arange(len(lower)) - edge_updates[lower] + pivot_edges[pivot[lower]]
    row, column = later[lower], later[upper]
    edge = np.searchsorted(edge_keys, np.minimum(row, column) * size + np.maximum(row, column))
    level_pivots = np.searchsorted(level, np.arange(level[-1] + 2))
    return Pattern(
        level_pivots=indices(level_pivots),
        level_edges=indices(pivot_edges[level_pivots]),
        level_updates=indices(edge_updates[pivot_edges[level_pivots]]),
        edge_pivot=indices(pivot),
        edge_later=indices(later),
        update_slot=indices(_slots(row, column, edge, size, len(pivot))),
        update_lower=indices(lower),
        update_upper=indices(upper),
    )
