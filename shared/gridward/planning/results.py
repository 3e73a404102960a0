"""What the planning studies return, in the user's ids and units. None means not known."""

from dataclasses import dataclass
from enum import StrEnum

from gridward.arrays import Floats
from gridward.planning.spec import ActionKind, Criteria, Limits, Outage
from gridward.powerflow.results import StopReason


class Status(StrEnum):
    """What an outage does to the grid."""

    SOLVED = "solved"
    ISLANDED = "islanded"
    """Solved, in more pieces than before."""
    SLACK_LOST = "slack_lost"
    """Solved, with a slack out, or parted from most of its island."""
    NO_SOLUTION = "no_solution"
    """The P-V curve turns back before it reaches the scheduled load."""
    FAILED = "failed"
    """The solver found neither a solution nor that turn. This says nothing about the grid."""


class ViolationKind(StrEnum):
    """Which limit is broken."""

    LOW_VOLTAGE = "low_voltage"
    HIGH_VOLTAGE = "high_voltage"
    OVERLOAD = "overload"
    GENERATION_SHORTFALL = "generation_shortfall"


@dataclass(frozen=True)
class Violation:
    """One broken limit."""

    kind: ViolationKind
    element: int
    """The bus; for an overload, the branch; for a shortfall, the island's slack bus."""
    value: float
    """In pu; for an overload, in percent of the rating; for a shortfall, in MW."""


@dataclass(frozen=True, kw_only=True)
class Contingency:
    """The power flow after one outage."""

    outage: Outage
    status: Status
    harmless: bool = False
    """It has a solution, cuts off no load, and makes no violation new or worse."""
    lost_load_mw: float
    """Cut off from every regulating generator."""
    min_vm_pu: float | None = None
    min_vm_bus: int | None = None
    max_vm_pu: float | None = None
    max_loading_percent: float | None = None
    max_loading_branch: int | None = None
    violation_count: int = 0
    violations: tuple[Violation, ...] = ()
    """Worst first. After an outage, only the ten worst of those that are new or worse."""


@dataclass(frozen=True, kw_only=True)
class Contingencies:
    """The power flow after each outage."""

    secure: bool
    """The intact grid has no violation, and every outage is harmless."""
    limits: Limits
    intact: Contingency
    outages: tuple[Contingency, ...] = ()
    """In the order asked for."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class CaseMargin:
    """The margin of the intact grid, or after one outage. Negative if it has no solution."""

    outage: Outage
    status: Status
    meets_criteria: bool = False
    lambda_max: float | None = None
    margin_mw: float | None = None
    margin_percent: float | None = None
    """Of the load that grows."""
    stop_reason: StopReason | None = None
    weak_buses: tuple[int, ...] = ()
    lambda_generation_limit: float | None = None
    """Where an island first needs more than its generators' capacity, if before collapse."""
    lost_load_mw: float


@dataclass(frozen=True, kw_only=True)
class MarginRanking:
    """Margins by outage."""

    meets_criteria: bool
    """In every case."""
    direction: str
    criteria: Criteria
    intact: CaseMargin
    outages: tuple[CaseMargin, ...] = ()
    """Worst first: those with no solution, then those with no margin known, then by margin."""
    notes: tuple[str, ...] = ()

    @property
    def limiting(self) -> CaseMargin:
        """The worst outage, or the intact grid if none was studied."""
        return self.outages[0] if self.outages else self.intact


@dataclass(frozen=True)
class Participation:
    """A bus's part in the voltage mode that collapses. The factors of all buses add up to 1."""

    bus: int
    factor: float


@dataclass(frozen=True, eq=False, kw_only=True)
class QvCurve:
    """A bus's voltage against the reactive power injected there, down to the curve's bottom."""

    bus: int
    reactive_margin_mvar: float
    """The reactive load that the bus can add. Negative if it needs support to have a solution."""
    injection_mvar: Floats
    vm_pu: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Curves:
    """One case in detail."""

    direction: str
    margin: CaseMargin
    buses: tuple[int, ...] = ()
    added_load_mw: Floats
    loading: Floats
    vm_pu: Floats
    """The P-V curves: one row for each of `loading`, one column for each of `buses`."""
    qv_curves: tuple[QvCurve, ...] = ()
    participation: tuple[Participation, ...] = ()
    """The greatest factors, greatest first."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Action:
    """One change to the grid."""

    kind: ActionKind
    bus: int
    """For a setpoint, the bus whose voltage is regulated."""
    amount: float
    """The setpoint's rise in pu, the capacitor's Mvar at 1 pu, or the MW shed."""


@dataclass(frozen=True, kw_only=True)
class Remedy:
    """An action, and the margin that a new trace finds after it."""

    action: Action
    sensitivity: float
    """Percentage points of margin for each unit of the amount, before the action."""
    predicted_percent: float
    """The margin that the sensitivity alone gives."""
    margin_percent: float
    margin_mw: float
    reaches_target: bool


@dataclass(frozen=True, kw_only=True)
class Remedies:
    """Ways to a target margin."""

    target_reached: bool
    """Already, by one action, or by the combination."""
    target_percent: float
    direction: str
    before: CaseMargin
    alone: tuple[Remedy, ...] = ()
    """By kind, and then by sensitivity."""
    combined: tuple[Remedy, ...] = ()
    """If no action is enough alone: steps, each taken on top of those before it."""
    notes: tuple[str, ...] = ()
