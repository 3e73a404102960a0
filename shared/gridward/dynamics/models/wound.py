"""What machines with a field winding share: the d axis, with its damper and its saturation."""

from collections.abc import Mapping

from gridward.arrays import Bools, Floats
from gridward.compiled import kernel
from gridward.dynamics.models.device import NOT_NEGATIVE, POSITIVE, parameter, state, value
from gridward.dynamics.models.machine import Machine, swing


class Wound(Machine):
    """1 marks a transient value and 2 a subtransient one. x''q equals x''d."""

    xd_pu: float = parameter(POSITIVE)
    xq_pu: float = parameter(POSITIVE)
    xd1_pu: float = parameter(POSITIVE)
    xd2_pu: float = parameter(POSITIVE)
    xl_pu: float = parameter(NOT_NEGATIVE)
    td10_s: float = parameter(POSITIVE)
    td20_s: float = parameter(POSITIVE)
    tq20_s: float = parameter(POSITIVE)
    s10: float = parameter(NOT_NEGATIVE, 0.0)
    """Saturation at 1.0 pu."""
    s12: float = parameter(NOT_NEGATIVE, 0.0)
    """Saturation at 1.2 pu."""
    transient_q: float = state()
    damper_q: float = state()
    internal_d: float = value()
    internal_q: float = value()
    knee: float = value()
    steepness: float = value()
    field_voltage: float = value()
    field_current: float = value()
    stabilising: float = value()
    compensation: float = value()

    @staticmethod
    def requirements(given: Mapping[str, Floats]) -> dict[str, Bools]:
        s10, s12 = given["s10"], given["s12"]
        above = [name for name in ("xd_pu", "xd1_pu", "xq1_pu") if name in given]
        return {f"xl_pu must be under {name}": given["xl_pu"] < given[name] for name in above} | {
            "s12 must not be under s10": (s12 >= s10) | (s12 == 0)
        }

    def respond(self) -> None:
        self.rate.transient_q = (self.field_voltage - self.field_current) / self.td10_s
        swing(self)


@kernel
def subtransient(transient: float, damper: float, x1: float, x2: float, xl: float) -> float:
    """One axis's internal voltage, from its two windings."""
    return damper + (transient - damper) * (x2 - xl) / (x1 - xl)


@kernel
def reaction(current: float, imbalance: float, x1: float, x2: float, xl: float) -> float:
    """The stator current that one axis's slow winding feels through its damper."""
    return current + imbalance * (x1 - x2) / (x1 - xl) ** 2


@kernel
def start_d_axis(machine: Wound, internal_q: float, current_d: float) -> None:
    """All but the field voltage's part for saturation."""
    x2 = machine.xd2_pu
    machine.transient_q = internal_q + (machine.xd1_pu - x2) * current_d
    machine.damper_q = internal_q - (x2 - machine.xl_pu) * current_d
    machine.field_voltage = internal_q + (machine.xd_pu - x2) * current_d


@kernel
def measure_d_axis(machine: Wound, magnetising: float) -> None:
    """The field's current, with what saturation adds to it, and the damper's rate."""
    xd1, x2, xl = machine.xd1_pu, machine.xd2_pu, machine.xl_pu
    imbalance = machine.transient_q - machine.damper_q - (xd1 - xl) * machine.current_d
    felt = (machine.xd_pu - xd1) * reaction(machine.current_d, imbalance, xd1, x2, xl)
    machine.field_current = machine.transient_q + felt + magnetising
    machine.rate.damper_q = imbalance / machine.td20_s
