"""EXST1: the 1981 IEEE type ST1 system, a rectifier fed from the machine's terminals."""

from gridward.dynamics.models.blocks import clip, lag
from gridward.dynamics.models.device import NOT_NEGATIVE, parameter, signal
from gridward.dynamics.models.regulator import (
    Regulator,
    amplifier_input,
    start_regulator,
    voltage_error,
)

_LEAST_LAG_S = 1e-3  # without one, the rate feedback would be an algebraic loop


class Exst1(Regulator):
    """The output is held between V VRMIN - KC I_fd and V VRMAX - KC I_fd."""

    NAME = "EXST1"
    vimax_pu: float = parameter()
    vimin_pu: float = parameter()
    tc_s: float = parameter(NOT_NEGATIVE, 0.0)
    tb_s: float = parameter(NOT_NEGATIVE, 0.0)
    kc: float = parameter(NOT_NEGATIVE, 0.0)
    field_current: float = signal()

    def start(self) -> None:
        start_regulator(self, self.field_voltage)
        if self.kf > 0:
            self.ta_s = max(self.ta_s, _LEAST_LAG_S)

    def respond(self) -> None:
        error = clip(voltage_error(self, self.amplified), self.vimin_pu, self.vimax_pu)
        self.amplified, self.rate.amplified = lag(
            self.amplified, amplifier_input(self, error), self.ta_s
        )
        supply, drop = self.terminal_voltage, self.kc * self.field_current
        self.field_voltage = clip(
            self.amplified, supply * self.vrmin_pu - drop, supply * self.vrmax_pu - drop
        )
