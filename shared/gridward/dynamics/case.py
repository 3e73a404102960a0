"""A grid and its devices at rest, at one load level. Every engine starts from this."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gridward.arrays import Bools, Complexes, Floats, Ints
from gridward.dynamics.bank import Bank
from gridward.dynamics.borrowed import BORROWED
from gridward.dynamics.data import Devices, Dynamics
from gridward.dynamics.equilibrium import check_at_rest
from gridward.dynamics.kernels.lanes import LANES, ROW_BYTES
from gridward.dynamics.limits import admit_start, order_limits
from gridward.dynamics.models.device import Compensator, Controller, Kind, Role
from gridward.dynamics.schedule import Schedule
from gridward.dynamics.spec import Fault
from gridward.dynamics.validation import active_devices, describe, elements_of, listed
from gridward.errors import InvalidInputError
from gridward.powerflow.kernels.switching import label_islands

NOWHERE = -1


class Site(NamedTuple):
    """A fault's place in the network. Branches are given by their place in its wiring."""

    bus: int
    """Its position, or NOWHERE for a fault part-way along the branch."""
    branch: int
    tripped: int
    island: Ints
    """For each position, a label of its island after clearing."""
    energized: Bools
    """For each position, whether a machine still reaches it."""


class Case:
    """Raises `InvalidInputError`, naming the device, if one cannot hold the power flow."""

    def __init__(self, schedule: Schedule, dynamics: Dynamics) -> None:
        self.schedule, self.dynamics = schedule, dynamics
        self.grid, self.network = schedule.grid, schedule.network
        self.is_star: Bools = self.grid.buses.is_star[self.network.bus_rows]
        """For each position. Such a voltage is fictitious, and can be far from 1 pu."""
        self.banks: list[Bank] = []
        for devices in active_devices(self.grid, dynamics, self.network.topology.energized):
            self.banks.append(Bank(devices, self.banks[-1].span.stop if self.banks else 0))
        self.memory = _aligned_zeros(self.banks[-1].span.stop)
        self.machines = [bank for bank in self.banks if bank.model.ROLE is Role.MACHINE]
        self.motors = [bank for bank in self.banks if "slip" in bank]
        self.machine_positions, self.motor_positions = (
            np.concatenate([np.empty(0, np.int64), *map(self.positions, banks)])
            for banks in (self.machines, self.motors)
        )
        self.unmodelled_load_pu: Complexes = schedule.load_pu.copy()
        self.notes: list[str] = []
        for bank in self.banks:
            self._start(bank)
        self.borrowed = [it for it in map(self._fit_borrowed, dynamics.borrowed) if it.rows.size]

    def positions(self, bank: Bank) -> Ints:
        """Of its devices' buses."""
        return self.schedule.positions(elements_of(self.grid, bank.model).bus[bank.devices.rows])

    def machine_slots(self, controllers: Bank, name: str) -> Ints:
        """Where the machine of each controller has a field."""
        slots = np.zeros(len(self.grid.generators), np.int64)
        for bank in self.machines:
            if name in bank:
                slots[bank.devices.rows] = bank.slots(name)
        return slots[controllers.devices.rows]

    def drawn_pu(self, plants: Bank) -> Complexes:
        """The power that each takes from its bus."""
        voltage = plants.pair("v_real", "v_imag")
        current = plants.pair("conductance", "susceptance") * voltage
        return np.asarray(voltage * (current - plants.pair("source_real", "source_imag")).conj())

    def locate(self, fault: Fault) -> Site:
        """Refuses a bus or branch that is unknown or not energised."""
        wiring, bus, branch = self.network.wiring, NOWHERE, self._branch_place(fault.branch)
        if fault.bus is not None:
            [bus] = self.network.position[self.grid.bus_rows([fault.bus], "bus")]
            if bus == NOWHERE:
                raise InvalidInputError(f"bus {fault.bus} is not energised", "bus")
        elif fault.position in (0, 1):
            bus = (wiring.end if fault.position else wiring.start)[branch]
        tripped = branch if fault.trip else NOWHERE
        island = label_islands(wiring, np.arange(len(wiring.start)) != tripped)
        energized = np.bincount(island[self.machine_positions], minlength=len(island))[island] > 0
        return Site(int(bus), branch, tripped, island, energized)

    def _branch_place(self, branch_id: int | None) -> int:
        if branch_id is None:
            return NOWHERE
        ids = self.grid.branches.id
        if places := np.flatnonzero(ids[self.network.branch_rows] == branch_id).tolist():
            return int(places[0])
        if branch_id in ids:
            raise InvalidInputError(
                f"branch {branch_id} is out of service or not energised", "branch"
            )
        raise InvalidInputError(f"the grid has no branch {branch_id}", "branch")

    def _start(self, bank: Bank) -> None:
        bank.memory, model, rows = self.memory, bank.model, bank.devices.rows
        for name, values in bank.devices.parameters.items():
            bank[name] = values
        if issubclass(model, Controller):
            bank[model.DRIVES] = self.memory[self.machine_slots(bank, model.DRIVES)]
            for name in model.fields(Kind.SIGNAL):
                bank[name] = bank[f"heading.{name}"] = self.memory[self.machine_slots(bank, name)]
        else:
            is_load = model.ROLE is Role.LOAD
            power_pu = (self.unmodelled_load_pu if is_load else self.schedule.generator_pu)[rows]
            voltage_pu = self.schedule.voltage_pu[self.positions(bank)]
            bank["v_real"], bank["v_imag"] = voltage_pu.real, voltage_pu.imag
            bank["start_p"], bank["start_q"] = power_pu.real, power_pu.imag
            bank["base_mva"] = self.grid.base_mva
            bank["nominal_speed"] = math.tau * self.dynamics.frequency_hz
            if "load_scale" in bank:
                bank["load_scale"] = self.schedule.load_scale
        limits = model.LIMITS if self.dynamics.moves_limits else ()
        moved = list(order_limits(bank, limits))
        bank.run("start")
        moved += admit_start(bank, limits)
        self.notes += [f"{describe(self.grid, model, rows[at])}: {text}" for at, text in moved]
        if issubclass(model, Compensator):
            self.memory[self.machine_slots(bank, model.DRIVES)] = bank[model.DRIVES]
        check_at_rest(self.grid, bank)
        if model.ROLE is Role.LOAD:
            self.unmodelled_load_pu[rows] -= self.drawn_pu(bank)

    def _fit_borrowed(self, devices: Devices) -> Devices:
        """Those at energised buses, with limits that admit the start."""
        units, schedule = self.grid.generators, self.schedule
        devices = devices.take(schedule.positions(units.bus[devices.rows]) != NOWHERE)
        rows, limits = devices.rows, BORROWED[devices.model].limits
        power = schedule.generator_pu[rows] * self.grid.base_mva / devices.parameters["rating_mva"]
        voltage = abs(schedule.voltage_pu[schedule.positions(units.bus[rows])])
        fields: dict[str, Any] = {"p": power.real, "q": power.imag, "voltage": voltage}
        fields |= devices.parameters
        for at, text in (*order_limits(fields, limits), *admit_start(fields, limits)):
            self.notes.append(f"{devices.model} of {listed(units, rows[at])}: {text}")
        return replace(devices, parameters={name: fields[name] for name in devices.parameters})


def _aligned_zeros(size: int) -> Floats:
    """So that no row straddles two cache lines."""
    spare = np.zeros(size + LANES)
    skip = -spare.ctypes.data % ROW_BYTES // spare.itemsize
    return spare[skip : skip + size]
