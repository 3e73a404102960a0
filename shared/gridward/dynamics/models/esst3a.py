"""ESST3A: the 1992 IEEE type ST3A system, with an inner loop on the field voltage."""

from gridward.dynamics.models.blocks import clip, limited_lag
from gridward.dynamics.models.compound import Compound, supply
from gridward.dynamics.models.device import NOT_NEGATIVE, POSITIVE, Limit, parameter, state
from gridward.dynamics.models.regulator import (
    Regulator,
    amplifier_input,
    start_regulator,
    voltage_error,
)


class Esst3a(Regulator, Compound):
    """V_M = (V_R - KG E) KM / (1 + sTM)."""

    NAME = "ESST3A"
    DYR = """tr_s vimax_pu vimin_pu km tc_s tb_s ka ta_s vrmax_pu vrmin_pu kg kp ki vbmax_pu kc
        xl_pu vgmax_pu thetap_deg tm_s vmmax_pu vmmin_pu"""
    LIMITS = (
        Limit("vimin_pu", "vimax_pu", "lagged_error"),
        Limit("vrmin_pu", "vrmax_pu", "amplified"),
        Limit("vmmin_pu", "vmmax_pu", "firing"),
    )
    vimax_pu: float = parameter()
    vimin_pu: float = parameter()
    tc_s: float = parameter(NOT_NEGATIVE, 0.0)
    tb_s: float = parameter(NOT_NEGATIVE, 0.0)
    km: float = parameter(POSITIVE)
    tm_s: float = parameter(POSITIVE)
    vgmax_pu: float = parameter()
    firing: float = state()

    def start(self) -> None:
        self.firing = self.field_voltage / supply(self)
        fed_back = min(self.kg * self.field_voltage, self.vgmax_pu)
        start_regulator(self, self.firing / self.km + fed_back)

    def respond(self) -> None:
        self.field_voltage = supply(self) * clip(self.firing, self.vmmin_pu, self.vmmax_pu)
        error = clip(voltage_error(self, self.field_voltage), self.vimin_pu, self.vimax_pu)
        self.amplified, self.rate.amplified = limited_lag(
            self.amplified, amplifier_input(self, error), self.ta_s, self.vrmin_pu, self.vrmax_pu
        )
        demand = self.km * (self.amplified - min(self.kg * self.field_voltage, self.vgmax_pu))
        self.firing, self.rate.firing = limited_lag(
            self.firing, demand, self.tm_s, self.vmmin_pu, self.vmmax_pu
        )
