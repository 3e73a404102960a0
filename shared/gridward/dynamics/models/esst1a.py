"""ESST1A: the 1992 IEEE type ST1A system."""

from gridward.compiled import kernel
from gridward.dynamics.models.blocks import clip, lead_lag, limited_lag
from gridward.dynamics.models.device import NOT_NEGATIVE, Limit, parameter, state
from gridward.dynamics.models.exst1 import LEAST_LAG_S, Exst1
from gridward.dynamics.models.regulator import amplifier_input, start_regulator, voltage_error

_AFTER_AMPLIFIER = 2


@kernel
def _current_limiting(exciter: "Esst1a") -> float:
    return max(exciter.klr * (exciter.field_current - exciter.ilr_pu), 0.0)


class Esst1a(Exst1):
    """EXST1 with a second lead-lag, a limited amplifier and a limiter of the field current."""

    NAME = "ESST1A"
    DYR = """uel vos tr_s vimax_pu vimin_pu tc_s tb_s tc1_s tb1_s ka ta_s vamax_pu vamin_pu
        vrmax_pu vrmin_pu kc kf tf_s klr ilr_pu"""
    LIMITS = (*Exst1.LIMITS, Limit("vamin_pu", "vamax_pu", "amplified"))
    vos: float = parameter(default=1.0)
    """Where the stabiliser enters: 1 at the error, and 2 after the amplifier."""
    tc1_s: float = parameter(NOT_NEGATIVE, 0.0)
    tb1_s: float = parameter(NOT_NEGATIVE, 0.0)
    vamax_pu: float = parameter()
    vamin_pu: float = parameter()
    klr: float = parameter(NOT_NEGATIVE, 0.0)
    ilr_pu: float = parameter(default=0.0)
    lagged_demand: float = state()

    def start(self) -> None:
        start_regulator(self, self.field_voltage + _current_limiting(self))
        self.lagged_demand = self.amplified
        if self.kf > 0:
            self.ta_s = max(self.ta_s, LEAST_LAG_S)

    def respond(self) -> None:
        late = self.stabilising if self.vos == _AFTER_AMPLIFIER else 0.0
        added = late - _current_limiting(self)
        self.amplified = clip(self.amplified, self.vamin_pu, self.vamax_pu)
        error = voltage_error(self, self.amplified + added) - late
        demand = amplifier_input(self, clip(error, self.vimin_pu, self.vimax_pu))
        demand, self.rate.lagged_demand = lead_lag(
            self.lagged_demand, demand, self.tc1_s, self.tb1_s
        )
        self.amplified, self.rate.amplified = limited_lag(
            self.amplified, demand, self.ta_s, self.vamin_pu, self.vamax_pu
        )
        ceiling = self.terminal_voltage * self.vrmax_pu - self.kc * self.field_current
        floor = self.terminal_voltage * self.vrmin_pu
        self.field_voltage = clip(self.amplified + added, floor, ceiling)
