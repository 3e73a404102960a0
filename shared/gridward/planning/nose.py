"""What the Jacobian at the limit says: how the margin answers a change, and which buses collapse.

At the limit, F(x, lambda, p) = 0 with one coordinate e.x held: any that moves along the curve, at a
nose; at a limit-induced point, the voltage of the generator whose output is then held too. With
J' u = e, which at a nose is the left null vector,

    dlambda = -(u . dF/dp dp + e . dx) / (u . dF/dlambda).
"""

import numpy as np

from gridward.arrays import Complexes, Floats
from gridward.planning.directions import load_mw
from gridward.planning.kernels import adjoint
from gridward.planning.limit import Traced
from gridward.planning.spec import ActionKind
from gridward.powerflow.kernels.system import REGULATING
from gridward.powerflow.results import StopReason
from gridward.powerflow.tracer import Trace

_INVERSE_ITERATIONS = 30


def sensitivities(traced: Traced) -> dict[ActionKind, Floats]:
    """At each position: the percentage points of margin for one unit of each kind of action."""
    system, heading, trace = traced.solver.system, traced.heading, traced.trace
    network, regulators = traced.solver.network, system.regulators
    _factorize_at_limit(traced)
    vm_pu, held = system.state.magnitude, np.zeros(len(trace.sensitivity))
    if trace.stop_reason is StopReason.LIMIT_INDUCED:
        held[regulators.target[trace.switchings[-1].regulator]] = 1.0
    pinned = (
        held.astype(complex) if held.any() else trace.sensitivity / abs(trace.sensitivity).max()
    )
    left = adjoint.solve_transposed(system.pattern, system.jacobian, pinned)
    scale = -heading.percent(1.0) / _dot(left, heading.stress.demand.at(vm_pu)).sum()
    per_demand = scale * left
    # A free regulator supplies stiffness (setpoint - |V|). One at its limit ignores its setpoint.
    supplied = np.where(system.state.limit == REGULATING, regulators.stiffness, 0.0)
    by_target = np.bincount(
        regulators.target, -supplied * per_demand.imag[regulators.bus], len(held)
    )
    return {
        ActionKind.SETPOINT: by_target + scale * held / vm_pu,
        ActionKind.SHUNT: -per_demand.imag * vm_pu**2 / network.grid.base_mva,
        ActionKind.SHED_LOAD: _per_mw_shed(traced, per_demand, vm_pu),
    }


def participation(traced: Traced) -> Floats:
    """At each position, the product of the left and right vectors of the weakest Q-V mode.

    Inverse iteration on the reduced Jacobian finds them. At a nose they are its null vectors.
    """
    system = traced.solver.system
    _factorize_at_limit(traced)
    if (system.state.limit == REGULATING).sum() == len(system.step):
        return np.zeros(len(system.step))  # every voltage is held, so there is no such mode
    right = left = traced.trace.sensitivity.real
    for _ in range(_INVERSE_ITERATIONS):
        right = adjoint.solve(system.pattern, system.jacobian, np.asarray(1j * right, complex)).real
        left = adjoint.solve_transposed(system.pattern, system.jacobian, left.astype(complex)).imag
        right, left = right / abs(right).max(), left / abs(left).max()
    return np.asarray(left * right / (left @ right), float)


def _per_mw_shed(traced: Traced, per_demand: Complexes, vm_pu: Floats) -> Floats:
    """Load that is shed no longer grows, and nor does any generation that was to match it."""
    network, heading, loading = traced.solver.network, traced.heading, traced.trace.loadings[-1]
    stress, factors, scheduled_mw = heading.stress, heading.load_factors, load_mw(network)
    drawn = network.scaled_demand(1.0, 1.0, 0.0).at(vm_pu)
    drawn += loading * (stress.demand.at(vm_pu) + stress.generation_pu)
    gain = -_dot(per_demand, drawn) / np.where(scheduled_mw > 0, scheduled_mw, np.inf)
    if heading.matched and stress.load_mw:
        gain += loading * (per_demand.real @ stress.generation_pu) * factors / stress.load_mw
    if heading.growing_mw > 0:  # the percentage is of less load
        gain += 100 * loading * (factors > 0) * (heading.mean_factor - factors) / heading.growing_mw
    return gain


def _factorize_at_limit(traced: Traced) -> None:
    solver, trace = traced.solver, traced.trace
    scheduled, last = solver.network.base_demand(), trace.points[-1]
    limit = last.limit.copy()
    if trace.stop_reason is StopReason.LIMIT_INDUCED:
        limit[trace.switchings[-1].regulator] = _last_side_held(trace)
    solver.set_demand(scheduled.plus(traced.heading.stress.demand, trace.loadings[-1]))
    adjoint.factorize_at(solver.system, last.voltage_pu, limit)
    solver.set_demand(scheduled)


def _last_side_held(trace: Trace) -> int:
    """The curve can also turn as a regulator leaves its limit."""
    regulator = trace.switchings[-1].regulator
    states = [it.limit for it in trace.switchings if it.regulator == regulator]
    held = [it for it in (trace.points[0].limit[regulator], *states) if it != REGULATING]
    return int(held[-1])


def _dot(first: Complexes, second: Complexes) -> Floats:
    return (first * second.conj()).real
