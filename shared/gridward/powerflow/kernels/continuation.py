"""Tracing the curve from a solved state, through each limit event, to the greatest lambda."""

import math
from typing import NamedTuple

from gridward.arrays import Complexes
from gridward.compiled import entry, kernel
from gridward.intrinsics import Handle
from gridward.powerflow.kernels.block_lu import positive_pivots, scaled
from gridward.powerflow.kernels.curve import (
    NO_REGULATOR,
    Event,
    Path,
    Pin,
    advance,
    correct,
    fastest_coordinate,
    linearize,
    pinned,
    set_loading,
    size_of,
)
from gridward.powerflow.kernels.equations import copy_state, mismatch
from gridward.powerflow.kernels.limits import (
    HEADROOM_TOLERANCE,
    SIDES,
    headroom,
    headroom_slope,
    switch,
)
from gridward.powerflow.kernels.newton import is_plausible
from gridward.powerflow.kernels.system import System

# How a step ends. The first two leave the trace unfinished.
STEPPED = 0
SWITCHED = 1
NOSE = 2
LIMIT_INDUCED = 3
NO_COLLAPSE = 4
FAILED = 5

_MAX_ATTEMPTS = 60
_MAX_NOSE_REFINEMENTS = 12
_NOSE_TOLERANCE = 1e-9  # of lambda, relative
_MOST_DEVIATION = 0.4  # of a step's length: beyond it, the corrector may be on another curve
_AIMED_DEVIATION = 0.15
_SHORT_LENGTH = 0.02
_NEGLIGIBLE_LENGTH = 1e-6
_BOUNDLESS_LOADING = 1e9


class Workspace(NamedTuple):
    """Everything that a trace works on."""

    system: System
    path: Path


class Anchor(NamedTuple):
    """How the curve leaves the last accepted point, per unit length of `Path.tangent`."""

    loading: float
    loading_rate: float
    pin: Pin
    positive_pivots: int


class Step(NamedTuple):
    """How one step ended."""

    outcome: int
    loading: float
    regulator: int
    """The one that switched, if any."""
    next_length: float


@entry
def begin(handle: Handle[Workspace]) -> None:
    """Make the present state, which must be solved, the point at lambda = 0."""
    system, path = handle.value
    set_loading(system, path, 0.0)
    mismatch(system)
    linearize(system, path)


@entry
def take_step(handle: Handle[Workspace], length: float, q_limits: bool) -> Step:
    """Go up the curve by at most `length`, stopping at a limit event or at the nose."""
    system, path = handle.value
    anchor = _drop_anchor(system, path)
    event, reach = Event(NO_REGULATOR, 0), length
    if q_limits:
        event, reach = _next_event(system, path, length)
    for attempt in range(_MAX_ATTEMPTS):
        _predict(system, path, anchor, reach)
        on_curve = correct(system, path, anchor.pin, event, attempt == 0)
        on_curve = on_curve and _stayed_on_course(system, path, anchor, length)
        at_nose = on_curve and _loading_rate(path, anchor) <= 0
        if at_nose:
            on_curve = _locate_nose(system, path, anchor)
        if on_curve:
            crossed, fraction = Event(NO_REGULATOR, 0), 1.0
            if q_limits:
                crossed, fraction = _first_crossed(system, path)
            if crossed.regulator == NO_REGULATOR:
                return _accept(system, path, anchor, event, at_nose, length)
            if fraction > 0:
                event, reach = crossed, fraction * _progress(path, anchor)
                continue
        length = reach = max(reach, _NEGLIGIBLE_LENGTH) / 2
        event = Event(NO_REGULATOR, 0)
    return Step(FAILED, anchor.loading, NO_REGULATOR, length)


@kernel
def _drop_anchor(system: System, path: Path) -> Anchor:
    copy_state(system.state, path.anchor)
    pin = fastest_coordinate(path.sensitivity)
    loading_rate = 1.0 / size_of(path.sensitivity[pin.bus])
    for bus in range(len(path.tangent)):
        path.tangent[bus] = scaled(path.sensitivity[bus], loading_rate)
    return Anchor(path.loading[0], loading_rate, pin, positive_pivots(system.jacobian))


@kernel
def _predict(system: System, path: Path, anchor: Anchor, length: float) -> None:
    copy_state(path.anchor, system.state)
    for bus in range(len(path.travelled)):
        path.travelled[bus] = 0j
    path.loading[0] = anchor.loading
    advance(system, path, path.tangent, length, length * anchor.loading_rate)


@kernel
def _progress(path: Path, anchor: Anchor) -> float:
    """The length covered since the anchor, measured on the pinned coordinate."""
    return pinned(path.travelled, anchor.pin) / pinned(path.tangent, anchor.pin)


@kernel
def _loading_rate(path: Path, anchor: Anchor) -> float:
    """dlambda by length at the present state. It changes sign at the nose."""
    return pinned(path.tangent, anchor.pin) / pinned(path.sensitivity, anchor.pin)


