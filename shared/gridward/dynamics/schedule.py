"""A grid's power flow at one load level, generator by generator and load by load."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gridward.arrays import Bools, Complexes, Floats, Ints
from gridward.errors import UnsolvableError
from gridward.grid.model import Grid
from gridward.powerflow.network import Network
from gridward.powerflow.solver import Solver

_WIDEST_RANGE_MVAR = 1e4


@dataclass(frozen=True, eq=False)
class Schedule:
    """Powers are in per unit, and 0 for what is out of service or not energised."""

    network: Network
    voltage_pu: Complexes
    """At each position of the network."""
    generator_pu: Complexes
    load_pu: Complexes
    load_scale: float

    @classmethod
    def solve(cls, grid: Grid, load_scale: float, *, q_limits: bool) -> Self:
        """With every load, and every generator's active power, multiplied by the scale."""
        loads, units = grid.loads, grid.generators
        scaled = replace(
            grid,
            loads=replace(loads, p_mw=loads.p_mw * load_scale, q_mvar=loads.q_mvar * load_scale),
            generators=replace(units, p_mw=units.p_mw * load_scale),
        )
        solver = Solver(scaled)
        try:
            voltage_pu = solver.solve(q_limits=q_limits).voltage_pu
        except UnsolvableError as error:
            raise UnsolvableError(f"at {load_scale:.0%} load, {error}", "load_scale") from None
        network = solver.network
        powers_pu = _generation(network, voltage_pu), _load(network, voltage_pu)
        return cls(network, voltage_pu, *powers_pu, load_scale)

    @property
    def grid(self) -> Grid:
        """At this load level."""
        return self.network.grid

    def positions(self, bus_ids: Ints) -> Ints:
        """In the network; -1 for a bus that is not energised."""
        return self.network.position[self.grid.bus_rows(bus_ids)]


def _load(network: Network, voltage_pu: Complexes) -> Complexes:
    grid, loads = network.grid, network.grid.loads
    position = network.position[grid.bus_rows(loads.bus)]
    vm_pu = abs(voltage_pu)[position]

    def factor(current: Floats, impedance: Floats) -> Floats:
        return np.asarray(1 + current * (vm_pu - 1) + impedance * (vm_pu**2 - 1), float)

    p_mw = loads.p_mw * factor(loads.p_current_share, loads.p_impedance_share)
    q_mvar = loads.q_mvar * factor(loads.q_current_share, loads.q_impedance_share)
    return np.asarray((loads.in_service & (position >= 0)) * (p_mw + 1j * q_mvar) / grid.base_mva)


def _generation(network: Network, voltage_pu: Complexes) -> Complexes:
    """A bus's regulating units share what is not scheduled: P by rating, and Q by reactive range.

    Each is then as far along its range as the others. Unlimited ones share Q by rating, too.
    """
    grid, units = network.grid, network.grid.generators
    position = network.position[grid.bus_rows(units.bus)]
    online: Bools = units.in_service & (position >= 0)
    regulating = online & units.regulates
    vm_pu = np.abs(voltage_pu)
    unscheduled = network.outflow(voltage_pu) + network.base_demand().at(vm_pu)

    def shares(weights: Floats) -> Floats:
        weights = np.where(regulating, weights, 0.0)
        total = grid.sum_by_bus(units, weights)[grid.bus_rows(units.bus)]
        return np.asarray(weights / np.where(regulating, total, 1.0), float)

    size = np.where(units.base_mva > 0, units.base_mva / grid.base_mva, 1.0)
    q_range_mvar = np.clip(units.q_max_mvar - units.q_min_mvar, 1e-6, _WIDEST_RANGE_MVAR)
    is_limited = regulating & (q_range_mvar < _WIDEST_RANGE_MVAR)
    middle_mvar = np.where(is_limited, units.q_min_mvar + q_range_mvar / 2, 0.0)
    middles_pu = grid.sum_by_bus(units, middle_mvar)[grid.bus_rows(units.bus)] / grid.base_mva
    above_pu = unscheduled.imag[position] - middles_pu
    q_weights = np.where(is_limited, q_range_mvar, _WIDEST_RANGE_MVAR * size)
    shared = unscheduled.real[position] * shares(size) + 1j * above_pu * shares(q_weights)
    scheduled = units.p_mw + 1j * np.where(units.regulates, middle_mvar, units.q_mvar)
    return np.asarray(online * scheduled / grid.base_mva + shared, complex)
