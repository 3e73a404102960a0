"""What a monitor shows."""

from dataclasses import dataclass, field, replace
from typing import Self

from gridward.longterm.verdicts import Assessment
from gridward.monitoring.alarms import Alarm
from gridward.pmu.c37.source import SourceStatus
from gridward.pmu.obstacles import Obstacle
from gridward.shortterm.event import RecoveryAssessment


@dataclass(frozen=True, kw_only=True)
class GridView:
    """What a monitor makes of the grid at one time."""

    time_s: float | None = None
    long_term: Assessment | None = None
    """None if there is no long-term model."""
    last_fault: RecoveryAssessment | None = None
    lowest_vm_pu: float | None = None
    lowest_bus: int | None = None
    pmus: int = 0
    lost_pmus: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class MonitorStatus:
    """A live monitor, now."""

    name: str
    view: GridView = field(default_factory=GridView)
    sources: tuple[SourceStatus, ...] = ()
    alarms: tuple[Alarm, ...] = ()
    """Those that stand."""
    failure: str = ""
    """Why it is not working, if so."""
    frames: int = 0
    long_term_version: int = 0
    short_term_version: int = 0

    def unheard(self) -> Self:
        """What is left of this status once it is no longer renewed: no verdict."""
        silent = Assessment.prevented(Obstacle.STALE, "the monitor has stopped answering")
        return replace(self, view=replace(self.view, long_term=silent), failure=silent.detail)
