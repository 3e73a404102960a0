"""ST2CUT: a stabiliser with two inputs."""

from gridward.dynamics.models.blocks import clip, lag, lead_lag
from gridward.dynamics.models.device import NOT_NEGATIVE, POSITIVE, parameter, state, value
from gridward.dynamics.models.sensing import (
    Sensing,
    chosen_input,
    is_cut_off,
    sense,
    start_sensing,
    washed_out,
)


class St2cut(Sensing):
    """Two lagged inputs, a washout and three lead-lags. Its cut-offs are changes of voltage."""

    NAME = "ST2CUT"
    DYR = """mode remote_bus mode2 remote_bus2 k1 k2 t1_s t2_s t3_s t4_s t5_s t6_s t7_s t8_s t9_s
        t10_s lsmax_pu lsmin_pu vcu_pu vcl_pu"""
    mode2: float = parameter(default=0.0)
    k1: float = parameter()
    k2: float = parameter(default=0.0)
    t1_s: float = parameter(NOT_NEGATIVE, 0.0)
    t2_s: float = parameter(NOT_NEGATIVE, 0.0)
    t3_s: float = parameter(NOT_NEGATIVE)
    t4_s: float = parameter(POSITIVE)
    t5_s: float = parameter(default=0.0)
    t6_s: float = parameter(NOT_NEGATIVE, 0.0)
    t7_s: float = parameter(default=0.0)
    t8_s: float = parameter(NOT_NEGATIVE, 0.0)
    t9_s: float = parameter(default=0.0)
    t10_s: float = parameter(NOT_NEGATIVE, 0.0)
    first: float = state()
    second: float = state()
    first_lead: float = state()
    second_lead: float = state()
    third_lead: float = state()
    start_voltage: float = value()

    def start(self) -> None:
        start_sensing(self)
        self.first, self.second = chosen_input(self, self.mode), chosen_input(self, self.mode2)
        self.washed = self.k1 * self.first + self.k2 * self.second
        self.start_voltage = self.terminal_voltage

    def respond(self) -> None:
        sense(self)
        self.first, self.rate.first = lag(self.first, chosen_input(self, self.mode), self.t1_s)
        self.second, self.rate.second = lag(self.second, chosen_input(self, self.mode2), self.t2_s)
        passed = self.k1 * self.first + self.k2 * self.second
        passed = washed_out(self, passed, self.t3_s, self.t4_s)
        passed, self.rate.first_lead = lead_lag(self.first_lead, passed, self.t5_s, self.t6_s)
        passed, self.rate.second_lead = lead_lag(self.second_lead, passed, self.t7_s, self.t8_s)
        passed, self.rate.third_lead = lead_lag(self.third_lead, passed, self.t9_s, self.t10_s)
        cut_off = is_cut_off(self, self.terminal_voltage - self.start_voltage)
        self.stabilising = 0.0 if cut_off else clip(passed, self.lsmin_pu, self.lsmax_pu)
