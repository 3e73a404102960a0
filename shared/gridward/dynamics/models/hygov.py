"""HYGOV: a hydro turbine on a rigid water column, with temporary droop."""

from gridward.dynamics.models.blocks import clip, lag
from gridward.dynamics.models.device import (
    NOT_NEGATIVE,
    POSITIVE,
    Governor,
    Limit,
    parameter,
    state,
)

_FASTEST_COLUMN_S = 0.01  # its time constant is g Tw / 2, which a closing gate takes to 0


class Hygov(Governor):
    """Tw dq/dt = 1 - h, for the head h = (q / g)^2. The power is At h (q - qNL) - Dturb g dw."""

    NAME = "HYGOV"
    DYR = "r_pu temporary_r_pu tr_s tf_s tg_s velm_per_s gmax_pu gmin_pu tw_s at dt_pu qnl_pu"
    LIMITS = (Limit("gmin_pu", "gmax_pu", "gate"),)
    r_pu: float = parameter(NOT_NEGATIVE)
    temporary_r_pu: float = parameter(POSITIVE)
    tr_s: float = parameter(POSITIVE)
    tf_s: float = parameter(POSITIVE)
    tg_s: float = parameter(NOT_NEGATIVE)
    velm_per_s: float = parameter(NOT_NEGATIVE)
    gmax_pu: float = parameter()
    gmin_pu: float = parameter()
    tw_s: float = parameter(POSITIVE)
    at: float = parameter(POSITIVE)
    dt_pu: float = parameter(default=0.0)
    qnl_pu: float = parameter(NOT_NEGATIVE)
    """The flow at no load."""
    error: float = state()
    desired_gate: float = state()
    gate: float = state()
    flow: float = state()

    def start(self) -> None:
        self.desired_gate = self.gate = self.flow = self.mechanical_power / self.at + self.qnl_pu
        self.reference = self.r_pu * self.gate

    def respond(self) -> None:
        self.desired_gate = clip(self.desired_gate, self.gmin_pu, self.gmax_pu)
        error = self.reference - self.speed_error - self.r_pu * self.desired_gate
        self.rate.error = (error - self.error) / self.tf_s
        opening = (self.error / self.tr_s + self.rate.error) / self.temporary_r_pu
        self.rate.desired_gate = clip(opening, -self.velm_per_s, self.velm_per_s)
        self.gate, self.rate.gate = lag(self.gate, self.desired_gate, self.tg_s)
        leak = max(2 * _FASTEST_COLUMN_S / self.tw_s - self.gate, 0.0)
        velocity = (self.flow + leak) / (self.gate + leak)
        head = velocity * abs(velocity)
        self.rate.flow = (1 - head) / self.tw_s
        damping = self.dt_pu * self.gate * self.speed_error
        self.mechanical_power = self.at * head * (self.flow - self.qnl_pu) - damping
