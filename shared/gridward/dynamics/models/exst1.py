"""EXST1: the 1981 IEEE type ST1 system, a rectifier fed from the machine's terminals."""

from typing import ClassVar

import numpy as np

from gridward.arrays import Floats
from gridward.dynamics.models.blocks import clip, lag
from gridward.dynamics.models.device import (
    NOT_NEGATIVE,
    Fields,
    Limit,
    Limits,
    parameter,
    signal,
    value,
)
from gridward.dynamics.models.regulator import (
    Regulator,
    amplifier_input,
    start_regulator,
    voltage_error,
)

LEAST_LAG_S = 1e-3  # without one, the rate feedback would be an algebraic loop


def _ceiling_needed(it: Fields) -> Floats:
    supply = np.where(it["solid_fed"], 1.0, it["terminal_voltage"])
    return (it["field_voltage"] + it["kc"] * it["field_current"]) / supply


class Exst1(Regulator):
    """The output is held between V VRMIN - KC I_fd and V VRMAX - KC I_fd."""

    NAME = "EXST1"
    DYR = "tr_s vimax_pu vimin_pu tc_s tb_s ka ta_s vrmax_pu vrmin_pu kc kf tf_s"
    LIMITS: ClassVar[Limits] = (
        Limit("vimin_pu", "vimax_pu", "lagged_error"),
        Limit("vrmin_pu", "vrmax_pu", _ceiling_needed),
    )
    vimax_pu: float = parameter()
    vimin_pu: float = parameter()
    tc_s: float = parameter(NOT_NEGATIVE, 0.0)
    tb_s: float = parameter(NOT_NEGATIVE, 0.0)
    kc: float = parameter(NOT_NEGATIVE, 0.0)
    field_current: float = signal()
    solid_fed: float = value()

    def start(self) -> None:
        start_regulator(self, self.field_voltage)
        if self.kf > 0:
            self.ta_s = max(self.ta_s, LEAST_LAG_S)

    def respond(self) -> None:
        error = clip(voltage_error(self, self.amplified), self.vimin_pu, self.vimax_pu)
        self.amplified, self.rate.amplified = lag(
            self.amplified, amplifier_input(self, error), self.ta_s
        )
        supply, drop = (
            1.0 if self.solid_fed else self.terminal_voltage,
            self.kc * self.field_current,
        )
        self.field_voltage = clip(
            self.amplified, supply * self.vrmin_pu - drop, supply * self.vrmax_pu - drop
        )
