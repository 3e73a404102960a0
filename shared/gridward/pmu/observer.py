"""From a window of PMU data to the grid's present state."""

import functools

import numpy as np

from gridward.arrays import Bools, Complexes, Floats, Ints
from gridward.errors import some_of
from gridward.pmu.estimation import StateEstimate, StateEstimator
from gridward.pmu.meters import measurement_matrix, terminals_at
from gridward.pmu.obstacles import Obstacle, ObstructedError
from gridward.pmu.phasors import Phasors
from gridward.pmu.smoothing import smooth
from gridward.powerflow.network import Network

_NO_CURRENT_PU, _SOME_CURRENT_PU = 1e-4, 0.02
_OPEN_MISFIT, _CLEAR_ERRORS, _LOADED_PU = 0.25, 4.0, 0.2


class Observer:
    """Takes any PMUs of one network. Use one for each thread."""

    def __init__(self, network: Network, usual_voltage_pu: Complexes) -> None:
        self._network, self._usual_pu = network, usual_voltage_pu
        self._estimators = functools.lru_cache(4)(self._new_estimator)
        branch_ids, at_buses = terminals = terminals_at(network, network.bus_ids)
        self._branch_ids = branch_ids[: len(branch_ids) // 2]
        self._ends = network.position[network.grid.bus_rows(at_buses)].reshape(2, -1)
        self._end_currents = measurement_matrix(network, at_buses[:0], terminals)
        self._generates = network.per_bus(network.grid.generators, 1.0, 0.0).real > 0
        self._usually_loaded = abs(self._flows_pu(usual_voltage_pu)) > _LOADED_PU
        self._usual_outflow_pu = network.outflow(usual_voltage_pu)

    def observe(self, window: Phasors, healthy: Bools) -> tuple[StateEstimate, tuple[str, ...]]:
        """The estimate, and the names of the measurements that it rejects.

        `healthy` marks the voltages that can be used; the currents of the other PMUs go too.
        """
        assert window.terminals
        branch_ids, at_buses = window.terminals
        estimator = self._estimators(
            *(it.tobytes() for it in (window.bus_ids, branch_ids, at_buses))
        )
        if not healthy.any():
            raise ObstructedError(Obstacle.UNOBSERVABLE, "no voltage can be used")
        frames_pu, voltages = window.as_complex(), len(healthy)
        usable = np.concatenate([healthy, ~np.isin(at_buses, window.bus_ids[~healthy])])
        usable &= np.isfinite(frames_pu).all(axis=0)
        if (
            switched := (self._contradictions(estimator, abs(frames_pu[-1])) & usable)[voltages:]
        ).any():
            detail = f"branch {some_of(np.unique(branch_ids[switched]))} seems to have switched"
            raise ObstructedError(Obstacle.MODEL_MISMATCH, f"{detail}: send a snapshot")
        values_pu = np.zeros(len(usable), complex)
        values_pu[usable], noise = smooth(frames_pu[:, usable], int(healthy.sum()))
        state = estimator.estimate(values_pu, usable, noise)
        if (opened := self._seem_open(state, branch_ids)).size:
            detail = f"branch {some_of(opened)} seems to be open"
            raise ObstructedError(Obstacle.MODEL_MISMATCH, f"{detail}: send a snapshot")
        names = (
            f"bus {window.bus_ids[row]}"
            if row < voltages
            else f"branch {branch_ids[row - voltages]} at bus {at_buses[row - voltages]}"
            for row in state.rejected
        )
        return state, tuple(names)

    def _seem_open(self, state: StateEstimate, measured_ids: Ints) -> Ints:
        """An open branch that no PMU measures shows as new power at its ends, equal to its flow."""
        voltage_pu, ends = state.voltage_pu, self._ends
        flow_pu = self._flows_pu(voltage_pu)
        added_pu = (self._network.outflow(voltage_pu) - self._usual_outflow_pu).real[ends]
        error_pu = np.sqrt(np.mean(state.power_errors_pu.real**2, axis=1))[ends]
        # On a branch that usually carries little, an error in the model looks just the same.
        is_clear = (abs(flow_pu) > _CLEAR_ERRORS * error_pu) & self._usually_loaded
        fits = is_clear & (abs(added_pu - flow_pu) < _OPEN_MISFIT * abs(flow_pu))
        fits &= (flow_pu < 0) | ~self._generates[ends]  # or it could be a redispatch
        return np.setdiff1d(self._branch_ids[fits.all(axis=0)], measured_ids)

    def _flows_pu(self, voltage_pu: Complexes) -> Floats:
        """Active power into each branch: a row for each end."""
        current_pu = np.asarray(self._end_currents @ voltage_pu).reshape(2, -1)
        return np.asarray((voltage_pu[self._ends] * current_pu.conj()).real)

    def _new_estimator(self, *id_bytes: bytes) -> StateEstimator:
        bus_ids, branch_ids, at_buses = (np.frombuffer(it, np.int64) for it in id_bytes)
        return StateEstimator(self._network, bus_ids, (branch_ids, at_buses))

    def _contradictions(self, estimator: StateEstimator, size_pu: Floats) -> Bools:
        """Current where the model has an open branch, and none where it usually has some."""
        is_open = np.diff(estimator.meters.indptr) == 0
        usually_flows = abs(np.asarray(estimator.meters @ self._usual_pu)) > _SOME_CURRENT_PU
        return np.where(
            is_open, size_pu > _SOME_CURRENT_PU, usually_flows & (size_pu < _NO_CURRENT_PU)
        )
