"""A grid after any outage, solved with every care.

Newton's method can fail where there is a solution, and can find one on the lower side of a nose.
In either doubt, the P-V curve is traced up from a lighter load, and decides. If no lighter load
has a solution either, the outage itself is brought in gradually.
"""

import itertools
from contextlib import suppress

import numpy as np

from gridward.arrays import Complexes
from gridward.errors import InvalidInputError, NumericalError, UnsolvableError
from gridward.grid.model import Grid
from gridward.grid.topology import Topology
from gridward.planning.kernels.adjoint import factorize_at
from gridward.planning.outages import status_if_solved, without
from gridward.planning.results import Status
from gridward.planning.spec import Outage
from gridward.powerflow.kernels.system import Demand
from gridward.powerflow.network import Network
from gridward.powerflow.solver import OperatingPoint, Solver
from gridward.powerflow.tracer import LONGEST_STEP, Trace, Tracer

_LIGHTER_LOADINGS = (-0.02, -0.1, -0.25, -0.5, -0.75, -0.95)


class Base:
    """The intact grid, solved as `power_flow` solves it."""

    def __init__(self, grid: Grid, q_limits: bool) -> None:
        self.grid, self.q_limits, self.solver = grid, q_limits, Solver(grid)
        self.network = network = self.solver.network
        self.point = self.solver.solve(q_limits=q_limits)
        self.reversed_pivots = _reversed_pivots(self.solver, self.point)
        """Not always 0: a series capacitor can reverse one."""
        self.voltage_pu = np.ones(len(grid.buses), complex)
        """For each bus of the grid."""
        self.voltage_pu[network.bus_rows] = self.point.voltage_pu


class Case:
    """A base case after an outage and, if `changed` is given, after other changes too."""

    def __init__(self, base: Base, outage: Outage, changed: Grid | None = None) -> None:
        self.base, self.outage = base, outage
        self.grid = grid = without(changed or base.grid, outage)
        self.solver: Solver | None = None
        """None if no generator is left. Otherwise its system holds `point`, if there is one."""
        self.point: OperatingPoint | None = None
        try:
            self.solver = solver = Solver(grid)
        except UnsolvableError:
            self.status = status_if_solved(grid, base.network.topology, Topology.of(grid))
            load_mw = grid.sum_by_bus(grid.loads, grid.loads.p_mw)
            self.lost_load_mw = float(load_mw[grid.buses.in_service].sum())
            return
        self.lost_load_mw = solver.network.lost_load_mw()
        self.status = status_if_solved(grid, base.network.topology, solver.network.topology)
        try:
            self.point = (
                self._upper_solution(solver, solver.start_at(base.voltage_pu))
                or self._upper_solution(solver, solver.stored_start)
                or self._approach(solver)
            )
        except (NumericalError, UnsolvableError):
            self.status = Status.FAILED
        else:
            self.status = self.status if self.point else Status.NO_SOLUTION

    def trace(self, growth: Demand, longest_step: float = LONGEST_STEP) -> Trace:
        """The curve to its limit: from lambda = 0 or, with no solution there, from below it."""
        assert self.solver
        if self.point is None:
            return self._trace_from_below(self.solver, growth, _LIGHTER_LOADINGS, longest_step)
        tracer, q_limits = Tracer(self.solver), self.base.q_limits
        with suppress(NumericalError):
            return tracer.trace(growth, self.point, q_limits=q_limits, longest_step=longest_step)
        # Short steps can get round a sharp corner.
        return tracer.trace(growth, self.point, q_limits=q_limits, longest_step=longest_step / 10)

    def _upper_solution(
        self, solver: Solver, start: OperatingPoint | None
    ) -> OperatingPoint | None:
        """None if Newton's method fails, or may have ended on the lower side of a nose."""
        try:
            point = solver.solve(start, q_limits=self.base.q_limits)
        except UnsolvableError:
            return None
        return point if _reversed_pivots(solver, point) <= self.base.reversed_pivots else None

    def _approach(self, solver: Solver) -> OperatingPoint | None:
        """None if the curve turns short of the case."""
        try:
            uniform = solver.network.scaled_demand(1.0, 1.0, 1.0)
            trace = self._trace_from_below(solver, uniform, _LIGHTER_LOADINGS)
        except NumericalError:
            trace = self._trace_from_below(solver, self._outage_as_demand(solver.network), (-1.0,))
        if trace.loadings[-1] < 0:
            return None
        return solver.solve(trace.point_before(0.0), q_limits=self.base.q_limits)

    def _outage_as_demand(self, network: Network) -> Demand:
        """With this much less demand, the intact grid's voltages would still be a solution."""
        before, after = (
            _unbalanced(it, self.base.voltage_pu) for it in (self.base.network, network)
        )
        regulated = network.bus_rows[network.regulators.bus]
        after[regulated] -= before[regulated]
        return Demand(after[network.bus_rows], *np.zeros((2, len(network.bus_rows)), complex))

    def _trace_from_below(
        self,
        solver: Solver,
        growth: Demand,
        starts: tuple[float, ...],
        longest_step: float = LONGEST_STEP,
    ) -> Trace:
        """From the first of the given lambdas at which there is a solution."""
        scheduled, q_limits = solver.network.base_demand(), self.base.q_limits
        try:
            guesses = (solver.start_at(self.base.voltage_pu), None)
            for guess, lighter in itertools.product(guesses, starts):
                solver.set_demand(scheduled.plus(growth, lighter))
                if start := self._upper_solution(solver, guess):
                    with suppress(NumericalError, InvalidInputError):
                        trace = Tracer(solver).trace(
                            growth, start, q_limits=q_limits, longest_step=longest_step
                        )
                        return _shifted(trace, lighter)
        finally:
            solver.set_demand(scheduled)
        raise NumericalError(f"no solution was found at any lighter load: {self.outage.name}")


def _reversed_pivots(solver: Solver, point: OperatingPoint) -> int:
    return factorize_at(solver.system, point.voltage_pu, point.limit)


def _unbalanced(network: Network, voltage_pu: Complexes) -> Complexes:
    """For each bus of the grid, what its generators would have to add at these voltages."""
    power, in_order = np.zeros_like(voltage_pu), voltage_pu[network.bus_rows]
    power[network.bus_rows] = network.outflow(in_order) + network.base_demand().at(np.abs(in_order))
    return power


def _shifted(trace: Trace, start: float) -> Trace:
    return trace._replace(
        loadings=[start + loading for loading in trace.loadings],
        switchings=[it._replace(loading=start + it.loading) for it in trace.switchings],
    )
