"""Linear state estimation: every bus's voltage, from PMU voltages and currents."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from gridward.arrays import Bools, Complexes, Floats, Ints
from gridward.errors import some_of
from gridward.pmu.meters import bus_admittance, measurement_matrix
from gridward.pmu.obstacles import Obstacle, ObstructedError
from gridward.pmu.phasors import Terminals
from gridward.pmu.smoothing import SMALLEST_PU
from gridward.powerflow.network import Network

LEAST_ERROR = 1e-3
"""Of each phasor, over its size: transformers and the model are not exact even if a PMU is."""
_DRAWS = 24
_BAD_ABOVE = 6.0  # in RMS residuals
_MOST_REJECTED = 12
_WORST_USUAL_ERROR = 0.05
_EXACT = 1e-8  # the variance of a bus that injects nothing, against a measurement's
_UNCHECKED_BELOW = 0.03  # of its error: a residual that small means that nothing checks it


class StateEstimate(NamedTuple):
    """By the network's positions."""

    voltage_pu: Complexes
    errors_pu: Complexes
    """Positions by draws: what errors of the measurements' size do to the voltages."""
    power_errors_pu: Complexes
    """And to the injections: dS = dV conj(Y V) + V conj(Y dV)."""
    rejected: Ints
    """The measurements that did not fit the rest."""

    @property
    def vm_error_pu(self) -> Floats:
        """One standard error of each magnitude."""
        return np.asarray(np.sqrt(np.mean(abs(self.errors_pu) ** 2, axis=1) / 2))


class StateEstimator:
    """Weighted least squares, with no injection at the buses that have nothing connected."""

    def __init__(self, network: Network, bus_ids: Ints, terminals: Terminals) -> None:
        self.network = network
        self._admittance = bus_admittance(network)
        self.meters = measurement_matrix(network, bus_ids, terminals)
        grid = network.grid
        connected = sum(grid.sum_by_bus(it, 1.0) for it in (grid.generators, grid.injections))
        connected += grid.sum_by_bus(grid.loads, np.hypot(grid.loads.p_mw, grid.loads.q_mvar))
        self._balances = self._admittance[np.flatnonzero(connected[network.bus_rows] == 0)]
        self._equations = functools.lru_cache(8)(self._lay_out)
        draws = np.random.default_rng(0).standard_normal((2, self.meters.shape[0], _DRAWS))
        self._unit_errors = (draws[0] + 1j * draws[1]) / np.sqrt(2)

    def unobserved(self, usable: Bools) -> Ints:
        """The ids of the buses whose voltages those measurements leave open."""
        return self._equations(usable.tobytes())[1]

    def estimate(self, values_pu: Complexes, usable: Bools, noise: float) -> StateEstimate:
        """Drops the worst measurement until the rest agree. `noise` is RMS error over size."""
        usable, size = (
            usable & (np.diff(self.meters.indptr) > 0),
            np.maximum(abs(values_pu), SMALLEST_PU),
        )
        rejected: list[int] = []
        while len(rejected) <= _MOST_REJECTED:
            rows = np.flatnonzero(usable)
            sides = np.column_stack([values_pu[rows], self._unit_errors[rows] * size[rows, None]])
            solved = self._solve(usable, size[rows], sides)
            residuals = abs(sides - np.asarray(self.meters @ solved)[rows])
            usual = np.sqrt(np.mean(residuals[:, 1:] ** 2, axis=1))
            checked = usual > _UNCHECKED_BELOW * size[rows]
            errors = np.where(checked, residuals[:, 0] / np.maximum(usual, 1e-300), 0.0)
            error = max(noise, _typical(errors[checked]))
            if errors.max() <= _BAD_ABOVE * max(error, LEAST_ERROR):
                if error > max(_WORST_USUAL_ERROR, 2 * noise):
                    break
                spread = self._with_power(solved[:, :1], error * solved[:, 1:])
                return StateEstimate(solved[:, 0], *spread, np.array(rejected, np.int64))
            rejected.append(int(rows[errors.argmax()]))
            usable[rejected[-1]] = False
        raise ObstructedError(
            Obstacle.MODEL_MISMATCH, "the measurements do not fit the grid's model"
        )

    def _with_power(self, voltage: Complexes, errors: Complexes) -> tuple[Complexes, Complexes]:
        current, current_errors = self._admittance @ voltage, self._admittance @ errors
        return errors, errors * current.conj() + voltage * current_errors.conj()

    def _solve(self, usable: Bools, size: Floats, sides: Complexes) -> Complexes:
        """[R H; H* 0] [m; V] = [z; 0], which is better conditioned than the normal equations."""
        matrix, unobserved = self._equations(usable.tobytes())
        if unobserved.size:
            raise ObstructedError(
                Obstacle.UNOBSERVABLE, f"no PMU observes bus {some_of(unobserved)}"
            )
        buses, balances = self._balances.shape[1], self._balances.shape[0]
        variance = np.concatenate([size**2, np.full(balances, _EXACT), np.zeros(buses)])
        factors = splu(sparse.csc_array(matrix + sparse.diags_array(variance)))
        padded = np.vstack([sides, np.zeros((balances + buses, sides.shape[1]))])
        return np.asarray(factors.solve(padded)[-buses:], complex)

    def _lay_out(self, usable_bytes: bytes) -> tuple[sparse.csc_array, Ints]:
        rows = sparse.vstack(
            [self.meters[np.frombuffer(usable_bytes, bool)], self._balances], "csr"
        )
        matrix = sparse.block_array([[None, rows], [rows.conj().T, None]], format="csc")
        return matrix, np.sort(self.network.bus_ids[~_observed(sparse.csr_array(rows))])


def _typical(errors: Floats) -> float:
    """The RMS that their median implies, which a few wild ones do not move."""
    return float(np.median(errors) / np.sqrt(np.log(2))) if errors.size else 0.0


def _observed(equations: sparse.csr_array) -> Bools:
    """An equation with one unknown voltage gives it, and may leave another with only one."""
    involves = abs(equations).sign()
    known = np.zeros(equations.shape[1], bool)
    while (solvable := involves @ ~known == 1).any():
        known |= involves.T @ solvable > 0
    return known
