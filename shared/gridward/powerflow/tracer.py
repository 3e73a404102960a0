"""Continuation power flow on a `Solver`."""

import bisect
from typing import NamedTuple

import numpy as np

from gridward.arrays import Complexes
from gridward.errors import InvalidInputError, NumericalError
from gridward.interruption import checkpoint
from gridward.intrinsics import handle_for
from gridward.powerflow.kernels import continuation
from gridward.powerflow.kernels.curve import NO_REGULATOR, Path
from gridward.powerflow.kernels.system import Demand
from gridward.powerflow.results import StopReason
from gridward.powerflow.solver import OperatingPoint, Solver

LONGEST_STEP = 0.8
"""In radians of angle, or four times the relative change of a magnitude."""
_FIRST_STEP = 0.3
_SPARE_STEPS = 2000
_STEPS_PER_REGULATOR = 8
_MAX_POINTS_KEPT = 256


class Switching(NamedTuple):
    """A regulator's change of state on the curve."""

    loading: float
    regulator: int
    limit: int


class Trace(NamedTuple):
    """The upper branch of a curve, in the order of a `Network`. The last point is the limit."""

    stop_reason: StopReason
    loadings: list[float]
    points: list[OperatingPoint]
    switchings: list[Switching]
    sensitivity: Complexes
    """At the limit, in proportion to d|V|/|V| + j d(angle) along the curve."""

    def point_before(self, loading: float) -> OperatingPoint:
        """A start from which Newton's method stays on the upper branch at the given lambda."""
        return self.points[max(bisect.bisect_left(self.loadings, loading) - 1, 0)]


_STOP_REASONS = {
    continuation.NOSE: StopReason.NOSE,
    continuation.LIMIT_INDUCED: StopReason.LIMIT_INDUCED,
}


class Tracer:
    """Traces curves from a solver's present demand, which it leaves as it found it."""

    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        vectors = iter(np.zeros((9, len(solver.network.bus_rows)), complex))
        self._path = Path(
            base=Demand(next(vectors), next(vectors), next(vectors)),
            growth=Demand(next(vectors), next(vectors), next(vectors)),
            sensitivity=next(vectors),
            tangent=next(vectors),
            travelled=next(vectors),
            anchor=solver.network.new_state(),
            loading=np.zeros(1),
        )
        self._handle = handle_for(continuation.Workspace(solver.system, self._path))

    def trace(
        self,
        growth: Demand,
        start: OperatingPoint | None = None,
        *,
        q_limits: bool = True,
        longest_step: float = LONGEST_STEP,
    ) -> Trace:
        """Solve at lambda = 0, then follow demand + lambda growth to the greatest lambda."""
        first = self.solver.solve(start, q_limits=q_limits)
        self._path.base.assign(self.solver.system.demand)
        self._path.growth.assign(growth)
        try:
            return self._follow(first, q_limits, longest_step)
        finally:
            self.solver.set_demand(self._path.base)

    def _follow(self, first: OperatingPoint, q_limits: bool, longest_step: float) -> Trace:
        state = self.solver.system.state
        loadings, points, switchings = [0.0], [first], []
        length, stride = _FIRST_STEP, 1
        continuation.begin(self._handle)
        for count in range(1, _SPARE_STEPS + _STEPS_PER_REGULATOR * len(state.limit)):
            checkpoint()
            outcome, loading, regulator, length = continuation.take_step(
                self._handle, min(length, longest_step), q_limits
            )
            if outcome == continuation.NO_COLLAPSE:
                raise InvalidInputError(
                    "this growth direction does not stress the grid to a collapse", "growth"
                )
            if outcome == continuation.FAILED:
                break
            if regulator != NO_REGULATOR:
                switchings.append(Switching(loading, regulator, int(state.limit[regulator])))
            if outcome in _STOP_REASONS or count % stride == 0:
                loadings.append(loading)
                points.append(OperatingPoint(state.voltage.copy(), state.limit.copy()))
            if outcome in _STOP_REASONS:
                sensitivity = self._path.sensitivity.copy()
                return Trace(_STOP_REASONS[outcome], loadings, points, switchings, sensitivity)
            if len(points) == _MAX_POINTS_KEPT:
                loadings, points, stride = loadings[::2], points[::2], 2 * stride
        raise NumericalError(
            f"the continuation broke down at lambda = {loading:.6g}, before it found the limit"
        )
