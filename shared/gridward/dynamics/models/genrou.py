"""GENROU: a round rotor with two windings on each axis, and quadratic saturation."""

from gridward.dynamics.models.blocks import magnitude, saturation, saturation_curve
from gridward.dynamics.models.device import POSITIVE, parameter, state
from gridward.dynamics.models.machine import (
    inject_behind_stator,
    measure_stator,
    start_rotor,
    start_stator,
)
from gridward.dynamics.models.wound import (
    Wound,
    measure_d_axis,
    reaction,
    start_d_axis,
    subtransient,
)


class Genrou(Wound):
    """Both axes saturate with the subtransient flux."""

    NAME = "GENROU"
    DYR = "td10_s td20_s tq10_s tq20_s h_s d_pu xd_pu xq_pu xd1_pu xq1_pu xd2_pu xl_pu s10 s12"
    xq1_pu: float = parameter(POSITIVE)
    tq10_s: float = parameter(POSITIVE)
    transient_d: float = state()
    damper_d: float = state()

    def start(self) -> None:
        xd, xq, x2, xl = self.xd_pu, self.xq_pu, self.xd2_pu, self.xl_pu
        internal, current = start_stator(self, x2)
        self.knee, self.steepness = saturation_curve(1.0, self.s10, 1.2, self.s12)
        saturated = saturation(magnitude(internal), self.knee, self.steepness)
        q_axis = internal * (1 + saturated * (xq - xl) / (xd - xl)) + 1j * (xq - x2) * current
        to_rotor = start_rotor(self, q_axis)
        internal, current = internal * to_rotor, current * to_rotor
        start_d_axis(self, internal.imag, current.real)
        self.field_voltage += saturated * internal.imag
        self.transient_d = internal.real - (self.xq1_pu - x2) * current.imag
        self.damper_d = internal.real + (x2 - xl) * current.imag

    def inject(self) -> None:
        x2, xl = self.xd2_pu, self.xl_pu
        self.internal_q = subtransient(self.transient_q, self.damper_q, self.xd1_pu, x2, xl)
        self.internal_d = subtransient(self.transient_d, self.damper_d, self.xq1_pu, x2, xl)
        inject_behind_stator(self, complex(self.internal_d, self.internal_q))

    def measure(self) -> None:
        """The windings' currents give every rate but the field's."""
        measure_stator(self)
        xd, xq, xq1 = self.xd_pu, self.xq_pu, self.xq1_pu
        x2, xl, flux = self.xd2_pu, self.xl_pu, complex(self.internal_d, self.internal_q)
        saturated = saturation(magnitude(flux), self.knee, self.steepness)
        measure_d_axis(self, saturated * flux.imag)

        imbalance = self.transient_d - self.damper_d + (xq1 - xl) * self.current_q
        felt = (xq - xq1) * reaction(-self.current_q, imbalance, xq1, x2, xl)
        winding_current = self.transient_d + felt + saturated * flux.real * (xq - xl) / (xd - xl)
        self.rate.transient_d = -winding_current / self.tq10_s
        self.rate.damper_d = imbalance / self.tq20_s
