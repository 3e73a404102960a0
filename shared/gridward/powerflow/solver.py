"""Repeated power flows on one network."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gridward.arrays import Complexes, Signs
from gridward.errors import UnsolvableError
from gridward.grid.model import Grid
from gridward.interruption import checkpoint
from gridward.intrinsics import handle_for
from gridward.powerflow.kernels import newton
from gridward.powerflow.kernels.system import AT_MAXIMUM, AT_MINIMUM, Demand
from gridward.powerflow.linear_start import estimate_voltages
from gridward.powerflow.network import Network

_USUAL_ABOVE_PU = 0.8
_OFF_SETPOINT_PU = 1e-4
_CAUSES = {
    newton.DIVERGED: "Newton's method diverges",
    newton.LIMITS_UNSETTLED: "generators keep switching on and off their reactive limits",
    newton.IMPLAUSIBLE: "the only solutions found have voltages under 0.1 or over 3 pu",
}


class OperatingPoint(NamedTuple):
    """Voltages and regulator states, in the order of a `Network`."""

    voltage_pu: Complexes
    limit: Signs
    iterations: int = 0


class Solver:
    """Orders a grid once, then solves it as often as wanted. Use one solver for each thread."""

    def __init__(self, grid: Grid) -> None:
        self.network = network = Network(grid)
        self.system = network.new_system()
        self._handle = handle_for(self.system)
        vm_pu = np.where(grid.buses.vm_pu > 0, grid.buses.vm_pu, 1.0)
        stored_pu = vm_pu * np.exp(1j * np.radians(grid.buses.va_deg))
        self.stored_start = self.start_at(stored_pu)
        """The voltages that the grid came with."""

    def set_demand(self, demand: Demand) -> None:
        """Replace the demand that later solves meet. It starts as `network.base_demand()`."""
        self.system.demand.assign(demand)

    def solve(
        self, start: OperatingPoint | None = None, *, q_limits: bool = True
    ) -> OperatingPoint:
        """Solve from `start` alone; without one, find the solution on the curve's upper side."""
        checkpoint()
        if start is None:
            return self._upper_solution(q_limits)
        state = self.system.state
        if len(start.voltage_pu) != len(state.voltage) or len(start.limit) != len(state.limit):
            raise ValueError("the starting point belongs to another network")
        for rule in newton.RULES_WITH_LIMITS if q_limits else newton.RULES_WITHOUT_LIMITS:
            outcome = newton.solve_from(self._handle, start.voltage_pu, start.limit, rule)
            if outcome >= 0:
                return OperatingPoint(state.voltage.copy(), state.limit.copy(), outcome)
        raise UnsolvableError(
            f"{self.network.grid.name or 'the grid'} has no power-flow solution"
            f"{' within its reactive limits' if q_limits else ''}: {_CAUSES[outcome]}"
        )

    def solve_sequence(
        self, demands: Demand, start: OperatingPoint, *, q_limits: bool = True
    ) -> Complexes:
        """The voltages for each row of `demands`, each solved from the last, until one fails."""
        rows = len(demands.power) + 1
        voltages, limits = np.tile(start.voltage_pu, (rows, 1)), np.tile(start.limit, (rows, 1))
        if {part.shape[1] for part in (*demands, voltages)} != {len(self.network.bus_rows)}:
            raise ValueError("the demands or the starting point belong to another network")
        rule = newton.SWITCH_TOGETHER if q_limits else newton.IGNORE_LIMITS
        return voltages[1 : 1 + newton.solve_each(self._handle, demands, voltages, limits, rule)]

    def start_at(self, voltage_pu: Complexes) -> OperatingPoint:
        """A start from one voltage for each bus of the grid. The slacks keep the given angles."""
        in_order = np.asarray(voltage_pu, complex)[self.network.bus_rows]
        return OperatingPoint(in_order, np.zeros_like(self.system.state.limit))

    def _upper_solution(self, q_limits: bool) -> OperatingPoint:
        """A stale stored voltage can lead to a low solution, so one that looks low is compared."""
        found: list[OperatingPoint] = []
        for start in self._default_starts(q_limits):
            try:
                found.append(self.solve(start, q_limits=q_limits))
            except UnsolvableError as error:
                failure = error
            else:
                looks_low = abs(found[-1].voltage_pu).min() < _USUAL_ABOVE_PU
                if len(found) == 1 and not (looks_low or newton.reversed_pivots(self._handle)):
                    return found[0]
        if not found:
            raise failure
        best = max(found, key=lambda point: np.log(abs(point.voltage_pu)).sum().round(4))
        return self.solve(best, q_limits=q_limits)._replace(iterations=best.iterations)

    def _default_starts(self, q_limits: bool) -> Iterator[OperatingPoint]:
        yield self.stored_start
        # A small unit that is stored at its limit may have no way to hold a remote setpoint.
        regulators = self.network.regulators
        sag_pu = regulators.setpoint - abs(self.stored_start.voltage_pu[regulators.target])
        limit = np.where(sag_pu > 0, regulators.q_max, regulators.q_min)
        is_held = (abs(sag_pu) > _OFF_SETPOINT_PU) & np.isfinite(limit)
        is_held &= regulators.bus != regulators.target
        if q_limits and is_held.any():
            sides = np.where(sag_pu > 0, AT_MAXIMUM, AT_MINIMUM) * is_held
            yield self.stored_start._replace(limit=sides.astype(np.int8))
        estimate_pu = estimate_voltages(self.network, self.system.demand)
        yield OperatingPoint(estimate_pu, self.stored_start.limit)
