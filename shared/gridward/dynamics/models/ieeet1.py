"""IEEET1: the 1968 IEEE type 1 system, with a rotating DC exciter."""

from collections.abc import Mapping

from gridward.arrays import Bools, Floats
from gridward.dynamics.models.blocks import limited_lag, saturation, saturation_curve
from gridward.dynamics.models.device import NOT_NEGATIVE, POSITIVE, parameter, state, value
from gridward.dynamics.models.regulator import (
    Regulator,
    amplifier_input,
    start_regulator,
    voltage_error,
)


class Ieeet1(Regulator):
    """TE dE/dt = V_R - (KE + S(E)) E, where S passes through (e1, se1) and (e2, se2)."""

    NAME = "IEEET1"
    ke: float = parameter()
    te_s: float = parameter(POSITIVE)
    e1_pu: float = parameter(NOT_NEGATIVE, 0.0)
    se1: float = parameter(NOT_NEGATIVE, 0.0)
    e2_pu: float = parameter(NOT_NEGATIVE, 0.0)
    se2: float = parameter(NOT_NEGATIVE, 0.0)
    field_voltage: float = state()
    knee: float = value()
    steepness: float = value()

    @staticmethod
    def requirements(given: Mapping[str, Floats]) -> dict[str, Bools]:
        e1, se1, e2, se2 = (given[name] for name in ("e1_pu", "se1", "e2_pu", "se2"))
        rises = (e2 - e1) * (e2 * se2 - e1 * se1) > 0
        return {"saturation must rise with the voltage": rises | (e1 * se1 * e2 * se2 == 0)}

    def start(self) -> None:
        self.knee, self.steepness = saturation_curve(self.e1_pu, self.se1, self.e2_pu, self.se2)
        saturated = saturation(self.field_voltage, self.knee, self.steepness)
        start_regulator(self, (self.ke + saturated) * self.field_voltage)

    def respond(self) -> None:
        demand = amplifier_input(self, voltage_error(self, self.field_voltage))
        self.amplified, self.rate.amplified = limited_lag(
            self.amplified, demand, self.ta_s, self.vrmin_pu, self.vrmax_pu
        )
        saturated = saturation(self.field_voltage, self.knee, self.steepness)
        needed = (self.ke + saturated) * self.field_voltage
        self.rate.field_voltage = (self.amplified - needed) / self.te_s
