"""Time steps. Plants are Norton sources on a linear network; controllers follow their machines."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridward.arrays import Complexes, Floats, Indices, Ints, Singles
from gridward.compiled import entry, kernel, routine
from gridward.dynamics.kernels.banks import Bank, anchor, correct, move_signals, run
from gridward.dynamics.kernels.lanes import LANES
from gridward.intrinsics import Handle, by_reference
from gridward.powerflow.kernels.block_lu import Matrix, Pattern, factorize, solve
from gridward.powerflow.kernels.equations import squared

# A plant's rows, from that of its terminal.
_V_IMAG, _SOURCE_REAL, _SOURCE_IMAG = (np.uint32(row * LANES) for row in (1, 2, 3))
_VOLTAGE_TOLERANCE_PU = 1e-6
_MAX_NETWORK_ITERATIONS = 200
_IMPLAUSIBLE_PU = 10.0


class Rig(NamedTuple):
    """A network with its devices. Indices other than `plant_bus` are into `memory`."""

    memory: Floats
    plants: NDArray[np.void]
    controllers: NDArray[np.void]
    """In the order in which they feed each other."""
    wire_from: Indices
    wire_to: Indices
    plant_bus: Indices
    plant_terminal: Indices
    step_slots: Indices
    """Where devices read the length of the step."""
    probes: Indices
    """What is recorded beside the voltages."""
    voltage: Complexes
    current: Complexes
    admittance: Complexes
    """Of the intact network with its devices, in the order of `Matrix.slots`."""
    pattern: Pattern
    factors: Matrix
    iterates: bool
    """Whether any source depends on its voltage."""


class Period(NamedTuple):
    """A time in which the network does not change. It has a frame at each end."""

    changed_slots: Ints
    changes: Complexes
    """From the intact network."""
    step_s: float
    steps_per_frame: int
    voltages: Complexes
    """Filled in: frames by buses."""
    readings: Singles
    """Filled in: frames by probes."""


@entry
def run_period(handle: Handle[Rig], period: Period) -> int:
    """Go on from the present states. Returns the frames recorded: fewer if the solution failed."""
    rig = by_reference(handle.value)
    _switch(rig, period)
    solved = _solve_network(rig)
    _follow_machines(rig, 0.0)
    for frame in range(len(period.voltages)):
        if not (solved and _record(rig, period.voltages[frame], period.readings[frame])):
            return frame
        if frame + 1 < len(period.voltages):
            for _ in range(period.steps_per_frame):
                solved &= _step(rig, period.step_s)
    return len(period.voltages)


@kernel
def _switch(rig: Rig, period: Period) -> None:
    blocks = rig.factors.slots
    for slot, admittance in enumerate(rig.admittance):
        blocks[slot].by_real = admittance
    for index, slot in enumerate(period.changed_slots):
        blocks[slot].by_real += period.changes[index]
    for slot in range(len(blocks)):
        blocks[slot].by_imag = 1j * blocks[slot].by_real
    factorize(rig.pattern, rig.factors)
    for slot in rig.step_slots:
        rig.memory[slot] = period.step_s


@kernel
def _step(rig: Rig, step_s: float) -> bool:
    """Predict the plants, take the controllers across the step, and correct the plants."""
    for bank in rig.plants:
        anchor(rig.memory, bank, step_s)
        correct(rig.memory, bank, step_s)
    solved = _solve_network(rig)
    _follow_machines(rig, step_s)
    for bank in rig.plants:
        correct(rig.memory, bank, step_s)
    solved &= _solve_network(rig)
    for bank in rig.plants:
        run(rig.memory, bank, bank.switch)
        run(rig.memory, bank, bank.respond)
    return solved


@routine
def _solve_network(rig: Rig) -> bool:
    """Y V = I(x, V), by substitution if the sources depend on V."""
    memory, voltage, current = rig.memory, rig.voltage, rig.current
    for _ in range(_MAX_NETWORK_ITERATIONS):
        for bank in rig.plants:
            run(memory, bank, bank.inject)
        current[:] = 0j
        for plant, at in enumerate(rig.plant_terminal):
            source = complex(memory[at + _SOURCE_REAL], memory[at + _SOURCE_IMAG])
            current[rig.plant_bus[plant]] += source
        solve(rig.pattern, rig.factors, current)
        change = _adopt(voltage, current, rig.iterates)
        for plant, at in enumerate(rig.plant_terminal):
            terminal = voltage[rig.plant_bus[plant]]
            memory[at], memory[at + _V_IMAG] = terminal.real, terminal.imag
        if change < _VOLTAGE_TOLERANCE_PU**2:
            for bank in rig.plants:
                run(memory, bank, bank.measure)
            return True
    return False


@kernel
def _adopt(voltage: Complexes, solved: Complexes, compare: bool) -> float:
    """Copy the solution. Returns the square of its greatest change, if that is asked for."""
    change = 0.0
    if compare:
        for bus in range(len(voltage)):
            change = max(change, squared(solved[bus] - voltage[bus]))
    for bus in range(len(voltage)):
        voltage[bus] = solved[bus]
    return change


@routine
def _follow_machines(rig: Rig, step_s: float) -> None:
    """Advance the controllers, and then find the plants' rates under their new outputs."""
    for bank in rig.controllers:
        _copy_along(rig, bank.first_wire, bank.first_output_wire)
        _advance_controller(rig.memory, bank, step_s)
        _copy_along(rig, bank.first_output_wire, bank.end_wire)
    for bank in rig.plants:
        run(rig.memory, bank, bank.respond)


@kernel
def _advance_controller(memory: Floats, bank: Bank, step_s: float) -> None:
    """In steps as short as its fastest loop needs, while its signals move in a straight line."""
    substep_s = step_s / bank.substeps
    for remaining in range(bank.substeps, 0, -1):
        anchor(memory, bank, substep_s)
        move_signals(memory, bank, 1 / remaining)
        for _ in range(2):
            correct(memory, bank, substep_s)
            run(memory, bank, bank.respond)


@kernel
def _copy_along(rig: Rig, first: int, end: int) -> None:
    for wire in range(np.uint64(first), np.uint64(end)):
        rig.memory[rig.wire_to[wire]] = rig.memory[rig.wire_from[wire]]


@kernel
def _record(rig: Rig, voltages: Complexes, readings: Singles) -> bool:
    """False if the voltages have run away or are not numbers."""
    plausible = True
    for bus, voltage in enumerate(rig.voltage):
        voltages[bus] = voltage
        plausible &= squared(voltage) < _IMPLAUSIBLE_PU**2
    for index, probe in enumerate(rig.probes):
        readings[index] = rig.memory[probe]
    return plausible
