"""SEXS: the simplified excitation system."""

from gridward.dynamics.models.blocks import lead_lag, limited_lag
from gridward.dynamics.models.device import NOT_NEGATIVE, POSITIVE, Exciter, Limit, parameter, state
from gridward.dynamics.models.regulator import regulated


class Sexs(Exciter):
    """A lead-lag, and then a gain with a limited lag."""

    NAME, DYR = "SEXS", "ta_over_tb tb_s k te_s emin_pu emax_pu"
    LIMITS = (Limit("emin_pu", "emax_pu", "field_voltage"),)
    ta_over_tb: float = parameter(NOT_NEGATIVE)
    tb_s: float = parameter(NOT_NEGATIVE)
    k: float = parameter(POSITIVE)
    te_s: float = parameter(NOT_NEGATIVE)
    emin_pu: float = parameter()
    emax_pu: float = parameter()
    lagged_error: float = state()
    field_voltage: float = state()

    def start(self) -> None:
        self.lagged_error = self.field_voltage / self.k
        self.reference = regulated(self) + self.lagged_error

    def respond(self) -> None:
        error = self.reference - regulated(self) + self.stabilising
        error, self.rate.lagged_error = lead_lag(
            self.lagged_error, error, self.ta_over_tb * self.tb_s, self.tb_s
        )
        self.field_voltage, self.rate.field_voltage = limited_lag(
            self.field_voltage, self.k * error, self.te_s, self.emin_pu, self.emax_pu
        )
