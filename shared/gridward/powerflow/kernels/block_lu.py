"""Sparse LU on a fixed, structurally symmetric pattern of real 2x2 blocks.

A pair of real unknowns is held as one complex number, and a block as its two columns. Pivots are
taken in a fixed order, one level of the elimination tree at a time. Those in a level are
independent, so each stage is one flat loop.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridward.arrays import Complexes, Indices
from gridward.compiled import kernel
from gridward.intrinsics import add_scaled

BLOCK = np.dtype([("by_real", np.complex128), ("by_imag", np.complex128)], align=True)
Block = Any
Blocks = NDArray[np.void]


class Pattern(NamedTuple):
    """Where the factors are non-zero, and the order of the elimination.

    An edge joins a pivot to a later one, and has a block above and a block below the diagonal.
    Pivots, edges and updates are each sorted by level; `level_*` hold where each level starts.
    """

    level_pivots: Indices
    level_edges: Indices
    level_updates: Indices
    edge_pivot: Indices
    edge_later: Indices
    update_slot: Indices
    update_lower: Indices
    update_upper: Indices


class Matrix(NamedTuple):
    """Values on a `Pattern`. The three parts are views of `slots`."""

    slots: Blocks
    diagonal: Blocks
    upper: Blocks
    lower: Blocks


@kernel
def scaled(value: complex, factor: float) -> complex:
    """value * factor, without the two products by zero of a complex multiplication."""
    return complex(value.real * factor, value.imag * factor)


@kernel
def _times(block: Block, pair: complex) -> complex:
    return add_scaled(add_scaled(0j, block.by_real, pair.real), block.by_imag, pair.imag)


@kernel
def _minus_times(start: complex, block: Block, pair: complex) -> complex:
    return add_scaled(add_scaled(start, block.by_real, -pair.real), block.by_imag, -pair.imag)


@kernel
def _determinant(block: Block) -> float:
    first, second = block.by_real, block.by_imag
    return float(first.real * second.imag - second.real * first.imag)


@kernel
def _invert(block: Block) -> None:
    first, second = block.by_real, block.by_imag
    scale = 1.0 / _determinant(block)
    block.by_real = scaled(complex(second.imag, -first.imag), scale)
    block.by_imag = scaled(complex(-second.real, first.real), scale)


@kernel
def _premultiply(block: Block, left: Block) -> None:
    block.by_real, block.by_imag = _times(left, block.by_real), _times(left, block.by_imag)


@kernel
def _subtract_product(block: Block, left: Block, right: Block) -> None:
    block.by_real, block.by_imag = (
        _minus_times(block.by_real, left, right.by_real),
        _minus_times(block.by_imag, left, right.by_imag),
    )


@kernel
def _span(starts: Indices, level: int) -> range:
    return range(np.uint64(starts[level]), np.uint64(starts[level + 1]))


@kernel
def factorize(pattern: Pattern, matrix: Matrix) -> None:
    """A = L U in place, with a unit diagonal in U. `diagonal` receives the inverse of L's."""
    for level in range(len(pattern.level_pivots) - 1):
        for pivot in _span(pattern.level_pivots, level):
            _invert(matrix.diagonal[pivot])
        for edge in _span(pattern.level_edges, level):
            _premultiply(matrix.upper[edge], matrix.diagonal[pattern.edge_pivot[edge]])
        for update in _span(pattern.level_updates, level):
            _subtract_product(
                matrix.slots[pattern.update_slot[update]],
                matrix.lower[pattern.update_lower[update]],
                matrix.upper[pattern.update_upper[update]],
            )


@kernel
def positive_pivots(factors: Matrix) -> int:
    """How many have a positive determinant. The matrix's determinant is the product of theirs."""
    count = 0
    for pivot in range(len(factors.diagonal)):
        count += _determinant(factors.diagonal[pivot]) > 0
    return count


@kernel
def solve(pattern: Pattern, factors: Matrix, pairs: Complexes) -> None:
    """Overwrite b with the solution of L U x = b."""
    for level in range(len(pattern.level_pivots) - 1):
        for pivot in _span(pattern.level_pivots, level):
            pairs[pivot] = _times(factors.diagonal[pivot], pairs[pivot])
        for edge in _span(pattern.level_edges, level):
            pivot, later = pattern.edge_pivot[edge], pattern.edge_later[edge]
            pairs[later] = _minus_times(pairs[later], factors.lower[edge], pairs[pivot])
    for level in range(len(pattern.level_pivots) - 2, -1, -1):
        for edge in _span(pattern.level_edges, level):
            pivot, later = pattern.edge_pivot[edge], pattern.edge_later[edge]
            pairs[pivot] = _minus_times(pairs[pivot], factors.upper[edge], pairs[later])
