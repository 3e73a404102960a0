"""Newton's method, and the loop of reactive limits around it."""

import math

from gridward.arrays import Complexes, Signs
from gridward.compiled import entry, kernel
from gridward.intrinsics import Handle
from gridward.powerflow.kernels import block_lu
from gridward.powerflow.kernels.equations import mismatch, move, refactor, squared
from gridward.powerflow.kernels.limits import (
    HEADROOM_TOLERANCE,
    hold_setpoint,
    least_headroom,
    switch_all_below,
)
from gridward.powerflow.kernels.system import AT_MAXIMUM, REGULATING, Demand, State, System

# A solve returns its number of iterations, or one of these.
DIVERGED = -1
LIMITS_UNSETTLED = -2
IMPLAUSIBLE = -3

# How reactive limits are applied.
IGNORE_LIMITS = 0
SWITCH_TOGETHER = 1
SWITCH_WORST_FIRST = 2
RULES_WITH_LIMITS = (SWITCH_TOGETHER, SWITCH_WORST_FIRST)
RULES_WITHOUT_LIMITS = (IGNORE_LIMITS,)

_MAX_ITERATIONS = 30
_MAX_ROUNDS_TOGETHER = 20
_HOPELESS_GROWTH = 1e4
_LOWEST_PLAUSIBLE_PU = 0.1
_HIGHEST_PLAUSIBLE_PU = 3.0
_REUSE_BELOW_RATIO = 0.03


@kernel
def factors_still_serve(error: float, previous_error: float) -> bool:
    """A solve with old factors costs a third of a full iteration: keep them while they work."""
    return error < _REUSE_BELOW_RATIO * previous_error


@kernel
def is_plausible(state: State) -> bool:
    """False for the solutions near 0 V or far above nominal that the equations also have."""
    for magnitude in state.magnitude:
        if not _LOWEST_PLAUSIBLE_PU < magnitude < _HIGHEST_PLAUSIBLE_PU:
            return False
    return True


@kernel
def newton(system: System) -> int:
    """Solve F = 0 from the present state, with the regulators as they stand."""
    previous_error, least_error = 0.0, math.inf
    for iteration in range(_MAX_ITERATIONS):
        error = mismatch(system)
        if error <= system.tolerance:
            return iteration if is_plausible(system.state) else IMPLAUSIBLE
        if not error < _HOPELESS_GROWTH * max(least_error, 1.0):
            break
        if not factors_still_serve(error, previous_error):
            refactor(system)
        block_lu.solve(system.pattern, system.jacobian, system.step)
        move(system.state, system.step, 1.0)
        previous_error, least_error = error, min(error, least_error)
    return DIVERGED


@kernel
def settle(system: System, limit_rule: int) -> int:
    """Solve, and switch regulators and solve again until each is on the right side of its limit."""
    regulators, state = system.regulators, system.state
    _prepare_regulators(system, limit_rule)
    total = 0
    for round_ in range(_MAX_ROUNDS_TOGETHER + 4 * len(regulators.bus)):
        iterations = newton(system)
        if iterations < 0:
            return iterations
        total += iterations
        if limit_rule == IGNORE_LIMITS:
            return total
        least = least_headroom(regulators, state)
        if least >= -HEADROOM_TOLERANCE:
            return total
        # Switching together can cycle, so after a while only the worst go.
        together = limit_rule == SWITCH_TOGETHER and round_ < _MAX_ROUNDS_TOGETHER
        switch_all_below(regulators, state, -HEADROOM_TOLERANCE if together else 0.999 * least)
    return LIMITS_UNSETTLED


@kernel
def _prepare_regulators(system: System, limit_rule: int) -> None:
    regulators, state = system.regulators, system.state
    for row in range(len(regulators.bus)):
        if limit_rule == IGNORE_LIMITS:
            state.limit[row] = REGULATING
        elif regulators.q_min[row] == regulators.q_max[row]:
            state.limit[row] = AT_MAXIMUM
        hold_setpoint(regulators, state, row)


@kernel
def start_at(state: State, voltage: Complexes, limit: Signs) -> None:
    """Set the voltages and the regulators' states."""
    for bus in range(len(voltage)):
        state.voltage[bus] = voltage[bus]
        state.magnitude[bus] = math.sqrt(squared(voltage[bus]))
    for row in range(len(limit)):
        state.limit[row] = limit[row]


@entry
def solve_from(handle: Handle[System], voltage: Complexes, limit: Signs, limit_rule: int) -> int:
    """Solve from the given start, leaving the solution in the system."""
    system = handle.value
    start_at(system.state, voltage, limit)
    return settle(system, limit_rule)


@entry
def reversed_pivots(handle: Handle[System]) -> int:
    """A sign that the last solution is on the lower side of a nose.

    A pivot's determinant is about -(dP/d(angle)) (dQ/d|V|), and each nose turns one of them over.
    """
    system = handle.value
    refactor(system)
    return block_lu.positive_pivots(system.jacobian)


@entry
def solve_each(
    handle: Handle[System], demands: Demand, voltages: Complexes, limits: Signs, limit_rule: int
) -> int:
    """Solve for each row of `demands` in turn, from the row of `voltages` and `limits` before it.

    Row 0 of those two is the start. Returns how many were solved before the first that was not.
    """
    demand, state = handle.value.demand, handle.value.state
    for row in range(len(demands.power)):
        for bus in range(len(demand.power)):
            demand.power[bus] = demands.power[row, bus]
            demand.current[bus] = demands.current[row, bus]
            demand.impedance[bus] = demands.impedance[row, bus]
        if solve_from(handle, voltages[row], limits[row], limit_rule) < 0:
            return row
        for bus in range(len(state.voltage)):
            voltages[row + 1, bus] = state.voltage[bus]
        for regulator in range(len(state.limit)):
            limits[row + 1, regulator] = state.limit[regulator]
    return len(demands.power)
