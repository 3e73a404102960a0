"""EXAC1: the 1981 IEEE type AC1 system, an alternator that feeds the field through diodes."""

from typing import ClassVar

from gridward.compiled import kernel
from gridward.dynamics.models.blocks import limited_lag, rectified, saturation, saturation_curve
from gridward.dynamics.models.device import NOT_NEGATIVE, Limit, Limits, parameter, signal, state
from gridward.dynamics.models.regulator import amplifier_input, start_regulator, voltage_error
from gridward.dynamics.models.rotating import Rotating

_BISECTIONS = 60


@kernel
def _needed(exciter: "Exac1") -> float:
    """V_FE, which stands for the alternator's field current."""
    saturated = saturation(exciter.generated, exciter.knee, exciter.steepness)
    return (exciter.ke + saturated) * exciter.generated + exciter.kd * exciter.field_current


@kernel
def amplify(exciter: "Exac1", low: float, high: float) -> float:
    """The amplifier's output, within those limits."""
    exciter.generated = max(exciter.generated, 0.0)
    demand = amplifier_input(exciter, voltage_error(exciter, _needed(exciter)))
    exciter.amplified, exciter.rate.amplified = limited_lag(
        exciter.amplified, demand, exciter.ta_s, low, high
    )
    return exciter.amplified


@kernel
def excite(exciter: "Exac1", demand: float) -> None:
    """The alternator and its diodes."""
    exciter.rate.generated = (demand - _needed(exciter)) / exciter.te_s
    exciter.field_voltage = rectified(exciter.generated, exciter.kc * exciter.field_current)


class Exac1(Rotating):
    """TE dV_E/dt = V_R - V_FE, and the rate of V_FE is fed back."""

    NAME = "EXAC1"
    DYR = "tr_s tb_s tc_s ka ta_s vrmax_pu vrmin_pu te_s kf tf_s kc kd ke e1_pu se1 e2_pu se2"
    LIMITS: ClassVar[Limits] = (Limit("vrmin_pu", "vrmax_pu", "amplified"),)
    tc_s: float = parameter(NOT_NEGATIVE, 0.0)
    tb_s: float = parameter(NOT_NEGATIVE, 0.0)
    kc: float = parameter(NOT_NEGATIVE, 0.0)
    kd: float = parameter(NOT_NEGATIVE, 0.0)
    field_current: float = signal()
    generated: float = state()

    def start(self) -> None:
        self.knee, self.steepness = saturation_curve(self.e1_pu, self.se1, self.e2_pu, self.se2)
        drop = self.kc * self.field_current
        low, high = self.field_voltage, self.field_voltage + drop
        for _ in range(_BISECTIONS):
            self.generated = (low + high) / 2
            if rectified(self.generated, drop) < self.field_voltage:
                low = self.generated
            else:
                high = self.generated
        start_regulator(self, _needed(self))
        self.lagged_output = self.amplified

    def respond(self) -> None:
        excite(self, amplify(self, self.vrmin_pu, self.vrmax_pu))
