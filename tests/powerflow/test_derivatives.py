"""The kernels' analytic derivatives against central differences."""

import numba
import numpy as np
import pytest

from gridward.grid import load_case
from gridward.powerflow import Growth, Solver
from gridward.powerflow.kernels import block_lu, continuation, equations
from gridward.powerflow.kernels.system import AT_MAXIMUM
from gridward.powerflow.stress import Stress
from gridward.powerflow.tracer import Tracer
from tests.support.grids import edited

STEP = 1e-6


@numba.njit
def mismatch_and_jacobian(system):
    equations.mismatch(system)
    equations.assemble(system)


@numba.njit
def factorize_and_solve(system, pairs):
    block_lu.factorize(system.pattern, system.jacobian)
    block_lu.solve(system.pattern, system.jacobian, pairs)


@pytest.fixture
def solver():
    """Taps, phase shifters, shunts and ZIP loads."""
    shares = {"p_current_share": 0.3, "p_impedance_share": 0.2, "q_impedance_share": 0.5}
    return Solver(edited(load_case("case89pegase"), "loads", **shares))


def dense_jacobian(system):
    size, pattern, matrix = len(system.step), system.pattern, system.jacobian
    dense = np.zeros((size, size, 2), complex)
    for blocks, rows, columns in (
        (matrix.diagonal, np.arange(size), np.arange(size)),
        (matrix.upper, pattern.edge_pivot, pattern.edge_later),
        (matrix.lower, pattern.edge_later, pattern.edge_pivot),
    ):
        dense[rows, columns] = np.stack([blocks["by_real"], blocks["by_imag"]], axis=1)
    return dense


def hold_every_regulator(system, rng):
    """With no slack or regulation, the Jacobian is that of the bare equations."""
    system.state.limit[:] = AT_MAXIMUM
    system.regulators.q_max[:] = 1.0
    size = len(system.step)
    voltage = rng.uniform(0.9, 1.1, size) * np.exp(1j * rng.uniform(-0.3, 0.3, size))
    return system._replace(slacks=system.slacks[:0]), voltage


def residual(system, voltage):
    system.state.voltage[:], system.state.magnitude[:] = voltage, abs(voltage)
    mismatch_and_jacobian(system)
    return -system.step.copy()


def test_the_jacobian(solver):
    system, voltage = hold_every_regulator(solver.system, np.random.default_rng(0))
    residual(system, voltage)
    analytic = dense_jacobian(system)
    for bus, nudge in enumerate(STEP * np.eye(len(voltage))):
        for unknown, change in enumerate((nudge, 1j * nudge)):
            ahead, behind = (residual(system, voltage * np.exp(s * change)) for s in (1, -1))
            numerical = (ahead - behind) / (2 * STEP)
            np.testing.assert_allclose(analytic[:, bus, unknown], numerical, atol=1e-5, rtol=1e-6)


def test_the_sparse_factors_solve_the_dense_system(solver):
    rng = np.random.default_rng(1)
    system, voltage = hold_every_regulator(solver.system, rng)
    residual(system, voltage)
    system.jacobian.diagonal["by_imag"][0] += 100  # without a slack, all angles could turn together
    dense, right_side = dense_jacobian(system), rng.standard_normal(2 * len(voltage)).view(complex)
    solution = right_side.copy()
    factorize_and_solve(system, solution)
    product = dense[..., 0] @ solution.real + dense[..., 1] @ solution.imag
    np.testing.assert_allclose(product, right_side, atol=1e-8)


def test_the_tangent_of_the_curve(solver):
    growth = Stress.of(Growth(), solver.network, q_limits=True).demand

    def log_voltage(loading):
        solver.set_demand(solver.network.base_demand().plus(growth, loading))
        return np.log(solver.solve().voltage_pu)

    numerical = (log_voltage(1e-3) - log_voltage(-1e-3)) / 2e-3
    log_voltage(0)
    tracer = Tracer(solver)
    tracer._path.base.assign(solver.system.demand)
    tracer._path.growth.assign(growth)
    continuation.begin(tracer._handle)
    np.testing.assert_allclose(tracer._path.sensitivity, numerical, atol=1e-5)
