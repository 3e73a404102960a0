"""TGOV1: a steam turbine with a reheater."""

from gridward.dynamics.models.blocks import lead_lag, limited_lag
from gridward.dynamics.models.device import (
    NOT_NEGATIVE,
    POSITIVE,
    Governor,
    Limit,
    parameter,
    state,
)


class Tgov1(Governor):
    """Droop, a limited valve, and a lead-lag."""

    NAME, DYR = "TGOV1", "r_pu t1_s vmax_pu vmin_pu t2_s t3_s dt_pu"
    LIMITS = (Limit("vmin_pu", "vmax_pu", "valve"),)
    r_pu: float = parameter(POSITIVE)
    t1_s: float = parameter(NOT_NEGATIVE)
    vmax_pu: float = parameter()
    vmin_pu: float = parameter()
    t2_s: float = parameter(NOT_NEGATIVE)
    t3_s: float = parameter(NOT_NEGATIVE)
    dt_pu: float = parameter(default=0.0)
    """The turbine's damping."""
    valve: float = state()
    reheater: float = state()

    def start(self) -> None:
        self.reference = self.valve = self.reheater = self.mechanical_power

    def respond(self) -> None:
        demand = self.reference - self.speed_error / self.r_pu
        self.valve, self.rate.valve = limited_lag(
            self.valve, demand, self.t1_s, self.vmin_pu, self.vmax_pu
        )
        power, self.rate.reheater = lead_lag(self.reheater, self.valve, self.t2_s, self.t3_s)
        self.mechanical_power = power - self.dt_pu * self.speed_error
