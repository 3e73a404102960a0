"""IEESGO: the 1973 IEEE standard governor, for steam with reheat or for hydro."""

from gridward.dynamics.models.blocks import clip, lag, lead_lag
from gridward.dynamics.models.device import NOT_NEGATIVE, Governor, Limit, parameter, state


class Ieesgo(Governor):
    """K1 (1 + sT2) / (1 + sT1)(1 + sT3), limits, and three stages that pass on K2 and K3."""

    NAME, DYR = "IEESGO", "t1_s t2_s t3_s t4_s t5_s t6_s k1 k2 k3 pmax_pu pmin_pu"
    LIMITS = (Limit("pmin_pu", "pmax_pu", "reference"),)
    t1_s: float = parameter(NOT_NEGATIVE)
    t2_s: float = parameter(NOT_NEGATIVE)
    t3_s: float = parameter(NOT_NEGATIVE)
    t4_s: float = parameter(NOT_NEGATIVE)
    t5_s: float = parameter(NOT_NEGATIVE)
    t6_s: float = parameter(NOT_NEGATIVE)
    k1: float = parameter(NOT_NEGATIVE)
    """One over the droop."""
    k2: float = parameter()
    k3: float = parameter()
    pmax_pu: float = parameter()
    pmin_pu: float = parameter()
    sensed: float = state()
    servo: float = state()
    first: float = state()
    second: float = state()
    third: float = state()

    def start(self) -> None:
        if self.t3_s == 0:  # the lead needs a lag, and the two lags commute
            self.t1_s, self.t3_s = self.t3_s, self.t1_s
        self.reference = self.first = self.mechanical_power
        self.second = self.k2 * self.first
        self.third = self.k3 * self.second

    def respond(self) -> None:
        self.sensed, self.rate.sensed = lag(self.sensed, self.k1 * self.speed_error, self.t1_s)
        closing, self.rate.servo = lead_lag(self.servo, self.sensed, self.t2_s, self.t3_s)
        valve = clip(self.reference - closing, self.pmin_pu, self.pmax_pu)
        self.first, self.rate.first = lag(self.first, valve, self.t4_s)
        self.second, self.rate.second = lag(self.second, self.k2 * self.first, self.t5_s)
        self.third, self.rate.third = lag(self.third, self.k3 * self.second, self.t6_s)
        early = (1 - self.k2) * self.first + (1 - self.k3) * self.second
        self.mechanical_power = early + self.third
