"""A grid translated into the arrays that the kernels take."""

import copy

import numpy as np
from numpy.typing import ArrayLike

from gridward.arrays import Complexes, Floats, Ints
from gridward.errors import UnsolvableError
from gridward.grid.admittance import TwoPorts
from gridward.grid.model import OWN_BUS, BusElements, Grid
from gridward.grid.topology import Topology, adjacency
from gridward.powerflow.kernels import equations, switching
from gridward.powerflow.kernels.switching import Wiring
from gridward.powerflow.kernels.system import RIGID, Admittance, Demand, Regulators, State, System
from gridward.powerflow.ordering import Elimination, indices

TOLERANCE_PU = 1e-8
# A remote or shared regulator lets its target sag by this much over its whole reactive range.
_DROOP_PU = 1e-7
_SHARING_RANGE_PU = (0.01, 10.0)


class Network:
    """The energised part of a grid, with its buses in elimination order."""

    def __init__(self, grid: Grid) -> None:
        # Every study starts here, so none can forget to ask.
        grid.require_faithful()
        self.grid = grid
        self.topology = topology = Topology.of(grid)
        if not topology.energized.any():
            raise UnsolvableError("the grid has no voltage-regulating generator in service")
        self.two_ports = TwoPorts.of(grid.branches)
        self._last_units, sources, targets = self._regulation()
        live = np.flatnonzero(topology.energized)
        links = adjacency(
            len(grid.buses),
            np.concatenate([topology.from_rows[topology.closed], sources]),
            np.concatenate([topology.to_rows[topology.closed], targets]),
        )
        self._elimination = Elimination.of(links[live][:, live])
        self.bus_rows: Ints = live[np.argsort(self._elimination.position)]
        """For each position, the bus's row in the grid."""
        self.position: Ints = np.full(len(grid.buses), -1)
        """For each bus of the grid, its position; -1 if it is not energised."""
        self.position[live] = self._elimination.position
        self.bus_ids: Ints = grid.buses.id[self.bus_rows]
        self.regulator_ids: Ints = grid.buses.id[sources]
        closed = np.flatnonzero(topology.closed)
        self.branch_rows: Ints = closed[np.argsort(grid.branches.id[closed])]
        """For each branch of the `wiring`, its row in the grid."""
        self.wiring, self.admittance = self._wire()
        self.regulators = self._regulators(sources, targets)
        self.slacks = indices(self.position[topology.is_slack])

    def base_demand(self) -> Demand:
        """What each bus draws at the grid's own schedule."""
        units, injections = self.grid.generators, self.grid.injections
        demand = self.scaled_demand(1.0, 1.0, 1.0)
        demand.power[:] -= self.per_bus(units, 0.0, np.where(units.regulates, 0.0, units.q_mvar))
        demand.power[:] -= self.per_bus(injections, injections.p_mw, injections.q_mvar)
        return demand

    def scaled_demand(self, load_p: ArrayLike, load_q: ArrayLike, generator_p: ArrayLike) -> Demand:
        """Load less generation, with each element's schedule multiplied by its factor."""
        loads, units = self.grid.loads, self.grid.generators
        p_mw, q_mvar = np.multiply(loads.p_mw, load_p), np.multiply(loads.q_mvar, load_q)
        current = self.per_bus(loads, p_mw * loads.p_current_share, q_mvar * loads.q_current_share)
        impedance = self.per_bus(
            loads, p_mw * loads.p_impedance_share, q_mvar * loads.q_impedance_share
        )
        generation = self.per_bus(units, np.multiply(units.p_mw, generator_p), 0.0)
        power = self.per_bus(loads, p_mw, q_mvar) - current - impedance - generation
        return Demand(power, current, impedance)

    def per_bus(self, elements: BusElements, p_mw: ArrayLike, q_mvar: ArrayLike) -> Complexes:
        """The elements' complex power in per unit, summed at each position."""
        total = self.grid.sum_by_bus(elements, p_mw) + 1j * self.grid.sum_by_bus(elements, q_mvar)
        return np.asarray(total[self.bus_rows] / self.grid.base_mva, complex)

    def scheduled_load_mw(self, factors: Floats | float) -> float:
        """The energised loads' schedules, each multiplied by its factor, in total."""
        loads = self.grid.loads
        return float(self.grid.sum_by_bus(loads, loads.p_mw * factors)[self.bus_rows].sum())

    def lost_load_mw(self) -> float:
        """The load in service, at buses in service, that no generator reaches."""
        grid = self.grid
        cut_off = grid.buses.in_service & ~self.topology.energized
        return float(grid.sum_by_bus(grid.loads, grid.loads.p_mw)[cut_off].sum())

    def outflow(self, voltage_pu: Complexes) -> Complexes:
        """The power that flows from each position into branches and shunts."""
        power = np.empty_like(voltage_pu)
        equations.outflow(self.admittance, voltage_pu, power)
        return power

    def new_state(self) -> State:
        """Space for an operating point."""
        buses, regulators = len(self.bus_rows), len(self.regulators.bus)
        return State(
            np.ones(buses, complex),
            np.ones(buses),
            np.zeros(regulators, np.int8),
            np.zeros(regulators),
        )

    def new_system(self) -> System:
        """Working space for one solver, at the grid's own schedule."""
        return System(
            admittance=copy.deepcopy(self.admittance),
            regulators=copy.deepcopy(self.regulators),
            slacks=self.slacks,
            demand=self.base_demand(),
            state=self.new_state(),
            power=np.zeros(len(self.bus_rows), complex),
            step=np.zeros(len(self.bus_rows), complex),
            pattern=self._elimination.pattern,
            jacobian=self._elimination.new_matrix(),
            tolerance=self._tolerance(),
        )

    def _tolerance(self) -> float:
        """Tighter for a grid whose load is under 1 pu, but never below the rounding error."""
        loads = self.grid.loads
        load_pu = abs(self.per_bus(loads, loads.p_mw, loads.q_mvar)).sum()
        rounding_pu = 4 * np.finfo(float).eps * np.linalg.norm(self.admittance.own)
        return float(max(TOLERANCE_PU * np.clip(load_pu, 1e-3, 1.0), rounding_pu))

    def _regulation(self) -> tuple[Ints, Ints, Ints]:
        """For each regulating bus: its last unit, which speaks for all; its row; its target's."""
        units, topology = self.grid.generators, self.topology
        rows = self.grid.bus_rows(units.bus)
        backwards = np.flatnonzero(units.in_service & units.regulates & topology.energized[rows])[
            ::-1
        ]
        last = np.sort(backwards[np.unique(rows[backwards], return_index=True)[1]])
        named = units.regulated_bus[last]
        targets = self.grid.bus_rows(np.where(named == OWN_BUS, units.bus[last], named))
        reachable = topology.island[targets] == topology.island[rows[last]]
        return last, rows[last], np.where(reachable, targets, rows[last])

    def _regulators(self, sources: Ints, targets: Ints) -> Regulators:
        grid, units = self.grid, self.grid.generators
        q_min, q_max = (
            grid.sum_by_bus(units, np.where(units.regulates, limit_mvar, 0.0))[sources]
            / grid.base_mva
            for limit_mvar in (units.q_min_mvar, units.q_max_mvar)
        )
        alone = (sources == targets) & (np.bincount(targets)[targets] == 1)
        share = units.reactive_share[self._last_units]
        weight = np.clip(np.where(share > 0, share, q_max - q_min), *_SHARING_RANGE_PU)
        stiffness = np.where(alone, RIGID, weight / _DROOP_PU)
        setpoint_by_bus = dict(zip(targets, units.setpoint_pu[self._last_units], strict=True))
        is_slack = self.topology.is_slack[sources]
        bus, target = self.position[sources], self.position[targets]
        return Regulators(
            bus=indices(bus),
            target=indices(target),
            target_slot=indices(self._elimination.slots(bus, target)),
            setpoint=np.array([setpoint_by_bus[row] for row in targets]),
            stiffness=stiffness,
            q_min=np.where(is_slack, -np.inf, q_min),
            q_max=np.where(is_slack, np.inf, q_max),
        )

    def _wire(self) -> tuple[Wiring, Admittance]:
        rows, shunts, size = self.branch_rows, self.grid.shunts, len(self.bus_rows)
        start, end = self.position[[self.topology.from_rows[rows], self.topology.to_rows[rows]]]
        edges = self._elimination.edges(np.minimum(start, end), np.maximum(start, end))
        edge, ends = np.unique(edges[start != end]), np.concatenate([start, end])
        wiring = Wiring(
            start=indices(start),
            end=indices(end),
            **{name: part[rows] for name, part in self.two_ports._asdict().items()},
            link=indices(np.searchsorted(edge, edges)),
            incident=indices(np.tile(np.arange(len(rows)), 2)[np.argsort(ends, kind="stable")]),
            incident_starts=indices(np.r_[0, np.bincount(ends, minlength=size).cumsum()]),
            shunt=self.per_bus(shunts, shunts.g_mw, shunts.b_mvar),
        )
        admittance = Admittance(
            own=np.empty(size, complex),
            first=self._elimination.pattern.edge_pivot[edge],
            second=self._elimination.pattern.edge_later[edge],
            first_second=np.empty(len(edge), complex),
            second_first=np.empty(len(edge), complex),
            edge=indices(edge),
        )
        switching.connect_all(admittance, wiring)
        return wiring, admittance
