"""Alarms, and the rules that raise and clear them."""

import hashlib
from dataclasses import dataclass
from enum import StrEnum

from gridward.errors import require_between
from gridward.shortterm.event import RecoveryAssessment


class AlarmKind(StrEnum):
    """docs/monitoring.md says when each is raised and cleared."""

    LOW_MARGIN = "low_margin"
    INSECURE = "insecure"
    FAULT = "fault"
    LOW_VOLTAGE = "low_voltage"
    CANNOT_ASSESS = "cannot_assess"
    PMU_LOST = "pmu_lost"
    DATA_LOST = "data_lost"
    MONITOR_FAILED = "monitor_failed"
    MONITOR_STOPPED = "monitor_stopped"


class Severity(StrEnum):
    """From the least to the most urgent."""

    INFO = "info"
    WARNING = "warning"
    CRITICAL = "critical"


@dataclass(frozen=True, kw_only=True)
class Alarm:
    """Its times are the stream's, but for the acknowledgement's."""

    name: str
    monitor: str
    kind: AlarmKind
    subject: str = ""
    """Tells apart the alarms of one kind that can stand together."""
    severity: Severity
    message: str
    onset_time_s: float
    raise_time_s: float
    """Later than the onset by the delay."""
    clear_time_s: float | None = None
    recovery: RecoveryAssessment | None = None
    """The verdict on a fault."""
    acknowledged_by: str = ""
    acknowledge_time_s: float | None = None


def alarm_name(monitor: str, kind: AlarmKind, subject: str, onset_time_s: float) -> str:
    """The same for any monitor of that name that sees the same frames."""
    identity = f"{monitor}\n{kind}\n{subject}\n{onset_time_s:.3f}"
    return f"alarms/{hashlib.sha256(identity.encode()).hexdigest()[:16]}"


class AlarmChange(StrEnum):
    """What happened to an alarm."""

    RAISED = "raised"
    CLEARED = "cleared"
    ACKNOWLEDGED = "acknowledged"


@dataclass(frozen=True)
class AlarmEvent:
    """One entry of the alarm log, with the alarm as it then stood."""

    cursor: str
    change: AlarmChange
    alarm: Alarm


@dataclass(frozen=True)
class AlarmRules:
    """docs/monitoring.md describes each of these."""

    assess_every_s: float = 1.0
    low_margin_percent: float = 20.0
    hysteresis_percent: float = 3.0
    raise_after_s: float = 0.4
    learnt_raise_after_s: float = 10.0
    clear_after_s: float = 10.0
    fault_dip_pu: float = 0.1
    settle_s: float = 5.0
    low_voltage_pu: float = 0.8
    hysteresis_pu: float = 0.03
    low_voltage_after_s: float = 2.0
    data_lost_after_s: float = 2.0
    cannot_assess_after_s: float = 5.0
    late_after_s: float = 10.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require_between(name, value, 0, {"s": 86_400, "percent": 100}.get(_unit(name), 1))
        require_between("assess_every_s", self.assess_every_s, 0.05, 60)
        require_between("data_lost_after_s", self.data_lost_after_s, 0.25)
        require_between("fault_dip_pu", self.fault_dip_pu, 0.02, 0.9)


def _unit(name: str) -> str:
    return name.rpartition("_")[2]
