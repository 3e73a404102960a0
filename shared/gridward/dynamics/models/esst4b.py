"""ESST4B: the IEEE type ST4B system, with two proportional-integral regulators."""

from gridward.dynamics.models.blocks import clip, lag
from gridward.dynamics.models.compound import Compound, supply
from gridward.dynamics.models.device import NOT_NEGATIVE, Limit, parameter, state, value
from gridward.dynamics.models.regulator import regulated


class Esst4b(Compound):
    """An integrator stops while its regulator's output is at a limit."""

    NAME = "ESST4B"
    DYR = """tr_s kpr kir vrmax_pu vrmin_pu ta_s kpm kim vmmax_pu vmmin_pu kg kp ki vbmax_pu kc
        xl_pu thetap_deg"""
    LIMITS = (
        Limit("vrmin_pu", "vrmax_pu", "amplified"),
        Limit("vmmin_pu", "vmmax_pu", "firing"),
    )
    tr_s: float = parameter(NOT_NEGATIVE, 0.0)
    kpr: float = parameter(NOT_NEGATIVE)
    kir: float = parameter(NOT_NEGATIVE)
    vrmax_pu: float = parameter()
    vrmin_pu: float = parameter()
    ta_s: float = parameter(NOT_NEGATIVE, 0.0)
    kpm: float = parameter(NOT_NEGATIVE)
    kim: float = parameter(NOT_NEGATIVE, 0.0)
    sensed: float = state()
    outer: float = state()
    amplified: float = state()
    inner: float = state()
    firing: float = value()

    def start(self) -> None:
        """A regulator with no integral gain needs a standing error."""
        self.firing, self.sensed = self.field_voltage / supply(self), regulated(self)
        self.inner = self.firing if self.kim > 0 else 0.0
        standing = 0.0 if self.kim > 0 else self.firing / self.kpm
        self.amplified = self.kg * self.field_voltage + standing
        self.outer = self.amplified if self.kir > 0 else 0.0
        self.reference = self.sensed + (0.0 if self.kir > 0 else self.amplified / self.kpr)

    def respond(self) -> None:
        self.sensed, self.rate.sensed = lag(self.sensed, regulated(self), self.tr_s)
        error = self.reference - self.sensed + self.stabilising
        wanted = self.kpr * error + self.outer
        demand = clip(wanted, self.vrmin_pu, self.vrmax_pu)
        self.rate.outer = 0.0 if (wanted - demand) * error > 0 else self.kir * error
        self.amplified, self.rate.amplified = lag(self.amplified, demand, self.ta_s)

        available = supply(self)  # the loop through KG and KPM is algebraic, and solved here
        wanted = (self.kpm * self.amplified + self.inner) / (1 + self.kpm * self.kg * available)
        self.firing = clip(wanted, self.vmmin_pu, self.vmmax_pu)
        self.field_voltage = available * self.firing
        error = self.amplified - self.kg * self.field_voltage
        self.rate.inner = 0.0 if (wanted - self.firing) * error > 0 else self.kim * error
