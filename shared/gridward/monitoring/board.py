"""The standing alarms of one monitor: conditions become alarms here, after their delays."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from gridward.monitoring.alarms import Alarm, AlarmKind, Severity, alarm_name
from gridward.shortterm.event import RecoveryAssessment

_TIME_SLACK_S = 0.005  # so that rounded timestamps do not add a whole interval to a delay


class Trouble(NamedTuple):
    """What is wrong, and for how long it must be so to raise an alarm."""

    severity: Severity
    message: str
    delay_s: float = 0.0
    recovery: RecoveryAssessment | None = None


class Board:
    """A condition is reported as `wrong`, `right` or `unknown`. Only `right` clears an alarm."""

    def __init__(self, monitor: str, clear_after_s: float) -> None:
        self.monitor, self._clear_after_s = monitor, clear_after_s
        self._standing: dict[tuple[AlarmKind, str], Alarm] = {}
        self._since_s: dict[tuple[AlarmKind, str], float] = {}
        """For each condition that disagrees with its alarm."""
        self._changes: list[Alarm] = []

    def adopt(self, alarms: Iterable[Alarm]) -> None:
        """Take over those that an earlier run of this monitor left standing, so that they clear."""
        for alarm in alarms:
            if alarm.monitor == self.monitor and alarm.kind is not AlarmKind.MONITOR_STOPPED:
                self._standing.setdefault((alarm.kind, alarm.subject), alarm)

    def forget(self, alarms: Iterable[Alarm]) -> None:
        """Another replica cleared those. One whose condition still holds is raised anew."""
        for alarm in alarms:
            key = alarm.kind, alarm.subject
            if self._standing.get(key) is alarm:
                del self._standing[key]
                self._since_s[key] = math.inf  # so the new onset is that of the next report

    def standing(self, kind: AlarmKind | None = None) -> tuple[Alarm, ...]:
        """Those that have not cleared, oldest first."""
        return tuple(it for it in self._standing.values() if kind in (None, it.kind))

    def subjects(self, kind: AlarmKind) -> set[str]:
        """Of the alarms that stand, and of those whose delay is running."""
        return {subject for its, subject in (*self._standing, *self._since_s) if its is kind}

    def wrong(self, kind: AlarmKind, time_s: float, trouble: Trouble, subject: str = "") -> None:
        """The condition holds."""
        key = kind, subject
        if key in self._standing:
            self._since_s.pop(key, None)
        elif self._has_lasted(key, time_s, trouble.delay_s):
            onset_s = self._since_s.pop(key)
            self._standing[key] = Alarm(
                name=alarm_name(self.monitor, kind, subject, onset_s),
                monitor=self.monitor,
                kind=kind,
                subject=subject,
                severity=trouble.severity,
                message=trouble.message,
                onset_time_s=onset_s,
                raise_time_s=time_s,
                recovery=trouble.recovery,
            )
            self._changes.append(self._standing[key])

    def wrong_since(
        self, kind: AlarmKind, onset_s: float, time_s: float, trouble: Trouble, subject: str = ""
    ) -> None:
        """The condition is found to have held for a while."""
        if (kind, subject) not in self._standing:
            self._since_s.setdefault((kind, subject), onset_s)
        self.wrong(kind, time_s, trouble, subject)

    def right(self, kind: AlarmKind, time_s: float, subject: str = "") -> None:
        """The condition does not hold."""
        key = kind, subject
        if key not in self._standing:
            self._since_s.pop(key, None)
        elif self._has_lasted(key, time_s, self._clear_after_s):
            del self._since_s[key]
            self._changes.append(replace(self._standing.pop(key), clear_time_s=time_s))

    def unknown(self, *kinds: AlarmKind) -> None:
        """Clearing starts again. Raising does not, so that patchy data cannot put off an alarm."""
        for key in self._standing:
            if key[0] in kinds:
                self._since_s.pop(key, None)

    def take_changes(self) -> list[Alarm]:
        """Each alarm that was raised or cleared since the last call, as it then stood."""
        changes, self._changes = self._changes, []
        return changes

    def _has_lasted(self, key: tuple[AlarmKind, str], time_s: float, delay_s: float) -> bool:
        # The least of the two, in case the stream's clock was set back.
        self._since_s[key] = since_s = min(self._since_s.get(key, time_s), time_s)
        return time_s - since_s >= delay_s - _TIME_SLACK_S
