"""The margin of a grid as its PMUs see it: a state estimate, and then continuation from there."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gridward.arrays import Bools, Complexes, Floats
from gridward.errors import InvalidInputError, UnsolvableError, some_of
from gridward.grid.model import Grid
from gridward.longterm.criteria import DEFAULT_FLOOR_SHARE, MarginCriteria
from gridward.longterm.injections import Injections
from gridward.longterm.kernels.shifts import NOSE, limit_shifts
from gridward.longterm.verdicts import LiveMargin
from gridward.pmu.observer import Observer
from gridward.pmu.obstacles import Obstacle, ObstructedError
from gridward.pmu.phasors import Phasors
from gridward.powerflow.collapse import weakest_positions
from gridward.powerflow.kernels.system import AT_MAXIMUM, Demand
from gridward.powerflow.results import StopReason
from gridward.powerflow.solver import OperatingPoint, Solver
from gridward.powerflow.stress import Stress
from gridward.powerflow.tracer import Trace, Tracer

OBSERVED = "observed"
_LEAST_RISE = 1e-3  # of all load: under this, the grid has not moved in any direction
_WANDERING_ABOVE_PERCENT = 90.0
_MISMATCH_PU, _MISMATCH_ERRORS = 0.04, 5.0


class _Direction(NamedTuple):
    name: str
    demand: Demand
    load_mw: float
    base_loading: float | None
    """The base case's greatest lambda; None if that lies on the same curve, one unit back."""
    floor_mw: float = 0.0


class Finding(NamedTuple):
    """The margin that governs, and the verdict's grounds."""

    margin: LiveMargin
    is_secure: bool
    rejected: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Base:
    """What margins are measured against."""

    grid: Grid
    criteria: MarginCriteria
    insecure_below: float
    q_limits: bool


def _is_wandering(spare: float, margin: LiveMargin) -> bool:
    """Near the base case the observed direction is chance, and its MW would jump about."""
    return margin.direction == OBSERVED and spare >= 0 and margin.percent > _WANDERING_ABOVE_PERCENT


