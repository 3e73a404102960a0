"""Whether started devices are at rest, and how short a step they need."""

import numpy as np

from gridward.arrays import Floats
from gridward.dynamics.bank import Bank
from gridward.dynamics.models.device import Controller, Kind
from gridward.dynamics.validation import describe
from gridward.errors import InvalidInputError
from gridward.grid.model import Grid

_AT_REST = 1e-6
_NUDGE = 1e-7
# The greatest |lambda| h at which Heun's method still follows a decay, and an oscillation.
_LONGEST_DECAY, _LONGEST_TURN = 1.2, 0.4
_MOST_STEPS_PER_S = 200_000
_EVERY_STAGE = ("inject", "measure", "respond")


@np.errstate(invalid="ignore")
def check_at_rest(grid: Grid, bank: Bank) -> None:
    """Refuse a device whose equations would move a state or its output, and say which."""
    states = list(bank.model.fields(Kind.STATE))
    watched = [*states, *([bank.model.DRIVES] if issubclass(bank.model, Controller) else [])]
    needed = {name: bank[name] for name in watched}
    bank.run(*_EVERY_STAGE)
    problems = [
        (~np.isfinite(before), "it has no steady state at this voltage and power")
        for before in needed.values()
    ]
    for name, before in needed.items():
        outside = abs(bank[name] - before) > _AT_REST
        problems.append((outside, f"its {name} needs {before[outside.argmax()]:.4g}, past a limit"))
    problems += [(~(abs(bank[f"rate.{it}"]) < _AT_REST), f"its {it} drifts") for it in states]
    for wrong, problem in problems:
        if wrong.any():
            devices = describe(grid, bank.model, bank.devices.rows[wrong])
            raise InvalidInputError(f"{devices} does not initialise: {problem}", "dynamics")


@np.errstate(invalid="ignore", over="ignore")
def steps_needed_per_s(grid: Grid, bank: Bank) -> float:
    """From the eigenvalues of each device, with its terminal voltage or its signals held."""
    states = list(bank.model.fields(Kind.STATE))
    if not states:
        return 0.0
    # Nudged both ways, because a device that starts on a limit is free in only one.
    jacobians = np.array([_jacobians(bank, states, nudge) for nudge in (_NUDGE, -_NUDGE)])
    modes = np.linalg.eigvals(np.nan_to_num(jacobians, nan=1e30, posinf=1e30, neginf=-1e30))
    needed = np.maximum(abs(modes.real) / _LONGEST_DECAY, abs(modes.imag) / _LONGEST_TURN)
    needed = needed.max(axis=(0, 2))
    if needed.max() > _MOST_STEPS_PER_S:
        devices = describe(grid, bank.model, bank.devices.rows[needed > _MOST_STEPS_PER_S])
        raise InvalidInputError(
            f"{devices} has a loop that settles in microseconds; check its time constants",
            "dynamics",
        )
    return float(needed.max())


def _jacobians(bank: Bank, states: list[str], nudge: float) -> Floats:
    """Devices by rates by states."""
    at_rest, columns = bank.memory[bank.span].copy(), []
    before = np.array([bank[f"rate.{name}"] for name in states])
    for name in states:
        bank[name] += nudge
        bank.run(*_EVERY_STAGE)
        columns.append((np.array([bank[f"rate.{it}"] for it in states]) - before) / nudge)
        bank.memory[bank.span] = at_rest
    return np.array(columns).T
