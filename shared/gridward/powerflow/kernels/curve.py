"""Moving along the curve F(x, lambda) = 0: its tangent, a predictor and a corrector.

Lambda cannot be the parameter at the nose, so each step pins one voltage magnitude or angle
instead, and borders the Jacobian's factors with the column dF/dlambda.
"""

from typing import NamedTuple

from gridward.arrays import Complexes, Floats
from gridward.compiled import kernel
from gridward.powerflow.kernels import block_lu
from gridward.powerflow.kernels.block_lu import scaled
from gridward.powerflow.kernels.equations import (
    demand_at,
    mismatch,
    move,
    q_limit,
    refactor,
    voltage_shortfall,
)
from gridward.powerflow.kernels.limits import HEADROOM_TOLERANCE, headroom, headroom_slope
from gridward.powerflow.kernels.newton import factors_still_serve
from gridward.powerflow.kernels.system import Demand, State, System

NO_REGULATOR = -1
_MAX_CORRECTIONS = 10
_LANDING_HEADROOM = -HEADROOM_TOLERANCE / 10
# A change of 0.1 pu in magnitude bends the equations about as much as one of 0.4 rad in angle.
_MAGNITUDE_WEIGHT = 4.0


class Path(NamedTuple):
    """The demand, base + lambda growth, and the space in which its curve is traced."""

    base: Demand
    growth: Demand
    sensitivity: Complexes
    """dx/dlambda, from the present factors."""
    tangent: Complexes
    """The direction in which the present step leaves the anchor."""
    travelled: Complexes
    """The sum of the moves since the anchor."""
    anchor: State
    """The last point accepted."""
    loading: Floats
    """One number: lambda at the present state."""


class Pin(NamedTuple):
    """The coordinate that the corrector leaves as the predictor set it."""

    bus: int
    is_angle: bool


class Event(NamedTuple):
    """A regulator reaching, or leaving, its limit on one side."""

    regulator: int
    side: int


@kernel
def size_of(change: complex) -> float:
    """One measure for changes of magnitude and of angle."""
    return max(_MAGNITUDE_WEIGHT * abs(change.real), abs(change.imag))


@kernel
def pinned(direction: Complexes, pin: Pin) -> float:
    """A direction's component on the pinned coordinate."""
    return float(direction[pin.bus].imag if pin.is_angle else direction[pin.bus].real)


@kernel
def fastest_coordinate(direction: Complexes) -> Pin:
    """The coordinate that changes most along a direction."""
    fastest, greatest = 0, -1.0
    for bus in range(len(direction)):
        if size_of(direction[bus]) > greatest:
            fastest, greatest = bus, size_of(direction[bus])
    return Pin(fastest, greatest == abs(direction[fastest].imag))


@kernel
def set_loading(system: System, path: Path, loading: float) -> None:
    """demand = base + lambda growth."""
    path.loading[0] = loading
    demand, base, growth = system.demand, path.base, path.growth
    for bus in range(len(demand.power)):
        demand.power[bus] = base.power[bus] + scaled(growth.power[bus], loading)
        demand.current[bus] = base.current[bus] + scaled(growth.current[bus], loading)
        demand.impedance[bus] = base.impedance[bus] + scaled(growth.impedance[bus], loading)


@kernel
def _solve_sensitivity(system: System, path: Path) -> None:
    """J dx/dlambda = -dF/dlambda."""
    for bus in range(len(path.sensitivity)):
        path.sensitivity[bus] = -demand_at(path.growth, bus, system.state.magnitude[bus])
    block_lu.solve(system.pattern, system.jacobian, path.sensitivity)


@kernel
def linearize(system: System, path: Path) -> None:
    """Refresh the factors and the sensitivity at the state of the last mismatch."""
    refactor(system)
    _solve_sensitivity(system, path)


@kernel
def advance(system: System, path: Path, direction: Complexes, length: float, rise: float) -> None:
    """Move the state along a direction, and lambda by `rise`."""
    move(system.state, direction, length)
    for bus in range(len(direction)):
        path.travelled[bus] += scaled(direction[bus], length)
    set_loading(system, path, path.loading[0] + rise)


@kernel
def _has_landed(system: System, event: Event) -> bool:
    """Just past the event, so that the switch leaves the regulator with headroom."""
    if event.regulator == NO_REGULATOR:
        return True
    room = headroom(system.regulators, system.state, event.regulator, event.side)
    return -HEADROOM_TOLERANCE <= room <= 0


@kernel
def _rise_to_land(system: System, path: Path, event: Event) -> float:
    """An event fixes its target's voltage, whether the regulator is free or held."""
    regulators, state, (row, side) = system.regulators, system.state, event
    target = regulators.target[row]
    shortfall = voltage_shortfall(regulators, state, row, q_limit(regulators, row, side))
    overshoot = _LANDING_HEADROOM / headroom_slope(regulators, state, row, side)
    wanted = shortfall / state.magnitude[target] + overshoot
    return float((wanted - system.step[target].real) / path.sensitivity[target].real)


@kernel
def correct(system: System, path: Path, pin: Pin, event: Event, factors_near: bool) -> bool:
    """Return to the curve, on the pin or, if there is one, on the event. Leaves fresh factors.

    With J a = -F and J b = -dF/dlambda, the correction is a + b dlambda, where dlambda meets the
    pin or the event.
    """
    previous_error = 1.0 if factors_near else 0.0
    for iteration in range(_MAX_CORRECTIONS):
        error = mismatch(system)
        solved = error <= system.tolerance and _has_landed(system, event)
        if not (solved or error < previous_error or iteration < 2):
            return False
        if solved or not factors_still_serve(error, previous_error):
            linearize(system, path)
        if solved:
            return True
        block_lu.solve(system.pattern, system.jacobian, system.step)
        if event.regulator == NO_REGULATOR:
            rise = -pinned(system.step, pin) / pinned(path.sensitivity, pin)
        else:
            rise = _rise_to_land(system, path, event)
        for bus in range(len(system.step)):
            system.step[bus] += scaled(path.sensitivity[bus], rise)
        advance(system, path, system.step, 1.0, rise)
        previous_error = error
    return False
