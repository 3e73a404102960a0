"""How far a small change of demand moves the limit that a trace has just found."""

import numpy as np

from gridward.arrays import Complexes, Floats
from gridward.compiled import entry
from gridward.powerflow.kernels.block_lu import Matrix, Pattern, solve
from gridward.powerflow.kernels.curve import Pin, fastest_coordinate, pinned

NOSE = -1


@entry
def limit_shifts(
    pattern: Pattern, factors: Matrix, sensitivity: Complexes, held: int, changes: Complexes
) -> Floats:
    """The change of the greatest lambda, for each row of `changes`.

    The limit stays where one coordinate x does: at a nose the fastest, and otherwise the voltage
    of bus `held`. So dlambda = -(dx/ddemand . change) / (dx/dlambda), with J dx = -change.
    """
    pin = fastest_coordinate(sensitivity) if held == NOSE else Pin(held, False)
    shifts = np.empty(len(changes))
    for row in range(len(changes)):
        moved = changes[row].copy()
        solve(pattern, factors, moved)
        shifts[row] = pinned(moved, pin) / pinned(sensitivity, pin)
    return shifts
