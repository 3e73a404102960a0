"""Solves with the Jacobian at a given state, and with its transpose."""

from gridward.arrays import Complexes, Signs
from gridward.compiled import entry, kernel
from gridward.powerflow.kernels import block_lu
from gridward.powerflow.kernels.block_lu import Block, Matrix, Pattern
from gridward.powerflow.kernels.equations import mismatch, refactor
from gridward.powerflow.kernels.newton import start_at
from gridward.powerflow.kernels.system import System


@entry
def factorize_at(system: System, voltage: Complexes, limit: Signs) -> int:
    """Leave the state and its factors in the system. Gives how many pivots are reversed."""
    start_at(system.state, voltage, limit)
    mismatch(system)
    refactor(system)
    return block_lu.positive_pivots(system.jacobian)


@entry
def solve(pattern: Pattern, factors: Matrix, pairs: Complexes) -> Complexes:
    """x in L U x = b."""
    solution = pairs.copy()
    block_lu.solve(pattern, factors, solution)
    return solution


@kernel
def _transposed_times(block: Block, pair: complex) -> complex:
    return complex((block.by_real * pair.conjugate()).real, (block.by_imag * pair.conjugate()).real)


@entry
def solve_transposed(pattern: Pattern, factors: Matrix, pairs: Complexes) -> Complexes:
    """x in U' L' x = b. Edges are sorted by pivot."""
    x, edge = pairs.copy(), len(pattern.edge_pivot) - 1
    for it in range(edge + 1):
        x[pattern.edge_later[it]] -= _transposed_times(factors.upper[it], x[pattern.edge_pivot[it]])
    for pivot in range(len(x) - 1, -1, -1):
        while edge >= 0 and pattern.edge_pivot[edge] == pivot:
            x[pivot] -= _transposed_times(factors.lower[edge], x[pattern.edge_later[edge]])
            edge -= 1
        x[pivot] = _transposed_times(factors.diagonal[pivot], x[pivot])
    return x
