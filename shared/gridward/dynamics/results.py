"""What fault studies return, in the user's ids and units."""

from dataclasses import dataclass
from enum import StrEnum

from gridward.arrays import Floats, Ints, Singles
from gridward.dynamics.spec import Fault
from gridward.errors import some_of


class Outcome(StrEnum):
    """Whether the voltages met the criteria."""

    STABLE = "stable"
    UNSTABLE = "unstable"
    FAILED = "failed"
    """The solution broke down. That says nothing about the grid."""


@dataclass(frozen=True)
class Recovery:
    """The result of one fault. A failed run has only its `detail`."""

    fault: Fault
    outcome: Outcome
    detail: str = ""
    """Why it failed, or which criterion it missed."""
    min_vm_last_second_pu: float | None = None
    worst_bus: int | None = None
    """The one with that voltage."""
    recovery_s: float | None = None
    """From clearing until no voltage is under the level again; None if one is at the end."""
    stalled_motor_buses: tuple[int, ...] = ()
    angle_swing_deg: float | None = None
    """The most that two rotors in one island moved apart."""
    lost_synchronism: bool = False
    lost_load_mw: float = 0.0
    """Cut off by the trip. Its buses are not judged."""
    tripped_motor_mw: float = 0.0
    """What motors' own relays and contactors have disconnected at the end."""

    def sentences(self) -> list[str]:
        """All but the outcome, in words."""
        found = [f"{self.detail[0].upper()}{self.detail[1:]}."] if self.detail else []
        if self.outcome is Outcome.FAILED:
            return [*found, "That says nothing about the grid."]
        lowest = f"{self.min_vm_last_second_pu:.4f} pu, at bus {self.worst_bus}"
        found.append(f"The lowest voltage in the last second is {lowest}.")
        if self.recovery_s is not None:
            found.append(f"Voltages recover {self.recovery_s:.2f} s after clearing.")
        if self.stalled_motor_buses:
            found.append(f"Motors stall at bus {some_of(self.stalled_motor_buses)}.")
        step = ": A MACHINE LOSES SYNCHRONISM" if self.lost_synchronism else ""
        found.append(f"Rotors swing {self.angle_swing_deg:,.0f} degrees apart{step}.")
        if self.lost_load_mw:
            found.append(f"The trip cuts off {self.lost_load_mw:,.1f} MW of load.")
        if self.tripped_motor_mw >= 0.05:
            found.append(f"Motors' own protection disconnects {self.tripped_motor_mw:,.1f} MW.")
        return found


@dataclass(frozen=True, eq=False)
class Traces:
    """The curves of the buses, machines and motors that fared worst, one to a column."""

    time_s: Floats
    bus_ids: Ints
    vm_pu: Singles
    machine_buses: Ints
    rotor_swing_deg: Singles
    """The change of angle, against the median machine's."""
    motor_buses: Ints
    motor_slip: Singles


@dataclass(frozen=True, eq=False, kw_only=True)
class FaultResult:
    """One fault in full."""

    recovery: Recovery
    traces: Traces | None = None
    dynamics_assumed: bool
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Screening:
    """Many faults at one operating point."""

    recoveries: tuple[Recovery, ...] = ()
    """Failed runs, unstable ones by voltage, and then stable ones by recovery time."""
    dynamics_assumed: bool
    notes: tuple[str, ...] = ()
