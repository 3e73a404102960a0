"""A first guess at the voltages, for grids whose stored ones lead Newton's method astray.

A flat start fails on grids with stiff phase shifters or tap changers, or wide angles.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from gridward.arrays import Complexes, Floats, Indices
from gridward.powerflow.kernels.system import Demand
from gridward.powerflow.network import Network


def estimate_voltages(network: Network, demand: Demand) -> Complexes:
    """Angles from a DC power flow; log-magnitudes spread likewise from the regulated buses."""
    topology, branches, regulators = network.topology, network.grid.branches, network.regulators
    closed, size = topology.closed, len(network.bus_rows)
    identity = sparse.eye_array(size, format="csr")
    incidence = (
        identity[network.position[topology.from_rows[closed]]]
        - identity[network.position[topology.to_rows[closed]]]
    )
    weight = abs(network.two_ports.from_to[closed])
    laplacian = sparse.csr_array(incidence.T @ sparse.diags_array(weight) @ incidence)
    shifts = incidence.T @ (weight * np.radians(branches.shift_deg[closed]))
    taps = np.asarray(incidence.T @ (weight * np.log(branches.tap_ratio[closed])))
    slack_rad = np.radians(network.grid.buses.va_deg[network.bus_rows[network.slacks]])
    angle = _spread(
        laplacian, shifts + _lossless_supply(network, demand), network.slacks, slack_rad
    )
    log_magnitude = _spread(laplacian, taps, regulators.target, np.log(regulators.setpoint))
    return np.exp(log_magnitude + 1j * angle)


def _lossless_supply(network: Network, demand: Demand) -> Floats:
    """Net active supply. What is scheduled for losses is drawn with the load, not by the slack."""
    shunts = network.grid.shunts
    supply = -(np.sum(demand, axis=0) + network.per_bus(shunts, shunts.g_mw, 0.0)).real
    island = network.topology.island[network.bus_rows]
    load = np.maximum(-supply, 0.0)
    surplus = np.maximum(np.bincount(island, supply), 0.0)
    share = load / np.maximum(np.bincount(island, load), np.finfo(float).tiny)[island]
    return np.asarray(supply - share * surplus[island], float)


def _spread(laplacian: sparse.csr_array, source: Floats, held: Indices, values: Floats) -> Floats:
    """Solve L x = source, with x given at the held nodes."""
    free = np.ones(len(source))
    free[held] = 0.0
    right_side = source.copy()
    right_side[held] = values
    matrix = sparse.diags_array(free) @ laplacian + sparse.diags_array(1 - free)
    return np.asarray(spsolve(sparse.csc_array(matrix), right_side), float)