@kernel
def _deviation(path: Path, anchor: Anchor) -> float:
    """How far the state is from the anchor's tangent, relative to the length covered."""
    progress, greatest = _progress(path, anchor), 0.0
    for bus in range(len(path.tangent)):
        greatest = max(greatest, size_of(path.travelled[bus] - scaled(path.tangent[bus], progress)))
    return greatest / (abs(progress) + _NEGLIGIBLE_LENGTH)


@kernel
def _stayed_on_course(system: System, path: Path, anchor: Anchor, length: float) -> bool:
    progress = _progress(path, anchor)
    return (
        -_NEGLIGIBLE_LENGTH < progress < 2 * length
        and _deviation(path, anchor) < _MOST_DEVIATION
        and (progress < _SHORT_LENGTH or _is_same_curve(system, path, anchor))
    )


@kernel
def _is_same_curve(system: System, path: Path, anchor: Anchor) -> bool:
    """A long step can end on a neighbouring curve, where some other bus has already collapsed.

    On one curve, the rise in lambda is about the mean of its rates at the two ends, and the
    determinant changes sign only at the nose. (Not when twin feeders collapse together, which is
    why short steps are exempt.)
    """
    rate = _loading_rate(path, anchor)
    mean_rate = (path.loading[0] - anchor.loading) / _progress(path, anchor)
    rate_error = abs(mean_rate - (anchor.loading_rate + rate) / 2)
    sign_changed = (positive_pivots(system.jacobian) - anchor.positive_pivots) % 2 != 0
    return bool(rate_error < _MOST_DEVIATION * anchor.loading_rate and sign_changed == (rate <= 0))


@kernel
def _headroom_rate(system: System, path: Path, event: Event, direction: Complexes) -> float:
    row, side = event
    slope = headroom_slope(system.regulators, system.state, row, side)
    return float(slope * direction[system.regulators.target[row]].real)


@kernel
def _next_event(system: System, path: Path, length: float) -> tuple[Event, float]:
    """The first event that the tangent meets within `length`, if any, and how far off it is."""
    first = Event(NO_REGULATOR, 0)
    for row in range(len(system.regulators.bus)):
        for side in SIDES:
            rate = _headroom_rate(system, path, Event(row, side), path.tangent)
            room = max(headroom(system.regulators, system.state, row, side), 0.0)
            if room < -rate * length:
                first, length = Event(row, side), room / -rate
    return first, length


@kernel
def _first_crossed(system: System, path: Path) -> tuple[Event, float]:
    """The first event passed since the anchor, if any, and about what fraction of the way it lies.

    The fraction is 0 for a regulator that set out from its limit and has curved back to it.
    """
    first, least = Event(NO_REGULATOR, 0), math.inf
    for row in range(len(system.regulators.bus)):
        for side in SIDES:
            after = headroom(system.regulators, system.state, row, side)
            if after < -HEADROOM_TOLERANCE:
                before = headroom(system.regulators, path.anchor, row, side)
                fraction = before / (before - after) if before > HEADROOM_TOLERANCE else 0.0
                if fraction < least:
                    first, least = Event(row, side), fraction
    return first, least


@kernel
def _locate_nose(system: System, path: Path, anchor: Anchor) -> bool:
    """From a state past the nose, find the zero of dlambda/dlength by the secant method."""
    beyond = _progress(path, anchor)
    previous_progress, previous_rate = 0.0, anchor.loading_rate
    for _ in range(_MAX_NOSE_REFINEMENTS):
        progress, rate = _progress(path, anchor), _loading_rate(path, anchor)
        length = rate * (progress - previous_progress) / (previous_rate - rate)
        gain = rate * length / 2
        if abs(gain) <= _NOSE_TOLERANCE * abs(path.loading[0]):
            return True
        if not -_NEGLIGIBLE_LENGTH <= progress + length <= beyond + _NEGLIGIBLE_LENGTH:
            return False
        advance(system, path, path.sensitivity, rate * length, gain)
        if not correct(system, path, anchor.pin, Event(NO_REGULATOR, 0), True):
            return False
        previous_progress, previous_rate = progress, rate
    return False


@kernel
def _accept(
    system: System, path: Path, anchor: Anchor, event: Event, at_nose: bool, length: float
) -> Step:
    loading = path.loading[0]
    if at_nose:
        return Step(NOSE, loading, NO_REGULATOR, length)
    if not (is_plausible(system.state) and loading < _BOUNDLESS_LOADING):
        return Step(NO_COLLAPSE, loading, NO_REGULATOR, length)
    if event.regulator == NO_REGULATOR:
        scale = min(2.0, _AIMED_DEVIATION / _deviation(path, anchor))
        return Step(STEPPED, loading, NO_REGULATOR, length * scale)
    switch(system.regulators, system.state, event.regulator, event.side)
    mismatch(system)
    linearize(system, path)
    # The switch came slightly late, and the new curve may be at its own nose: pin, not lambda.
    if not correct(
        system, path, fastest_coordinate(path.sensitivity), Event(NO_REGULATOR, 0), True
    ):
        return Step(FAILED, loading, NO_REGULATOR, length)
    # If more load would send the regulator straight back, the curve goes on only to less load.
    turned = _headroom_rate(system, path, event, path.sensitivity) < 0
    return Step(LIMIT_INDUCED if turned else SWITCHED, path.loading[0], event.regulator, 2 * length)
