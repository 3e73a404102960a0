"""What the steady-state studies return. Rows follow the grid's own order and ids."""

from dataclasses import dataclass
from enum import StrEnum

from gridward.arrays import Floats, Ints


class StopReason(StrEnum):
    """Why the load can grow no further."""

    NOSE = "nose"
    LIMIT_INDUCED = "limit_induced"


class RegulatorState(StrEnum):
    """What the generators at a bus are doing."""

    REGULATING = "regulating"
    AT_Q_MAX = "at_q_max"
    AT_Q_MIN = "at_q_min"


@dataclass(frozen=True, eq=False, kw_only=True)
class PowerFlow:
    """A solved operating point."""

    iterations: int
    total_load_mw: float
    """Served, at the solved voltages."""
    lost_load_mw: float
    """In service, but cut off from every regulating generator."""
    losses_mw: float
    """In branches."""
    bus_ids: Ints
    vm_pu: Floats
    """NaN at a bus that is not energised."""
    va_deg: Floats
    generation_mw: Floats
    """At each bus."""
    generation_mvar: Floats
    slack_buses: tuple[int, ...] = ()
    buses_at_q_max: tuple[int, ...] = ()
    buses_at_q_min: tuple[int, ...] = ()
    branch_ids: Ints
    p_from_mw: Floats
    """Into each branch; 0 if it is open."""
    q_from_mvar: Floats
    p_to_mw: Floats
    q_to_mvar: Floats
    from_bus_ids: Ints
    to_bus_ids: Ints
    bus_names: tuple[str, ...] = ()
    branch_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What was converted or assumed to get this grid."""


@dataclass(frozen=True)
class LimitEvent:
    """A bus's generators reaching, or leaving, a reactive limit."""

    loading: float
    bus: int
    state: RegulatorState


@dataclass(frozen=True, eq=False, kw_only=True)
class Margin:
    """How far a grid is from voltage collapse, along one direction."""

    direction: str
    lambda_max: float
    margin_mw: float
    """The scheduled load added between lambda = 0 and `lambda_max`."""
    stop_reason: StopReason
    weak_buses: tuple[int, ...] = ()
    """Those whose voltage falls fastest at the limit, weakest first."""
    lambda_generation_limit: float | None = None
    """Where an island first needs more than its generators' total capacity, if before collapse."""
    base_load_mw: float
    lost_load_mw: float
    """Already cut off at lambda = 0, and so not part of the margin."""
    events: tuple[LimitEvent, ...] = ()
    curve_loading: Floats
    curve_vm_pu: Floats
    """The P-V curve: one row for each of `curve_loading`, one column for each weak bus."""
    notes: tuple[str, ...] = ()
