"""Reactive limits: a regulator is held at a limit, and released when its voltage says so."""

import math

from gridward.compiled import kernel
from gridward.powerflow.kernels.block_lu import scaled
from gridward.powerflow.kernels.equations import q_limit, voltage_shortfall
from gridward.powerflow.kernels.system import (
    AT_MAXIMUM,
    AT_MINIMUM,
    REGULATING,
    RIGID,
    Regulators,
    State,
)

SIDES = (AT_MAXIMUM, AT_MINIMUM)
HEADROOM_TOLERANCE = 1e-6
# Headroom is in pu of reactive power. A voltage counts at about a strong bus's sensitivity.
_Q_PER_VOLTAGE = 100.0


@kernel
def headroom(regulators: Regulators, state: State, row: int, side: int) -> float:
    """How far a regulator is from switching at its limit on one side; negative once it should."""
    limit = q_limit(regulators, row, side)
    if state.limit[row] == REGULATING:
        return float(side * (limit - state.q_output[row]))
    if state.limit[row] != side or regulators.q_min[row] == regulators.q_max[row]:
        return math.inf
    return side * _Q_PER_VOLTAGE * voltage_shortfall(regulators, state, row, limit)


@kernel
def headroom_slope(regulators: Regulators, state: State, row: int, side: int) -> float:
    """The derivative of `headroom` by the relative change of the target's voltage."""
    per_voltage = regulators.stiffness[row] if state.limit[row] == REGULATING else -_Q_PER_VOLTAGE
    return float(side * per_voltage * state.magnitude[regulators.target[row]])


@kernel
def hold_setpoint(regulators: Regulators, state: State, row: int) -> None:
    """Put a rigidly regulated bus exactly at its setpoint."""
    if state.limit[row] == REGULATING and regulators.stiffness[row] == RIGID:
        bus, setpoint = regulators.bus[row], regulators.setpoint[row]
        state.voltage[bus] = scaled(state.voltage[bus], setpoint / state.magnitude[bus])
        state.magnitude[bus] = setpoint


@kernel
def switch(regulators: Regulators, state: State, row: int, side: int) -> None:
    """Hold a regulator at the limit on one side, or release it from there."""
    state.limit[row] = side if state.limit[row] == REGULATING else REGULATING
    hold_setpoint(regulators, state, row)


@kernel
def least_headroom(regulators: Regulators, state: State) -> float:
    """The headroom of the regulator nearest to switching, or furthest past it."""
    least = math.inf
    for row in range(len(regulators.bus)):
        for side in SIDES:
            least = min(least, headroom(regulators, state, row, side))
    return least


@kernel
def switch_all_below(regulators: Regulators, state: State, threshold: float) -> None:
    """Switch every regulator whose headroom is at or below the threshold."""
    for row in range(len(regulators.bus)):
        for side in SIDES:
            if headroom(regulators, state, row, side) <= threshold:
                switch(regulators, state, row, side)
                break
