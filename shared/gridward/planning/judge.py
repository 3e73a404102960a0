"""Solved states against the limits. What the intact grid already violates counts only if worse."""

import math
from typing import Any

import numpy as np

from gridward.arrays import Floats, Ints
from gridward.planning.case import Base
from gridward.planning.kernels import survey
from gridward.planning.kernels.survey import READING, VIOLATION, Bounds, Records
from gridward.planning.results import Contingency, Status, Violation, ViolationKind
from gridward.planning.spec import Limits, Outage
from gridward.powerflow.network import Network
from gridward.powerflow.ordering import indices
from gridward.powerflow.solver import Solver

VIOLATIONS_KEPT = 10
_KINDS = {
    survey.LOW_VOLTAGE: ViolationKind.LOW_VOLTAGE,
    survey.HIGH_VOLTAGE: ViolationKind.HIGH_VOLTAGE,
    survey.OVERLOAD: ViolationKind.OVERLOAD,
    survey.GENERATION_SHORTFALL: ViolationKind.GENERATION_SHORTFALL,
}
_WORSE_VOLTAGE_PU = 0.001
_WORSE_LOADING = 0.01
_WORSE_SHORTFALL_PU = 0.01
_ROUNDING_PU = 1e-6  # a setpoint may be exactly at a limit
_AMPLE_PU = 1e6  # stands in for an unlimited capacity, so that reserves can be subtracted


class Judge:
    """The limits, widened to just past the intact grid's own violations."""

    def __init__(self, base: Base, limits: Limits) -> None:
        self._grid = grid = base.grid
        self._lost_load_mw = base.network.lost_load_mw()
        self._min_vm = np.where(grid.buses.is_star, 0.0, limits.min_vm_pu - _ROUNDING_PU)
        self._max_vm = np.where(grid.buses.is_star, np.inf, limits.max_vm_pu + _ROUNDING_PU)
        self._max_loading = np.full(len(grid.branches), limits.max_loading_percent / 100)
        self._max_shortfall = np.full(len(grid.buses), _ROUNDING_PU)
        reading, found = self.read(base.solver, 2 * len(grid.buses) + len(grid.branches))
        self.intact = self.describe(Outage(), Status.SOLVED, self._lost_load_mw, reading, found)
        for kind, element, value, _ in found[: self.intact.violation_count].tolist():
            self._tolerate(kind, element, value)

    def bounds(self, network: Network) -> Bounds:
        """For the intact grid's network, or that of any outage."""
        rating_mva = self._grid.branches.rating_mva[network.branch_rows]
        island, rated = network.topology.island[network.bus_rows], rating_mva > 0
        return Bounds(
            bus_ids=network.bus_ids,
            live=np.ones(len(network.bus_rows), bool),
            min_vm=self._min_vm[network.bus_rows],
            max_vm=self._max_vm[network.bus_rows],
            branch_ids=self._grid.branches.id[network.branch_rows],
            rated=indices(np.flatnonzero(rated)),
            inverse_rating=self._grid.base_mva / np.where(rated, rating_mva, np.inf),
            max_loading=self._max_loading[network.branch_rows],
            slack_island=first_slacks(network),
            reserve=np.bincount(island, reserve_pu(network))[island[network.slacks]].astype(float),
            max_shortfall=self._max_shortfall[network.bus_rows],
        )

    def read(self, solver: Solver, kept: int = VIOLATIONS_KEPT) -> tuple[Any, Records]:
        """The reading and the violations of a solver's last solution."""
        readings, found, network = np.zeros(1, READING), np.zeros(kept, VIOLATION), solver.network
        survey.survey_all_closed(
            solver.system, network.wiring, self.bounds(network), readings, found
        )
        return readings[0], found

    def describe(
        self, outage: Outage, status: Status, lost_load_mw: float, reading: Any, found: Records
    ) -> Contingency:
        """A reading in the user's units."""
        min_vm_pu, min_vm_bus, max_vm_pu, max_loading, branch, count = reading.item()
        scales = {survey.OVERLOAD: 100.0, survey.GENERATION_SHORTFALL: self._grid.base_mva}
        worst_first = sorted(found[:count].tolist(), key=lambda it: (-it[3], it[1]))
        any_rated = not math.isnan(max_loading)
        return Contingency(
            outage=outage,
            status=status,
            harmless=count == 0 and lost_load_mw <= self._lost_load_mw + _ROUNDING_PU,
            lost_load_mw=lost_load_mw,
            min_vm_pu=min_vm_pu,
            min_vm_bus=min_vm_bus,
            max_vm_pu=max_vm_pu,
            max_loading_percent=100 * max_loading if any_rated else None,
            max_loading_branch=branch if any_rated else None,
            violation_count=count,
            violations=tuple(
                Violation(_KINDS[kind], element, value * scales.get(kind, 1.0))
                for kind, element, value, _ in worst_first
            ),
        )

    def _tolerate(self, kind: int, element: int, value: float) -> None:
        if kind == survey.LOW_VOLTAGE:
            self._min_vm[self._grid.bus_rows([element])] = value - _WORSE_VOLTAGE_PU
        elif kind == survey.HIGH_VOLTAGE:
            self._max_vm[self._grid.bus_rows([element])] = value + _WORSE_VOLTAGE_PU
        elif kind == survey.OVERLOAD:
            self._max_loading[self._grid.branches.id == element] = value + _WORSE_LOADING
        else:
            self._max_shortfall[self._grid.bus_rows([element])] = value + _WORSE_SHORTFALL_PU


def first_slacks(network: Network) -> Ints:
    """For each slack, the place of the first slack of its island."""
    island = network.topology.island[network.bus_rows[network.slacks]]
    _, first, inverse = np.unique(island, return_index=True, return_inverse=True)
    return first[inverse]


def reserve_pu(network: Network) -> Floats:
    """At each position, the generators' capacity above their schedule."""
    units = network.grid.generators
    reserve_mw = np.minimum(units.p_max_mw - units.p_mw, _AMPLE_PU * network.grid.base_mva)
    return network.per_bus(units, reserve_mw, 0.0).real
