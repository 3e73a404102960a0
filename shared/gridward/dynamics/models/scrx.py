"""SCRX: a thyristor bridge, fed from the bus or from a source of its own."""

from gridward.compiled import kernel
from gridward.dynamics.models.blocks import lead_lag, limited_lag
from gridward.dynamics.models.device import (
    NOT_NEGATIVE,
    SHARE,
    Limit,
    parameter,
    signal,
    state,
    value,
)
from gridward.dynamics.models.regulator import regulated
from gridward.dynamics.models.sexs import Sexs


@kernel
def _supply(exciter: "Scrx") -> float:
    return 1.0 if exciter.solid_fed else exciter.terminal_voltage


class Scrx(Sexs):
    """SEXS times its supply. A field current that reverses flows through a resistor instead."""

    NAME, DYR = "SCRX", "ta_over_tb tb_s k te_s emin_pu emax_pu solid_fed rc_over_rfd"
    LIMITS = (Limit("emin_pu", "emax_pu", "amplified"),)
    solid_fed: float = parameter(SHARE, 0.0)
    rc_over_rfd: float = parameter(NOT_NEGATIVE, 0.0)
    """That resistor over the field's. With 0, the bridge carries either current."""
    field_current: float = signal()
    field_voltage: float = value()
    amplified: float = state()

    def start(self) -> None:
        self.amplified = self.field_voltage / _supply(self)
        self.lagged_error = self.amplified / self.k
        self.reference = regulated(self) + self.lagged_error

    def respond(self) -> None:
        lead_s, wanted = self.ta_over_tb * self.tb_s, self.reference + self.stabilising
        error, self.rate.lagged_error = lead_lag(
            self.lagged_error, wanted - regulated(self), lead_s, self.tb_s
        )
        self.amplified, self.rate.amplified = limited_lag(
            self.amplified, self.k * error, self.te_s, self.emin_pu, self.emax_pu
        )
        across_resistor = -self.rc_over_rfd * self.field_current
        driven = self.amplified * _supply(self)
        self.field_voltage = across_resistor if across_resistor > 0 else driven
