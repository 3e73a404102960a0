"""IEEET1: the 1968 IEEE type 1 system, with a rotating DC exciter."""

import math
from collections.abc import Mapping

import numpy as np

from gridward.arrays import Bools, Floats
from gridward.dynamics.models.blocks import clip, limited_lag, saturation, saturation_curve
from gridward.dynamics.models.device import Limit, state, value
from gridward.dynamics.models.regulator import (
    amplifier_input,
    start_regulator,
    voltage_error,
)
from gridward.dynamics.models.rotating import Rotating


class Ieeet1(Rotating):
    """TE dE/dt = V_R - (KE + S(E)) E.

    As in PSS/E, VRMAX = 0 asks for limits that just reach the higher point, and KE = 0 for a field
    rheostat that leaves V_R at a tenth of VRMAX.
    """

    NAME = "IEEET1"
    DYR = "tr_s ka ta_s vrmax_pu vrmin_pu ke te_s kf tf_s switch e1_pu se1 e2_pu se2"
    LIMITS = (Limit("vrmin_pu", "vrmax_pu", lambda it: it["amplified"] / it["supply"]),)
    field_voltage: float = state()
    supply: float = value()
    """What multiplies the amplifier's limits."""
    bus_fed: float = value()
    one_way: float = value()
    """Later models set these: the supply is the terminal voltage, and E stays above 0."""

    @staticmethod
    def requirements(given: Mapping[str, Floats]) -> dict[str, Bools]:
        e1, e2 = given["e1_pu"], given["e2_pu"]
        at_points = e1 * given["se1"] * e2 * given["se2"] + np.maximum(given["ke"], 0) * (e1 + e2)
        return Rotating.requirements(given) | {
            "a vrmax_pu of 0 needs the saturation points": (given["vrmax_pu"] != 0)
            | (at_points > 0)
        }

    def start(self) -> None:
        self.knee, self.steepness = saturation_curve(self.e1_pu, self.se1, self.e2_pu, self.se2)
        saturated = saturation(self.field_voltage, self.knee, self.steepness)
        if self.vrmax_pu == 0:
            top = max(self.e1_pu, self.e2_pu)
            self.vrmax_pu = top * (max(self.ke, 0.0) + saturation(top, self.knee, self.steepness))
            self.vrmin_pu = -self.vrmax_pu
        if self.ke == 0:
            self.ke = self.vrmax_pu / (10 * self.field_voltage) - saturated
        self.supply = self.terminal_voltage if self.bus_fed else 1.0
        start_regulator(self, (self.ke + saturated) * self.field_voltage)

    def respond(self) -> None:
        self.field_voltage = clip(self.field_voltage, 0.0 if self.one_way else -math.inf, math.inf)
        demand = amplifier_input(self, voltage_error(self, self.field_voltage))
        supply = self.terminal_voltage if self.bus_fed else 1.0
        self.amplified, self.rate.amplified = limited_lag(
            self.amplified, demand, self.ta_s, supply * self.vrmin_pu, supply * self.vrmax_pu
        )
        saturated = saturation(self.field_voltage, self.knee, self.steepness)
        needed = (self.ke + saturated) * self.field_voltage
        self.rate.field_voltage = (self.amplified - needed) / self.te_s
