"""One power flow, reported in the user's ids and units."""

import numpy as np

from gridward.arrays import Complexes, Floats, Ints
from gridward.grid.model import Grid
from gridward.powerflow.kernels.system import AT_MAXIMUM, AT_MINIMUM
from gridward.powerflow.network import Network
from gridward.powerflow.results import PowerFlow
from gridward.powerflow.solver import OperatingPoint, Solver


def power_flow(grid: Grid, *, q_limits: bool = True) -> PowerFlow:
    """Solve a grid at its own schedule. Raises `UnsolvableError` if no solution is found.

    This gives no verdict, so it also solves a grid that lacks part of its source, and says so.
    """
    solver = Solver(grid.approximated())
    return _describe(solver.network, solver.solve(q_limits=q_limits))


def _describe(network: Network, point: OperatingPoint) -> PowerFlow:
    grid, topology = network.grid, network.topology
    voltage = np.zeros(len(grid.buses), complex)
    voltage[network.bus_rows] = point.voltage_pu
    from_mva, to_mva = _branch_flows_mva(network, voltage)
    load_mva = _load_mva(network, abs(voltage))
    generation_mva = load_mva + _other_outflow_mva(network, abs(voltage))
    np.add.at(generation_mva, topology.from_rows, from_mva)
    np.add.at(generation_mva, topology.to_rows, to_mva)
    has_generator = grid.sum_by_bus(grid.generators, 1.0) > 0
    return PowerFlow(
        iterations=point.iterations,
        total_load_mw=float(load_mva.real.sum()),
        lost_load_mw=network.lost_load_mw(),
        losses_mw=float((from_mva + to_mva).real.sum()),
        bus_ids=grid.buses.id,
        vm_pu=np.where(topology.energized, abs(voltage), np.nan),
        va_deg=np.where(topology.energized, np.angle(voltage, deg=True), np.nan),
        generation_mw=np.where(has_generator, generation_mva.real, 0.0),
        generation_mvar=np.where(has_generator, generation_mva.imag, 0.0),
        slack_buses=_sorted(grid.buses.id[topology.is_slack]),
        buses_at_q_max=_sorted(network.regulator_ids[point.limit == AT_MAXIMUM]),
        buses_at_q_min=_sorted(network.regulator_ids[point.limit == AT_MINIMUM]),
        branch_ids=grid.branches.id,
        p_from_mw=from_mva.real,
        q_from_mvar=from_mva.imag,
        p_to_mw=to_mva.real,
        q_to_mvar=to_mva.imag,
        from_bus_ids=grid.branches.from_bus,
        to_bus_ids=grid.branches.to_bus,
        bus_names=tuple(grid.buses.name.tolist()),
        branch_names=tuple(grid.branches.name.tolist()),
        notes=grid.notes,
    )


def _sorted(ids: Ints) -> tuple[int, ...]:
    return tuple(sorted(ids.tolist()))


def _branch_flows_mva(network: Network, voltage: Complexes) -> tuple[Complexes, Complexes]:
    topology, ports = network.topology, network.two_ports
    start, end = voltage[topology.from_rows], voltage[topology.to_rows]
    scale_mva = topology.closed * network.grid.base_mva
    return (
        scale_mva * start * (ports.from_from * start + ports.from_to * end).conj(),
        scale_mva * end * (ports.to_from * start + ports.to_to * end).conj(),
    )


def _load_mva(network: Network, vm_pu: Floats) -> Complexes:
    load_mva = np.zeros(len(vm_pu), complex)
    load_pu = network.scaled_demand(1.0, 1.0, 0.0).at(vm_pu[network.bus_rows])
    load_mva[network.bus_rows] = load_pu * network.grid.base_mva
    return load_mva


def _other_outflow_mva(network: Network, vm_pu: Floats) -> Complexes:
    """Into shunts, less fixed injections."""
    shunts, injections, rows = network.grid.shunts, network.grid.injections, network.bus_rows
    outflow_pu = np.zeros(len(vm_pu), complex)
    outflow_pu[rows] = network.per_bus(shunts, shunts.g_mw, -shunts.b_mvar) * vm_pu[rows] ** 2
    outflow_pu[rows] -= network.per_bus(injections, injections.p_mw, injections.q_mvar)
    outflow_pu *= network.grid.base_mva
    return outflow_pu
