"""Limits that a device starts outside of, as those in real files often are at some load level."""

import numpy as np

from gridward.dynamics.bank import Bank
from gridward.dynamics.validation import describe
from gridward.grid.model import Grid

_ROUNDING = 1e-9


def order_limits(grid: Grid, bank: Bank) -> list[str]:
    """Swap a pair that is the wrong way round, before the start. Returns a note on each."""
    notes = []
    for low, high, _ in bank.model.LIMITS:
        if low and high and (swapped := bank[low] > bank[high]).any():
            bank[low], bank[high] = np.sort([bank[low], bank[high]], axis=0)
            devices = describe(grid, bank.model, bank.devices.rows[swapped])
            notes.append(f"{devices}: {low} is above {high}, so they are swapped")
    return notes


def admit_start(grid: Grid, bank: Bank) -> list[str]:
    """Move a limit just as far as the power flow needs, which leaves no room beyond it."""
    notes = []
    for low, high, needed in bank.model.LIMITS:
        values = bank[needed] if isinstance(needed, str) else needed(bank)
        for name, side in ((low, -1), (high, 1)):
            if name and (past := side * (values - bank[name]) > _ROUNDING).any():
                bank[name] = np.where(past, values, bank[name])
                devices = describe(grid, bank.model, bank.devices.rows[past])
                notes.append(f"{devices}: the start is past {name}, which is moved to it")
    return notes
