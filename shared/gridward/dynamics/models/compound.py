"""The supply of a static exciter that draws on both the machine's voltage and its current."""

import math

from gridward.compiled import kernel
from gridward.dynamics.models.blocks import clip, magnitude, rectified, turn
from gridward.dynamics.models.device import NOT_NEGATIVE, POSITIVE, Exciter, parameter, signal


class Compound(Exciter):
    """The field voltage is the supply times a firing signal V_M, and KG of it is fed back."""

    kp: float = parameter(NOT_NEGATIVE)
    thetap_deg: float = parameter(default=0.0)
    ki: float = parameter(NOT_NEGATIVE, 0.0)
    xl_pu: float = parameter(NOT_NEGATIVE, 0.0)
    kc: float = parameter(NOT_NEGATIVE, 0.0)
    vbmax_pu: float = parameter(POSITIVE)
    kg: float = parameter(NOT_NEGATIVE, 0.0)
    vmmax_pu: float = parameter()
    vmmin_pu: float = parameter()
    voltage_d: float = signal()
    voltage_q: float = signal()
    current_d: float = signal()
    current_q: float = signal()
    field_current: float = signal()


@kernel
def supply(exciter: Compound) -> float:
    """|KP V + j (KI + KP XL) I|, rectified and limited."""
    gain = exciter.kp * turn(math.radians(exciter.thetap_deg))
    source = gain * complex(exciter.voltage_d, exciter.voltage_q)
    source += (
        1j * (exciter.ki + gain * exciter.xl_pu) * complex(exciter.current_d, exciter.current_q)
    )
    loaded = rectified(magnitude(source), exciter.kc * exciter.field_current)
    return clip(loaded, 0.0, exciter.vbmax_pu)
