"""IEEEST: the 1981 IEEE stabiliser."""

from collections.abc import Mapping

import numpy as np

from gridward.arrays import Bools, Floats
from gridward.compiled import kernel
from gridward.dynamics.models.blocks import clip, lead_lag, second_order, washout
from gridward.dynamics.models.device import (
    NOT_NEGATIVE,
    POSITIVE,
    Stabiliser,
    parameter,
    signal,
    state,
)

_SPEED, _POWER, _ACCELERATING_POWER, _VOLTAGE = 1, 3, 4, 5


@kernel
def _chosen_input(unit: "Ieeest") -> float:
    power = unit.terminal_p if unit.mode == _POWER else unit.mechanical_power - unit.torque
    other = unit.terminal_voltage if unit.mode == _VOLTAGE else power
    return unit.speed_error if unit.mode == _SPEED else other


class Ieeest(Stabiliser):
    """(1 + A5 s + A6 s^2) / (1 + A1 s + A2 s^2)(1 + A3 s + A4 s^2), two lead-lags and a washout."""

    NAME = "IEEEST"
    mode: float = parameter()
    """The input: 1 speed, 3 electrical power, 4 accelerating power or 5 terminal voltage."""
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
    t5_s: float = parameter(POSITIVE)
    t6_s: float = parameter(POSITIVE)
    ks: float = parameter()
    lsmax_pu: float = parameter()
    lsmin_pu: float = parameter()
    vcu_pu: float = parameter(default=0.0)
    """The output is cut off above this terminal voltage, unless it is 0."""
    vcl_pu: float = parameter(default=0.0)
    """And below this one."""
    speed_error: float = signal()
    terminal_p: float = signal()
    torque: float = signal()
    mechanical_power: float = signal()
    terminal_voltage: float = signal()
    first: float = state()
    first_slope: float = state()
    second: float = state()
    second_slope: float = state()
    first_lead: float = state()
    second_lead: float = state()
    washed: float = state()

    @staticmethod
    def requirements(given: Mapping[str, Floats]) -> dict[str, Bools]:
        modes, quadratic = (
            (_SPEED, _POWER, _ACCELERATING_POWER, _VOLTAGE),
            given["a2"] + given["a4"],
        )
        return {
            "mode must be 1, 3, 4 or 5": np.isin(given["mode"], modes),
            "a6 needs a2 or a4": (given["a6"] == 0) | (quadratic > 0),
            "a5 needs a denominator": (given["a5"] == 0)
            | (quadratic + given["a1"] + given["a3"] > 0),
        }

    def start(self) -> None:
        # The numerator takes the second filter's derivatives, so that one has the higher order.
        if self.a4 == 0 and (self.a2 > 0 or self.a3 == 0):
            self.a1, self.a2, self.a3, self.a4 = self.a3, self.a4, self.a1, self.a2
        self.first = self.second = _chosen_input(self)
        self.first_lead = self.second_lead = self.washed = self.first

    def respond(self) -> None:
        passed, self.rate.first, self.rate.first_slope = second_order(
            self.first, self.first_slope, _chosen_input(self), self.a1, self.a2
        )
        passed, slope, curvature = second_order(
            self.second, self.second_slope, passed, self.a3, self.a4
        )
        self.rate.second, self.rate.second_slope = slope, curvature
        passed += self.a5 * slope + self.a6 * curvature
        passed, self.rate.first_lead = lead_lag(self.first_lead, passed, self.t1_s, self.t2_s)
        passed, self.rate.second_lead = lead_lag(self.second_lead, passed, self.t3_s, self.t4_s)
        passed, self.rate.washed = washout(self.washed, passed, self.ks * self.t5_s, self.t6_s)
        too_high = (self.vcu_pu != 0) & (self.terminal_voltage > self.vcu_pu)
        cut_off = too_high | (self.terminal_voltage < self.vcl_pu)
        self.stabilising = 0.0 if cut_off else clip(passed, self.lsmin_pu, self.lsmax_pu)
