"""GENSAL: salient poles, with one winding on the q axis."""

from gridward.dynamics.models.blocks import saturation, saturation_curve
from gridward.dynamics.models.device import state
from gridward.dynamics.models.machine import (
    inject_behind_stator,
    measure_stator,
    start_rotor,
    start_stator,
)
from gridward.dynamics.models.wound import Wound, measure_d_axis, start_d_axis, subtransient


class Gensal(Wound):
    """Only the d axis saturates, with the field's flux."""

    NAME = "GENSAL"
    DYR = "td10_s td20_s tq20_s h_s d_pu xd_pu xq_pu xd1_pu xd2_pu xl_pu s10 s12"
    internal_d: float = state()

    def start(self) -> None:
        internal, current = start_stator(self, self.xd2_pu)
        to_rotor = start_rotor(self, internal + 1j * (self.xq_pu - self.xd2_pu) * current)
        internal, current = internal * to_rotor, current * to_rotor
        start_d_axis(self, internal.imag, current.real)
        self.knee, self.steepness = saturation_curve(1.0, self.s10, 1.2, self.s12)
        field = self.transient_q
        self.field_voltage += field * saturation(field, self.knee, self.steepness)
        self.internal_d = internal.real

    def inject(self) -> None:
        x2, xl = self.xd2_pu, self.xl_pu
        self.internal_q = subtransient(self.transient_q, self.damper_q, self.xd1_pu, x2, xl)
        inject_behind_stator(self, complex(self.internal_d, self.internal_q))

    def measure(self) -> None:
        measure_stator(self)
        field = self.transient_q
        measure_d_axis(self, field * saturation(field, self.knee, self.steepness))
        settled = (self.xq_pu - self.xd2_pu) * self.current_q
        self.rate.internal_d = (settled - self.internal_d) / self.tq20_s
