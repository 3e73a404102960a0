"""The power-flow equations and their derivatives.

At every bus, F = V conj(Y V) + demand(|V|) - j Q_regulator = 0, in the unknowns d|V|/|V| and
d(angle). Slack angles and regulated voltages are held by stiff springs on the Jacobian, so that a
bus changes its type without changing the pattern.
"""

import math

from gridward.arrays import Complexes
from gridward.compiled import entry, kernel
from gridward.powerflow.kernels import block_lu
from gridward.powerflow.kernels.block_lu import Block, scaled
from gridward.powerflow.kernels.system import (
    AT_MAXIMUM,
    REGULATING,
    RIGID,
    Admittance,
    Demand,
    Regulators,
    State,
    System,
)

# Added to every pivot, because the fixed order cannot step round a zero one, such as a bus whose
# reactances cancel. The mismatch is exact, so Newton's method removes the error that this makes.
_PIVOT_SHIFT = 1e-8


@kernel
def times_j(value: complex) -> complex:
    """j * value."""
    return complex(-value.imag, value.real)


@kernel
def squared(value: complex) -> float:
    """|value|^2."""
    return value.real * value.real + value.imag * value.imag


@kernel
def demand_at(demand: Demand, bus: int, magnitude: float) -> complex:
    """power + current |V| + impedance |V|^2."""
    varying = demand.current[bus] + scaled(demand.impedance[bus], magnitude)
    return complex(demand.power[bus] + scaled(varying, magnitude))


@kernel
def q_limit(regulators: Regulators, row: int, side: int) -> float:
    """The reactive limit on the given side."""
    return float(regulators.q_max[row] if side == AT_MAXIMUM else regulators.q_min[row])


@kernel
def mismatch(system: System) -> float:
    """Put -F in `step`, and return its Euclidean norm. A regulator counts by its voltage error."""
    _outflow(system.admittance, system.state.voltage, system.power)
    state, regulators, step = system.state, system.regulators, system.step
    for bus in range(len(step)):
        step[bus] = -system.power[bus] - demand_at(system.demand, bus, state.magnitude[bus])
    for slack in system.slacks:
        step[slack] = complex(0.0, step[slack].imag)
    for row, bus in enumerate(regulators.bus):
        state.q_output[row] = -step[bus].imag
        step[bus] = complex(step[bus].real, _regulator_error(regulators, state, row))
    total = 0.0
    for error in step:
        total += squared(error)
    for row, bus in enumerate(regulators.bus):
        if state.limit[row] == REGULATING:
            step[bus] = complex(step[bus].real, step[bus].imag * regulators.stiffness[row])
    return math.sqrt(total)


@kernel
def _outflow(admittance: Admittance, voltage: Complexes, power: Complexes) -> None:
    current = power
    for bus in range(len(voltage)):
        current[bus] = admittance.own[bus] * voltage[bus]
    for link in range(len(admittance.first)):
        first, second = admittance.first[link], admittance.second[link]
        current[first] += admittance.first_second[link] * voltage[second]
        current[second] += admittance.second_first[link] * voltage[first]
    for bus in range(len(voltage)):
        power[bus] = voltage[bus] * current[bus].conjugate()


@entry
def outflow(admittance: Admittance, voltage: Complexes, power: Complexes) -> None:
    """Fill `power` with S = V conj(Y V)."""
    _outflow(admittance, voltage, power)


@kernel
def _regulator_error(regulators: Regulators, state: State, row: int) -> float:
    if state.limit[row] == REGULATING:
        return voltage_shortfall(regulators, state, row, state.q_output[row])
    return float(q_limit(regulators, row, state.limit[row]) - state.q_output[row])


@kernel
def voltage_shortfall(regulators: Regulators, state: State, row: int, q_output: float) -> float:
    """How far the target is below the voltage at which the regulator would supply `q_output`."""
    below_setpoint = regulators.setpoint[row] - state.magnitude[regulators.target[row]]
    return float(below_setpoint - q_output / regulators.stiffness[row])


@kernel
def assemble(system: System) -> None:
    """Fill in the Jacobian of F, at the state of the last `mismatch`."""
    admittance, state, jacobian = system.admittance, system.state, system.jacobian
    for slot in range(len(jacobian.diagonal), len(jacobian.slots)):
        _set_mutual(jacobian.slots[slot], 0j)
    for link, edge in enumerate(admittance.edge):
        first, second = (
            state.voltage[admittance.first[link]],
            state.voltage[admittance.second[link]],
        )
        product = first * second.conjugate()
        _set_mutual(jacobian.upper[edge], product * admittance.first_second[link].conjugate())
        _set_mutual(jacobian.lower[edge], (product * admittance.second_first[link]).conjugate())
    for bus in range(len(state.voltage)):
        _set_own(jacobian.diagonal[bus], system, bus)
    for slack in system.slacks:
        _stiffen_angle(jacobian.diagonal[slack])
    regulators = system.regulators
    for row, slot in enumerate(regulators.target_slot):
        if state.limit[row] == REGULATING:
            stiffness = regulators.stiffness[row] * state.magnitude[regulators.target[row]]
            _stiffen_magnitude(jacobian.slots[slot], stiffness)


@kernel
def _set_mutual(block: Block, term: complex) -> None:
    """With T = V_i conj(Y_ik V_k): |V_k| dF_i/d|V_k| = T, and dF_i/d(angle_k) = -j T."""
    block.by_real = term
    block.by_imag = -times_j(term)


@kernel
def _set_own(block: Block, system: System, bus: int) -> None:
    """With T = |V|^2 conj(Y_ii): |V| dF/d|V| = S + T + |V| demand'; dF/d(angle) = j (S - T)."""
    magnitude, power, demand = system.state.magnitude[bus], system.power[bus], system.demand
    term = scaled(system.admittance.own[bus].conjugate(), magnitude * magnitude)
    demand_slope = demand.current[bus] + scaled(demand.impedance[bus], 2 * magnitude)
    block.by_real = power + term + scaled(demand_slope, magnitude) + complex(0.0, _PIVOT_SHIFT)
    block.by_imag = times_j(power - term) + complex(_PIVOT_SHIFT, 0.0)


@kernel
def _stiffen_angle(block: Block) -> None:
    block.by_imag += complex(RIGID, 0.0)


@kernel
def _stiffen_magnitude(block: Block, stiffness: float) -> None:
    block.by_real += complex(0.0, stiffness)


@kernel
def refactor(system: System) -> None:
    """Factorize the Jacobian at the state of the last `mismatch`."""
    assemble(system)
    block_lu.factorize(system.pattern, system.jacobian)


@kernel
def move(state: State, direction: Complexes, length: float) -> None:
    """With d = length * direction: V <- V (1 + Re d) exp(j Im d).

    The rotation is the (2, 2) Pade approximant: it has modulus 1 and needs no sine or cosine.
    """
    for bus in range(len(direction)):
        stretch, angle = 1.0 + length * direction[bus].real, length * direction[bus].imag
        half_turn = complex(1.0 - angle * angle * (1.0 / 12.0), 0.5 * angle)
        state.voltage[bus] *= scaled(half_turn * half_turn, stretch / squared(half_turn))
        state.magnitude[bus] *= stretch


@kernel
def copy_state(source: State, destination: State) -> None:
    """Overwrite one state with another."""
    for bus in range(len(source.voltage)):
        destination.voltage[bus] = source.voltage[bus]
        destination.magnitude[bus] = source.magnitude[bus]
    for row in range(len(source.limit)):
        destination.limit[row] = source.limit[row]
        destination.q_output[row] = source.q_output[row]
