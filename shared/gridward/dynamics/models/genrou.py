"""GENROU: a round rotor with two windings on each axis, and quadratic saturation."""

from collections.abc import Mapping

from gridward.arrays import Bools, Floats
from gridward.compiled import kernel
from gridward.dynamics.models.blocks import magnitude, saturation, saturation_curve
from gridward.dynamics.models.device import NOT_NEGATIVE, POSITIVE, parameter, state, value
from gridward.dynamics.models.machine import (
    Machine,
    inject_behind_stator,
    measure_stator,
    start_rotor,
    start_stator,
    swing,
)


@kernel
def _subtransient(transient: float, damper: float, x1: float, x2: float, xl: float) -> float:
    """One axis's internal voltage, from its two windings."""
    return damper + (transient - damper) * (x2 - xl) / (x1 - xl)


@kernel
def _reaction(current: float, imbalance: float, x1: float, x2: float, xl: float) -> float:
    """The stator current that one axis's slow winding feels through its damper."""
    return current + imbalance * (x1 - x2) / (x1 - xl) ** 2


class Genrou(Machine):
    """1 marks a transient value and 2 a subtransient one. x''q equals x''d."""

    NAME = "GENROU"
    xd_pu: float = parameter(POSITIVE)
    xq_pu: float = parameter(POSITIVE)
    xd1_pu: float = parameter(POSITIVE)
    xq1_pu: float = parameter(POSITIVE)
    xd2_pu: float = parameter(POSITIVE)
    xl_pu: float = parameter(NOT_NEGATIVE)
    td10_s: float = parameter(POSITIVE)
    td20_s: float = parameter(POSITIVE)
    tq10_s: float = parameter(POSITIVE)
    tq20_s: float = parameter(POSITIVE)
    s10: float = parameter(NOT_NEGATIVE, 0.0)
    """Saturation at 1.0 pu."""
    s12: float = parameter(NOT_NEGATIVE, 0.0)
    """Saturation at 1.2 pu."""
    transient_q: float = state()
    damper_q: float = state()
    transient_d: float = state()
    damper_d: float = state()
    internal_d: float = value()
    internal_q: float = value()
    knee: float = value()
    steepness: float = value()
    field_voltage: float = value()
    field_current: float = value()
    stabilising: float = value()

    @staticmethod
    def requirements(given: Mapping[str, Floats]) -> dict[str, Bools]:
        xl, s10, s12 = given["xl_pu"], given["s10"], given["s12"]
        return {
            "xl_pu must be under xd_pu, xd1_pu and xq1_pu": (
                (xl < given["xd_pu"]) & (xl < given["xd1_pu"]) & (xl < given["xq1_pu"])
            ),
            "s12 must be above s10": (s12 > s10) | (s10 * s12 == 0),
        }

    def start(self) -> None:
        xd, xq, x2, xl = self.xd_pu, self.xq_pu, self.xd2_pu, self.xl_pu
        internal, current = start_stator(self, x2)
        self.knee, self.steepness = saturation_curve(1.0, self.s10, 1.2, self.s12)
        saturated = saturation(magnitude(internal), self.knee, self.steepness)
        q_axis = internal * (1 + saturated * (xq - xl) / (xd - xl)) + 1j * (xq - x2) * current
        to_rotor = start_rotor(self, q_axis)
        internal, current = internal * to_rotor, current * to_rotor
        self.transient_q = internal.imag + (self.xd1_pu - x2) * current.real
        self.damper_q = internal.imag - (x2 - xl) * current.real
        self.transient_d = internal.real - (self.xq1_pu - x2) * current.imag
        self.damper_d = internal.real + (x2 - xl) * current.imag
        self.field_voltage = internal.imag * (1 + saturated) + (xd - x2) * current.real

    def inject(self) -> None:
        x2, xl = self.xd2_pu, self.xl_pu
        self.internal_q = _subtransient(self.transient_q, self.damper_q, self.xd1_pu, x2, xl)
        self.internal_d = _subtransient(self.transient_d, self.damper_d, self.xq1_pu, x2, xl)
        inject_behind_stator(self, complex(self.internal_d, self.internal_q))

    def measure(self) -> None:
        """The windings' currents give every rate but the field's."""
        measure_stator(self)
        xd, xq, xd1, xq1 = self.xd_pu, self.xq_pu, self.xd1_pu, self.xq1_pu
        x2, xl, flux = self.xd2_pu, self.xl_pu, complex(self.internal_d, self.internal_q)
        saturated = saturation(magnitude(flux), self.knee, self.steepness)

        imbalance = self.transient_q - self.damper_q - (xd1 - xl) * self.current_d
        reaction = (xd - xd1) * _reaction(self.current_d, imbalance, xd1, x2, xl)
        self.field_current = self.transient_q + reaction + saturated * flux.imag
        self.rate.damper_q = imbalance / self.td20_s

        imbalance = self.transient_d - self.damper_d + (xq1 - xl) * self.current_q
        reaction = (xq - xq1) * _reaction(-self.current_q, imbalance, xq1, x2, xl)
        winding_current = self.transient_d + reaction
        winding_current += saturated * flux.real * (xq - xl) / (xd - xl)
        self.rate.transient_d = -winding_current / self.tq10_s
        self.rate.damper_d = imbalance / self.tq20_s

    def respond(self) -> None:
        self.rate.transient_q = (self.field_voltage - self.field_current) / self.td10_s
        swing(self)
