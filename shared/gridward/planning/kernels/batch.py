"""Newton's method on `LANES` branch outages at once, from the base case.

Each lane has its own voltages and Jacobian. The admittances are shared: a lane opens its branch by
giving back, at each end, the power that the branch takes. The regulators' states are shared too,
so a lane's voltages are only a start, which the plain solver then confirms or improves.
"""

from typing import Any, NamedTuple

import numpy as np

from gridward.arrays import Complexes, Ints
from gridward.compiled import allocator, kernel
from gridward.planning.kernels.lanes import LANES, VECTOR_BYTES, as_wide, in_lane, lane_numbers
from gridward.powerflow.kernels import block_lu
from gridward.powerflow.kernels.block_lu import Matrix, scaled
from gridward.powerflow.kernels.equations import (
    assemble,
    copy_state,
    mismatch,
    move,
    squared,
    times_j,
)
from gridward.powerflow.kernels.system import Demand, State, System

_MAX_ITERATIONS = 10


class Ends(NamedTuple):
    """The ends at which branches open, with S = V_bus conj(own V_bus + mutual V_other)."""

    lane: Ints
    bus: Ints
    other: Ints
    edge: Ints
    own: Complexes
    mutual: Complexes


@allocator
def _wide_zeros(plain: Any) -> Any:
    memory = np.zeros(plain.nbytes * LANES + VECTOR_BYTES, np.uint8)
    return as_wide(memory[VECTOR_BYTES - np.int64(memory.ctypes.data) % VECTOR_BYTES :], plain)


@allocator
def widened(system: System) -> System:
    """Space for a batch on the same network, at the same demand."""
    state, demand, slots = system.state, system.demand, _wide_zeros(system.jacobian.slots)
    power = _wide_zeros(demand.power)
    for bus in range(len(power)):
        power[bus] = demand.power[bus]
    buses, lower = len(power), len(power) + len(system.jacobian.upper)
    voltage, magnitude = _wide_zeros(state.voltage), _wide_zeros(state.magnitude)
    return System(
        system.admittance,
        system.regulators,
        system.slacks,
        Demand(power, demand.current, demand.impedance),
        State(voltage, magnitude, state.limit.copy(), _wide_zeros(state.q_output)),
        _wide_zeros(system.power),
        _wide_zeros(system.step),
        system.pattern,
        Matrix(slots, slots[:buses], slots[buses:lower], slots[lower:]),
        system.tolerance,
    )


@kernel
def _terms(voltage: Complexes, ends: Ends, row: int) -> tuple[complex, complex]:
    """S = T + M at one end, with T = |V|^2 conj(own). Both are 0 in every other lane."""
    here, there = voltage[ends.bus[row]], voltage[ends.other[row]]
    share = lane_numbers() == ends.lane[row]
    own = scaled(ends.own[row].conjugate(), squared(here))
    return scaled(own, share), scaled(here * (ends.mutual[row] * there).conjugate(), share)


@kernel
def _mismatch(batch: System, base: System, ends: Ends, count: int) -> Any:
    power = batch.demand.power
    for row in range(count):
        own, mutual = _terms(batch.state.voltage, ends, row)
        power[ends.bus[row]] -= own + mutual
    error = mismatch(batch)
    for row in range(count):
        power[ends.bus[row]] = base.demand.power[ends.bus[row]]
    return error


@kernel
def _refactor(batch: System, ends: Ends, count: int) -> None:
    """Less dS: 2 T + M and j M by the bus's own magnitude and angle; M and -j M by the other's."""
    assemble(batch)
    jacobian = batch.jacobian
    for row in range(count):
        own, mutual = _terms(batch.state.voltage, ends, row)
        side = jacobian.upper if ends.bus[row] < ends.other[row] else jacobian.lower
        here, there = jacobian.diagonal[ends.bus[row]], side[ends.edge[row]]
        here.by_real -= own + own + mutual
        here.by_imag -= times_j(mutual)
        there.by_real -= mutual
        there.by_imag += times_j(mutual)
    block_lu.factorize(batch.pattern, jacobian)


@kernel
def solve_batch(batch: System, base: System, ends: Ends, count: int) -> Any:
    """With the first `count` ends open, iterate as far as is useful. Gives each lane's error."""
    copy_state(base.state, batch.state)
    error = _mismatch(batch, base, ends, count)
    previous_error = 0.0 * error
    for _ in range(_MAX_ITERATIONS):
        unfinished = slow = False
        for lane in range(LANES):
            now = in_lane(error, lane)
            if now > batch.tolerance:
                unfinished = True
                # The factors are kept if two more steps at this rate would do.
                slow |= now * (now / in_lane(previous_error, lane)) ** 2 > batch.tolerance
        if not unfinished:
            break
        if slow:
            _refactor(batch, ends, count)
        block_lu.solve(batch.pattern, batch.jacobian, batch.step)
        move(batch.state, batch.step, 1.0)
        previous_error, error = error, _mismatch(batch, base, ends, count)
    return error


@kernel
def copy_lane(batch: State, lane: int, state: State) -> None:
    """Overwrite a plain state's voltages with those of one lane."""
    for bus in range(len(state.voltage)):
        state.voltage[bus] = in_lane(batch.voltage[bus], lane)
        state.magnitude[bus] = in_lane(batch.magnitude[bus], lane)
