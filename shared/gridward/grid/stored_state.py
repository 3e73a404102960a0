"""How well the voltages that a grid came with satisfy its own equations."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from gridward.arrays import Bools, Complexes, Floats, Ints
from gridward.grid.admittance import TwoPorts
from gridward.grid.model import Grid
from gridward.grid.ties import PSSE_TIE_PU, find_ties
from gridward.grid.topology import Topology

_ROUNDING_PU = 2e-5
_SHARE_OF_FLOW = 2e-3
_SOLVER_TOLERANCE_MVA = 0.2
_SOLVED_SHARE_OF_BUSES = 0.8
_FAR_TOLERANCES = 5
_OPEN_PU = 1e30


@dataclass(frozen=True, eq=False)
class StoredState:
    """The power balance of each node: a bus, or several that ties join."""

    node: Ints
    """For each bus: the row of its node's first bus, which the arrays below are indexed by."""
    shortage_mva: Complexes
    """What leaves, less what is scheduled to enter, with generators at their stored output."""
    mismatch_mva: Floats
    """Its size, less what a slack or a regulating generator would take up."""
    tolerance_mva: Floats
    """What rounding and a solver's tolerance explain."""
    is_checked: Bools
    """Energised, and not a slack."""
    is_flat: bool

    @classmethod
    def of(cls, grid: Grid) -> "StoredState":
        """Evaluate the power-flow equations at the stored voltages."""
        topology, lines, size = Topology.of(grid), grid.branches, len(grid.buses)
        is_tie, node = find_ties(grid, PSSE_TIE_PU)
        untied = replace(grid, branches=replace(lines, x_pu=np.where(is_tie, _OPEN_PU, lines.x_pu)))
        matrix, voltage = _admittance_mva(untied, topology), _voltage_pu(grid)
        outflow_mva = voltage * np.conj(np.asarray(matrix @ voltage))
        drawn_mva = np.where(topology.energized, outflow_mva + _demand_mva(grid), 0)

        def by_node(values: Floats | Bools) -> Floats:
            return np.bincount(node, values, size).astype(float)

        shortage = by_node(drawn_mva.real) + 1j * by_node(drawn_mva.imag)
        is_slack = by_node(topology.is_slack) > 0
        regulates = by_node(grid.sum_by_bus(grid.generators, grid.generators.regulates)) > 0
        load_mw = abs(grid.loads.p_mw).sum()
        tolerance_mva = by_node(_ROUNDING_PU * abs(matrix.diagonal()))
        tolerance_mva += by_node(_SHARE_OF_FLOW * abs(outflow_mva))
        return cls(
            node=node,
            shortage_mva=shortage,
            mismatch_mva=np.hypot(shortage.real * ~is_slack, shortage.imag * ~regulates),
            tolerance_mva=tolerance_mva + min(_SOLVER_TOLERANCE_MVA, _SHARE_OF_FLOW * load_mw),
            is_checked=(by_node(topology.energized) > 0) & ~is_slack,
            is_flat=len(np.unique(grid.buses.va_deg[topology.energized])) <= 1,
        )

    @property
    def is_off(self) -> Bools:
        """For each node: whether it is out of balance."""
        return self.is_checked & (self.mismatch_mva > self.tolerance_mva)

    @property
    def is_far_off(self) -> Bools:
        """For each node: whether it is out by more than a loose solution would leave it."""
        return self.mismatch_mva > _FAR_TOLERANCES * self.tolerance_mva

    def looks_solved(self, except_rows: Ints) -> bool:
        """Whether nearly all the other buses balance, as they do only in a solved case."""
        is_witness = self.is_checked.copy()
        is_witness[self.node[except_rows]] = False
        balanced = (is_witness & ~self.is_off).sum()
        return not self.is_flat and bool(balanced >= _SOLVED_SHARE_OF_BUSES * is_witness.sum())


def with_voltages_filled(grid: Grid) -> Grid:
    """Give each bus whose voltage is 0 the one at which no current enters it from outside."""
    buses, topology = grid.buses, Topology.of(grid)
    is_known = buses.vm_pu > 0
    free = np.flatnonzero(topology.energized & ~is_known)
    free = free[np.isin(topology.island[free], topology.island[is_known])]
    voltage = _voltage_pu(grid) * is_known
    if free.size:
        rows = _admittance_mva(grid, topology)[free]
        # The leak keeps a resonant or cancelling star from being singular.
        square = rows[:, free] + 1e-9 * sparse.eye_array(len(free))
        voltage[free] = np.asarray(spsolve(sparse.csc_array(square), -(rows @ voltage)))
    voltage = np.where(np.isfinite(voltage) & (voltage != 0), voltage, 1.0)
    vm_pu = np.where(is_known, buses.vm_pu, abs(voltage))
    va_deg = np.where(is_known, buses.va_deg, np.angle(voltage, deg=True))
    return replace(grid, buses=replace(buses, vm_pu=vm_pu, va_deg=va_deg))


def _voltage_pu(grid: Grid) -> Complexes:
    return np.asarray(grid.buses.vm_pu * np.exp(1j * np.radians(grid.buses.va_deg)), complex)


def _admittance_mva(grid: Grid, topology: Topology) -> sparse.csr_array:
    closed, shunts, own = topology.closed, grid.shunts, np.arange(len(grid.buses))
    start, end = topology.from_rows[closed], topology.to_rows[closed]
    to_ground = grid.sum_by_bus(shunts, shunts.g_mw) + 1j * grid.sum_by_bus(shunts, shunts.b_mvar)
    entries = [*(part[closed] * grid.base_mva for part in TwoPorts.of(grid.branches)), to_ground]
    places = np.r_[start, start, end, end, own], np.r_[start, end, start, end, own]
    return sparse.csr_array((np.concatenate(entries), places), shape=(len(own), len(own)))


def _demand_mva(grid: Grid) -> Complexes:
    """Load, less generation and injections."""
    loads, vm_pu = grid.loads, grid.buses.vm_pu[grid.bus_rows(grid.loads.bus)]
    p_factor = 1 + loads.p_current_share * (vm_pu - 1) + loads.p_impedance_share * (vm_pu**2 - 1)
    q_factor = 1 + loads.q_current_share * (vm_pu - 1) + loads.q_impedance_share * (vm_pu**2 - 1)
    p_mw = grid.sum_by_bus(loads, loads.p_mw * p_factor)
    q_mvar = grid.sum_by_bus(loads, loads.q_mvar * q_factor)
    for sources in (grid.generators, grid.injections):
        p_mw -= grid.sum_by_bus(sources, sources.p_mw)
        q_mvar -= grid.sum_by_bus(sources, sources.q_mvar)
    return p_mw + 1j * q_mvar