class MarginMeter:
    """For one base case and one present topology. Use one for each thread."""

    def __init__(self, base: Base, snapshot: Grid | None = None) -> None:
        self._base, self._base_tracer = base, Tracer(Solver(base.grid))
        self._base_point = self._base_tracer.solver.solve(q_limits=base.q_limits)
        self._tracer = Tracer(Solver(snapshot)) if snapshot else self._base_tracer
        self._network, base_network = self._tracer.solver.network, self._base_tracer.solver.network
        self._from_base = base_network.position[base.grid.bus_rows(self._network.bus_ids)]
        self._base_demand = base_network.base_demand()
        self._base_load = base_network.scaled_demand(1.0, 1.0, 0.0).at(np.ones(1)).real
        self._scheduled = self._scheduled_point() if snapshot else self._base_point
        self._injections = Injections(self._network, self._scheduled)
        self._observer = Observer(self._network, self._scheduled.voltage_pu)
        floor_mw = base.criteria.floor_mw
        floor_mw = (
            DEFAULT_FLOOR_SHARE * base_network.scheduled_load_mw(1.0)
            if floor_mw is None
            else floor_mw
        )
        self._directions = []
        for growth in base.criteria.directions:
            stress = Stress.of(growth, base_network, q_limits=base.q_limits)
            here = Demand(*map(self._here, stress.demand))
            limit = self._base_limit(stress.demand)
            self._directions.append(_Direction(growth.name, here, stress.load_mw, limit, floor_mw))

    def measure(self, window: Phasors, healthy: Bools) -> Finding:
        """From frames by PMUs, with currents. `healthy` marks the voltages that can be used.

        Raises `ObstructedError` if the grid is not observed, or is not as its model says.
        """
        state, rejected = self._observer.observe(window, healthy)
        vm_pu, vm_error_pu = abs(state.voltage_pu), state.vm_error_pu
        demand, load, errors, withheld = self._injections.of(state, q_limits=self._base.q_limits)
        try:
            point = self._solve(demand, state.voltage_pu)
        except UnsolvableError:
            weak = tuple(self._network.bus_ids[np.argsort(vm_pu)[:5]].tolist())
            return Finding(LiveMargin(0.0, 0.0, OBSERVED, 0.0, 0.0, weak), False, rejected)
        directions = [*self._directions, *self._observed(demand, load, withheld)]
        margins = [found for it in directions for found in self._follow(it, demand, point, errors)]
        if not margins:
            raise ObstructedError(Obstacle.MODEL_MISMATCH, "no direction leads to a collapse")
        spare, margin = min(margins, key=lambda it: (_is_wandering(*it), it[0]))
        unexplained = abs(point.voltage_pu) - vm_pu > _MISMATCH_PU + _MISMATCH_ERRORS * vm_error_pu
        if spare >= 0 and unexplained.any():
            buses = some_of(np.sort(self._network.bus_ids[unexplained]))
            raise ObstructedError(
                Obstacle.MODEL_MISMATCH, f"bus {buses} is lower than the model can explain"
            )
        return Finding(margin, spare >= 0, rejected)

    def _scheduled_point(self) -> OperatingPoint:
        """A snapshot's load may be more than it can carry; then the base case's state serves."""
        with suppress(UnsolvableError):
            return self._tracer.solver.solve(q_limits=self._base.q_limits)
        return self._tracer.solver.stored_start._replace(
            voltage_pu=self._here(self._base_point.voltage_pu)
        )

    def _here(self, by_base_position: np.ndarray) -> np.ndarray:
        return np.where(self._from_base >= 0, by_base_position[self._from_base], 0)

    def _base_limit(self, growth: Demand) -> float:
        self._base_tracer.solver.set_demand(self._base_demand)
        return self._base_tracer.trace(
            growth, self._base_point, q_limits=self._base.q_limits
        ).loadings[-1]

    def _solve(self, demand: Demand, estimate_pu: Complexes) -> OperatingPoint:
        solver, q_limits = self._tracer.solver, self._base.q_limits
        solver.set_demand(demand)
        with suppress(UnsolvableError):
            return solver.solve(q_limits=q_limits)
        return solver.solve(solver.stored_start._replace(voltage_pu=estimate_pu), q_limits=q_limits)

    def _observed(self, demand: Demand, load: Floats, withheld_pu: Floats) -> list[_Direction]:
        """All that has changed since the base case or, if load has fallen, the loads that rose."""
        moved = demand.at(np.ones(1)) - self._here(self._base_demand.at(np.ones(1)))
        moved -= 1j * withheld_pu
        added, least = load - self._here(self._base_load), _LEAST_RISE * self._base_load.sum()
        is_straight = self._tracer is self._base_tracer and added.sum() > least
        if added.sum() <= least:
            moved, added = np.where(added > 0, added + 1j * moved.imag, 0), np.maximum(added, 0)
        if added.sum() <= least:
            return []
        none, base_loading = np.zeros_like(moved), None
        if not is_straight:
            on_base = np.zeros((3, len(self._base_load)), complex)
            on_base[0, self._from_base[self._from_base >= 0]] = moved[self._from_base >= 0]
            try:
                base_loading = self._base_limit(Demand(*on_base))
            except InvalidInputError:
                return []
        return [
            _Direction(
                OBSERVED,
                Demand(moved, none, none),
                float(added.sum()) * self._base.grid.base_mva,
                base_loading,
            )
        ]

    def _follow(
        self, direction: _Direction, demand: Demand, point: OperatingPoint, errors_pu: Complexes
    ) -> list[tuple[float, LiveMargin]]:
        """What the margin has to spare as a share of the base's, and the margin; or no collapse."""
        self._tracer.solver.set_demand(demand)
        try:
            trace = self._tracer.trace(direction.demand, point, q_limits=self._base.q_limits)
        except InvalidInputError:
            return []
        left, error = trace.loadings[-1], self._loading_error(trace, errors_pu)
        whole = 1 + left if direction.base_loading is None else direction.base_loading
        floor = direction.floor_mw / direction.load_mw if direction.load_mw > 0 else 0.0
        needed = max(self._base.insecure_below * whole, floor) + self._base.criteria.caution * error
        margin = LiveMargin(
            percent=100 * left / whole,
            uncertainty_percent=100 * error / whole,
            direction=direction.name,
            margin_mw=left * direction.load_mw,
            uncertainty_mw=error * direction.load_mw,
            weak_buses=tuple(
                self._network.bus_ids[weakest_positions(self._network, trace)].tolist()
            ),
            buses_at_q_max=tuple(
                sorted(self._network.regulator_ids[point.limit == AT_MAXIMUM].tolist())
            ),
        )
        return [((left - needed) / whole, margin)]

    def _loading_error(self, trace: Trace, errors_pu: Complexes) -> float:
        """The RMS shift of the limit under those errors in the demand."""
        network, system = self._network, self._tracer.solver.system
        held = NOSE
        if trace.stop_reason is StopReason.LIMIT_INDUCED:
            held = int(network.regulators.target[trace.switchings[-1].regulator])
        shifts = limit_shifts(system.pattern, system.jacobian, trace.sensitivity, held, errors_pu)
        return float(np.sqrt(np.mean(shifts**2)))
