"""The blocks of the published diagrams.

One with a state takes it first. A lag whose time constant is 0 passes its input straight through.
"""

import math

import numpy as np

from gridward.compiled import kernel

_HALVINGS = 4


@kernel
def clip(value: float, low: float, high: float) -> float:
    """NaN stays NaN."""
    value = low if value < low else value
    return high if value > high else value


@kernel
def lag(output: float, source: float, time_s: float) -> tuple[float, float]:
    """1 / (1 + sT). Returns the output, which is the state, and its rate."""
    rate = (source - output) / time_s
    return (output if time_s > 0 else source), (rate if time_s > 0 else 0.0)


@kernel
def limited_lag(
    output: float, source: float, time_s: float, low: float, high: float
) -> tuple[float, float]:
    """A lag that does not wind up, because its state is put back within the limits."""
    output, rate = lag(clip(output, low, high), source, time_s)
    return clip(output, low, high), rate


@kernel
def lead_lag(lagged: float, source: float, lead_s: float, lag_s: float) -> tuple[float, float]:
    """(1 + sT_lead) / (1 + sT_lag). Returns the output, and the state's rate."""
    lagged, rate = lag(lagged, source, lag_s)
    return lagged + lead_s * rate, rate


@kernel
def washout(lagged: float, source: float, gain_s: float, time_s: float) -> tuple[float, float]:
    """sK / (1 + sT). Returns the output, and the state's rate."""
    rate = lag(lagged, source, time_s)[1]
    return gain_s * rate, rate


@kernel
def second_order(
    output: float, slope: float, source: float, first: float, second: float
) -> tuple[float, float, float]:
    """1 / (1 + s first + s^2 second). Returns the output and its two derivatives."""
    lagged, rate = lag(output, source, first)
    curvature = (source - output - first * slope) / second
    full = second > 0
    return (output if full else lagged), (slope if full else rate), (curvature if full else 0.0)


@kernel
def saturation_curve(
    first: float, at_first: float, second: float, at_second: float
) -> tuple[float, float]:
    """A and B of S(x) = B (x - A)^2 / x through two points. There is none if either is 0."""
    if first * at_first * second * at_second == 0:
        return 0.0, 0.0
    ratio = math.sqrt(first * at_first / (second * at_second))
    knee = (first - ratio * second) / (1 - ratio)
    return knee, second * at_second / (second - knee) ** 2


@kernel
def saturation(level: float, knee: float, steepness: float) -> float:
    """S(x) of `saturation_curve`."""
    excess = abs(level) - knee
    return steepness * excess * excess / (abs(level) + 1e-12) if excess > 0 else 0.0


@kernel
def ramp(level: float, one_end: float, other_end: float) -> float:
    """0 under the lower end, 1 over the higher, and a straight line between."""
    return clip((level - min(one_end, other_end)) / (abs(other_end - one_end) + 1e-12), 0.0, 1.0)


@kernel
def timer(elapsed_s: float, holds: bool, step_s: float) -> float:
    """How long a condition has held, one step later."""
    return elapsed_s + step_s if holds else 0.0


@kernel
def turning_rate(lagged: complex, phasor: complex, time_s: float) -> tuple[float, complex]:
    """s / (1 + sT) of a phasor's angle, with no angle to wrap. Returns it, and the state's rate."""
    across, change = phasor * lagged.conjugate(), phasor - lagged
    speed = across.imag / (magnitude(across) + 1e-6) / time_s
    return speed, complex(change.real / time_s, change.imag / time_s)


@kernel
def reciprocal(number: complex) -> complex:
    """1 / z, without the branches that keep a division from running on all lanes at once."""
    scale = 1 / (number.real * number.real + number.imag * number.imag)
    return complex(number.real * scale, -number.imag * scale)


@kernel
def magnitude(number: complex) -> float:
    """|z|, without the library call of `abs`."""
    return math.sqrt(number.real * number.real + number.imag * number.imag)


@kernel
def turn(angle: float) -> complex:
    """exp(j angle) to 1e-11, without a library call: a short series, squared several times."""
    turns = angle / math.tau
    part = (turns - np.rint(turns)) * (math.tau / 2**_HALVINGS)
    square = part * part
    cosine = 1 + square * (-1 / 2 + square * (1 / 24 + square * (-1 / 720 + square / 40320)))
    sine = part * (1 + square * (-1 / 6 + square * (1 / 120 - square / 5040)))
    turned = complex(cosine, sine)
    for _ in range(_HALVINGS):
        turned *= turned
    return turned


@kernel
def rectified(source: float, drop: float) -> float:
    """V_E F_EX(I_N) of IEEE 421.5: what a bridge gives under a commutation drop of KC I_fd."""
    load = clip(drop / (source + 1e-12), 0.0, 1.0)
    middle = math.sqrt(max(0.75 - load * load, 0.0))
    heavy = middle if load <= 0.75 else 1.732 * (1 - load)
    return source * (1 - 0.577 * load if load <= 0.433 else heavy)
