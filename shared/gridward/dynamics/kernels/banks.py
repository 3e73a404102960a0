"""What every bank of devices has in common: its place in memory, and the trapezoidal rule.

Each block starts with its states, then their rates, then their anchors. A controller's signals come
next, and then the values that those are heading for.
"""

from typing import Any

import numpy as np

from gridward.arrays import Floats
from gridward.compiled import entry, kernel, view
from gridward.dynamics.kernels.lanes import run_at

STAGES = ("start", "inject", "measure", "respond", "relax", "switch")
NO_STAGE = 0
BANK = np.dtype(
    [
        (name, np.int64)
        for name in (
            *STAGES,  # addresses
            "first",
            "blocks",
            "block_size",
            "states_size",
            "signals_size",
            "substeps",
            "first_wire",
            "first_output_wire",
            "end_wire",
        )
    ]
)
Bank = Any
_STATES, _RATES, _ANCHORS, _SIGNALS = range(4)


@kernel
def run(memory: Floats, bank: Bank, address: int) -> None:
    """Run one stage of a bank's model, if it has that stage."""
    if address != NO_STAGE:
        run_at(address, memory, bank.first, bank.blocks)


@entry
def run_stage(memory: Floats, address: int, first: int, blocks: int) -> None:
    """`run`, from Python."""
    run_at(address, memory, first, blocks)


@view
def _part(memory: Floats, bank: Bank, block: int, part: int) -> Floats:
    start = np.uint64(bank.first + block * bank.block_size + part * bank.states_size)
    return memory[start : start + np.uint64(bank.states_size)]


@kernel
def anchor(memory: Floats, bank: Bank, step_s: float) -> None:
    """The known half of x1 = x0 + h/2 f(x0) + h/2 f(x1)."""
    for block in range(bank.blocks):
        state, rate = _part(memory, bank, block, _STATES), _part(memory, bank, block, _RATES)
        known = _part(memory, bank, block, _ANCHORS)
        for index in range(len(state)):
            known[index] = state[index] + step_s / 2 * rate[index]


@kernel
def correct(memory: Floats, bank: Bank, step_s: float) -> None:
    """One iteration towards x1. Two of them are Heun's method, unless the model relaxes them."""
    for block in range(bank.blocks):
        state, rate = _part(memory, bank, block, _STATES), _part(memory, bank, block, _RATES)
        known = _part(memory, bank, block, _ANCHORS)
        for index in range(len(state)):
            rate[index] = known[index] + step_s / 2 * rate[index] - state[index]
    run(memory, bank, bank.relax)
    for block in range(bank.blocks):
        state, change = _part(memory, bank, block, _STATES), _part(memory, bank, block, _RATES)
        for index in range(len(state)):
            state[index] += change[index]


@kernel
def move_signals(memory: Floats, bank: Bank, share: float) -> None:
    """Take a controller's signals a share of the way to the values that they are heading for."""
    size = np.uint64(bank.signals_size)
    for block in range(bank.blocks):
        start = np.uint64(bank.first + block * bank.block_size + _SIGNALS * bank.states_size)
        now, heading = memory[start : start + size], memory[start + size : start + size + size]
        for index in range(len(now)):
            now[index] += share * (heading[index] - now[index])
