"""GAST: a gas turbine whose fuel is limited by its exhaust temperature."""

from gridward.dynamics.models.blocks import lag, limited_lag
from gridward.dynamics.models.device import (
    NOT_NEGATIVE,
    POSITIVE,
    Governor,
    Limit,
    parameter,
    state,
)


class Gast(Governor):
    """The valve follows the droop or AT + KT (AT - exhaust), whichever is lower."""

    NAME, DYR = "GAST", "r_pu t1_s t2_s t3_s at_pu kt vmax_pu vmin_pu dt_pu"
    LIMITS = (Limit("vmin_pu", "vmax_pu", "valve"), Limit("", "at_pu", "exhaust"))
    r_pu: float = parameter(POSITIVE)
    t1_s: float = parameter(POSITIVE)
    t2_s: float = parameter(NOT_NEGATIVE)
    t3_s: float = parameter(NOT_NEGATIVE)
    at_pu: float = parameter()
    """The load limit at the ambient temperature."""
    kt: float = parameter(NOT_NEGATIVE)
    vmax_pu: float = parameter()
    vmin_pu: float = parameter()
    dt_pu: float = parameter(default=0.0)
    valve: float = state()
    fuel: float = state()
    exhaust: float = state()

    def start(self) -> None:
        self.reference = self.valve = self.fuel = self.exhaust = self.mechanical_power

    def respond(self) -> None:
        self.fuel, self.rate.fuel = lag(self.fuel, self.valve, self.t2_s)
        self.exhaust, self.rate.exhaust = lag(self.exhaust, self.fuel, self.t3_s)
        allowed = self.at_pu + self.kt * (self.at_pu - self.exhaust)
        demand = min(self.reference - self.speed_error / self.r_pu, allowed)
        self.valve, self.rate.valve = limited_lag(
            self.valve, demand, self.t1_s, self.vmin_pu, self.vmax_pu
        )
        self.mechanical_power = self.fuel - self.dt_pu * self.speed_error
