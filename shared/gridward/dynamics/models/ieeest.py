"""IEEEST: the 1981 IEEE stabiliser."""

from collections.abc import Mapping

from gridward.arrays import Bools, Floats
from gridward.dynamics.models.blocks import clip, lead_lag, second_order
from gridward.dynamics.models.device import NOT_NEGATIVE, POSITIVE, parameter, state
from gridward.dynamics.models.sensing import (
    Sensing,
    chosen_input,
    is_cut_off,
    sense,
    start_sensing,
    washed_out,
)


class Ieeest(Sensing):
    """(1 + A5 s + A6 s^2) / (1 + A1 s + A2 s^2)(1 + A3 s + A4 s^2), two lead-lags and a washout."""

    NAME = "IEEEST"
    DYR = """mode remote_bus a1 a2 a3 a4 a5 a6 t1_s t2_s t3_s t4_s t5_s t6_s ks lsmax_pu lsmin_pu
        vcu_pu vcl_pu"""
    a1: float = parameter(NOT_NEGATIVE, 0.0)
    a2: float = parameter(NOT_NEGATIVE, 0.0)
    a3: float = parameter(NOT_NEGATIVE, 0.0)
    a4: float = parameter(NOT_NEGATIVE, 0.0)
    a5: float = parameter(default=0.0)
    a6: float = parameter(default=0.0)
    t1_s: float = parameter(default=0.0)
    t2_s: float = parameter(NOT_NEGATIVE, 0.0)
    t3_s: float = parameter(default=0.0)
    t4_s: float = parameter(NOT_NEGATIVE, 0.0)
    t5_s: float = parameter(NOT_NEGATIVE)
    t6_s: float = parameter(POSITIVE)
    ks: float = parameter()
    first: float = state()
    first_slope: float = state()
    second: float = state()
    second_slope: float = state()
    first_lead: float = state()
    second_lead: float = state()

    @staticmethod
    def requirements(given: Mapping[str, Floats]) -> dict[str, Bools]:
        quadratic = given["a2"] + given["a4"]
        return Sensing.requirements(given) | {
            "a6 needs a2 or a4": (given["a6"] == 0) | (quadratic > 0),
            "a5 needs a denominator": (given["a5"] == 0)
            | (quadratic + given["a1"] + given["a3"] > 0),
        }

    def start(self) -> None:
        # The numerator takes the second filter's derivatives, so that one has the higher order.
        if self.a4 == 0 and (self.a2 > 0 or self.a3 == 0):
            self.a1, self.a2, self.a3, self.a4 = self.a3, self.a4, self.a1, self.a2
        start_sensing(self)
        self.first = self.second = chosen_input(self, self.mode)
        self.first_lead = self.second_lead = self.washed = self.first

    def respond(self) -> None:
        sense(self)
        passed, self.rate.first, self.rate.first_slope = second_order(
            self.first, self.first_slope, chosen_input(self, self.mode), self.a1, self.a2
        )
        passed, slope, curvature = second_order(
            self.second, self.second_slope, passed, self.a3, self.a4
        )
        self.rate.second, self.rate.second_slope = slope, curvature
        passed += self.a5 * slope + self.a6 * curvature
        passed, self.rate.first_lead = lead_lag(self.first_lead, passed, self.t1_s, self.t2_s)
        passed, self.rate.second_lead = lead_lag(self.second_lead, passed, self.t3_s, self.t4_s)
        passed = self.ks * washed_out(self, passed, self.t5_s, self.t6_s)
        cut_off = is_cut_off(self, self.terminal_voltage)
        self.stabilising = 0.0 if cut_off else clip(passed, self.lsmin_pu, self.lsmax_pu)
