"""From an estimated state to the demand that a power flow needs."""

from typing import NamedTuple

import numpy as np

from gridward.arrays import Complexes, Floats
from gridward.pmu.estimation import StateEstimate
from gridward.powerflow.kernels.system import Demand
from gridward.powerflow.network import Network
from gridward.powerflow.solver import OperatingPoint

_SAG_PU, _SAG_ERRORS = 0.003, 4.0
_ALIKE_SPREADS = (0.25, 0.75)  # over their common change: loads move alike, and no longer do


class EstimatedDemand(NamedTuple):
    """By position."""

    demand: Demand
    load_pu: Floats
    """The active load in it."""
    errors_pu: Complexes
    """Draws by positions."""
    withheld_pu: Floats
    """The reactive demand in it that is no load, but reserve that a sagging regulator is denied."""


class Injections:
    """PMUs give only the net power at a bus. A regulator's limits need its share of that.

    Where load and generation share a bus, the load is taken to keep its power factor. If the other
    loads have moved alike, so has it. If not, the generators have moved as those that stand alone.
    """

    def __init__(self, network: Network, scheduled: OperatingPoint) -> None:
        self._network, self._scheduled = network, network.base_demand()
        units, regulators = network.grid.generators, network.regulators
        self._output = network.per_bus(units, units.p_mw, 0.0).real
        self._load = network.scaled_demand(1.0, 1.0, 0.0).at(np.ones(1))
        self._outflow = network.outflow(scheduled.voltage_pu)
        self._is_slack = np.isin(np.arange(len(self._load)), network.slacks)
        self._regulates = np.isin(np.arange(len(self._load)), regulators.bus)
        self._has_load = self._load.real > 0
        self._q_per_p = np.where(
            self._has_load, self._load.imag / np.where(self._has_load, self._load.real, 1), 0
        )

    def of(self, state: StateEstimate, *, q_limits: bool) -> EstimatedDemand:
        """What the grid draws in that state."""
        vm_pu, scheduled = np.abs(state.voltage_pu), self._scheduled
        regulators = self._network.regulators
        # The first row is the estimate. Each other has one draw of its errors.
        outflow = self._network.outflow(state.voltage_pu)
        outflow = np.vstack([outflow, outflow + state.power_errors_pu.T])
        drawn, added_p = -outflow - scheduled.at(vm_pu), self._added_load(outflow)
        change = drawn.real + 1j * np.where(self._regulates, added_p * self._q_per_p, drawn.imag)
        # A regulator that lets its voltage sag has nothing left, whatever the model says.
        sag_pu = regulators.setpoint - vm_pu[regulators.target]
        spent = sag_pu > _SAG_PU + _SAG_ERRORS * state.vm_error_pu[regulators.target]
        spent &= np.isfinite(regulators.q_max) & q_limits
        buses, usual_q = regulators.bus[spent], change[0].imag.copy()
        change.imag[:, buses] = drawn.imag[:, buses] + regulators.q_max[spent]
        demand = scheduled._replace(power=scheduled.power + change[0])
        # The load at such a bus may have grown unseen, but hardly by more than all load has.
        unseen_q = self._has_load * abs(added_p[0].sum())
        withheld = np.maximum(change[0].imag - usual_q - unseen_q, 0)
        return EstimatedDemand(
            demand, self._load.real + added_p[0], change[1:] - change[0], withheld
        )

    def _added_load(self, outflow: Complexes) -> Floats:
        added_output, load = (outflow - self._outflow).real, self._load.real
        unshared = self._has_load & (self._output == 0) & ~self._is_slack
        whole = max(load @ unshared, 1e-9)
        common = -(added_output @ unshared)[:, None] / whole
        without_load = added_output + common * load
        spread = abs(without_load[0]) @ unshared / whole / max(abs(common[0, 0]), 1e-9)
        alike = np.interp(spread, _ALIKE_SPREADS, [1.0, 0.0]) * unshared.any()
        growth = (1 - alike) * self._growth_of_lone_units(added_output)
        if alike and (units := (self._output > 0) & ~self._is_slack).any():
            growth += alike * np.median(without_load[:, units] / self._output[units], axis=1)
        shared = growth[:, None] * self._output - added_output
        added = np.where(self._is_slack, alike * common * load, shared)
        return np.asarray(np.where(self._has_load, added, 0.0), float)

    def _growth_of_lone_units(self, added_output: Floats) -> Floats:
        """Those with no load at their bus, and the slack less the added losses."""
        alone = np.where(self._is_slack | ~self._has_load, self._output, 0.0)
        losses = np.outer(added_output.sum(axis=1), self._is_slack / self._is_slack.sum())
        return np.asarray((added_output - losses) @ np.sign(alone) / max(abs(alone).sum(), 1e-9))
