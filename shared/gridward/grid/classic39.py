"""The 39-bus system as the cascading-failure paper has it."""

from dataclasses import replace

import numpy as np

from gridward.grid.model import Grid

NAME = "case39paper"
# For each line in the classic order, its row in MATPOWER 8's case39. Transformers come last.
_LINE_ROWS = [1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 15, 16, 17, 18, 19, 23, 24, 25, 26, 27, 28]
_LINE_ROWS += [29, 30, 31, 35, 36, 38, 40, 42, 43, 44, 45]
_TRANSFORMER_ROWS = [21, 22, 14, 20, 33, 34, 37, 39, 41, 5, 46, 32]
_BUSES_WITHOUT_LOAD = (1, 9)


def classic(case39: Grid) -> Grid:
    """19 loads of 6,150.1 MW, and the classic line numbers."""
    branches = case39.branches.take(np.array(_LINE_ROWS + _TRANSFORMER_ROWS) - 1)
    return replace(
        case39,
        name=NAME,
        branches=replace(branches, id=case39.branches.id),
        loads=case39.loads.take(~np.isin(case39.loads.bus, _BUSES_WITHOUT_LOAD)),
    )
