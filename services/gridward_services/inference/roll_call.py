"""Each server reports its monitors to the database, so that any other notices when they stop."""

import logging
import math
import threading
import time
import uuid
from collections.abc import Sequence

import sqlalchemy as sql
from sqlalchemy import Connection

from gridward.errors import GridwardError, UnavailableError
from gridward.monitoring.alarms import Alarm, AlarmKind, Severity, alarm_name
from gridward.monitoring.status import MonitorStatus
from gridward.v1 import monitoring_pb2 as pb
from gridward.wire.messages import from_message, to_message
from gridward_services.inference import alarm_log
from gridward_services.inference.live import LiveMonitor
from gridward_services.runtime.database import clock_s
from gridward_services.runtime.resources import Resources
from gridward_services.runtime.tables import METADATA, MessageColumn

_log = logging.getLogger(__name__)
REPORTS = sql.Table(
    "monitor_reports",
    METADATA,
    sql.Column("server", sql.String, primary_key=True),
    sql.Column("reported_at_s", sql.Double, nullable=False),
    sql.Column("resource", MessageColumn(pb.ListMonitorsResponse), nullable=False),
)
_INTERVAL_S, _FRESH_FOR_S, STOPPED_AFTER_S = 1.0, 4.0, 15.0
_ON_ITS_WAY_S = 5.0  # for a change to pass through the spool and the reports


class RollCall:
    """Two servers may run a monitor of one name. It has stopped only when neither reports."""

    def __init__(self, resources: Resources, monitors: Sequence[LiveMonitor]) -> None:
        self._resources, self._monitors, self._server = resources, monitors, uuid.uuid4().hex
        self._is_reachable = True
        self._disputed_at_s: dict[str, float] = {}

    def statuses(self) -> list[MonitorStatus]:
        """Of every server's monitors or, without the database, of this one's."""
        found = [it.status for it in self._monitors]
        try:
            if not self._resources.is_private and (self._is_reachable or not found):
                with self._resources.database.read() as connection:
                    found += self._reported(connection)
        except UnavailableError:
            if not found:
                raise
        best: dict[str, MonitorStatus] = {}
        for it in found:
            best[it.name] = max(best.get(it.name, it), it, key=_worth)
        return list(best.values())

    def keep(self, stop: threading.Event) -> None:
        """Until `stop` is set. Just after an outage every report is old, so none is judged."""
        reached_at_s = math.inf
        while not stop.wait(_INTERVAL_S):
            try:
                self._call(judges=time.monotonic() - reached_at_s > STOPPED_AFTER_S)
                reached_at_s, self._is_reachable = min(reached_at_s, time.monotonic()), True
            except GridwardError as error:
                if self._is_reachable:
                    _log.warning("cannot report or check on monitors: %s", error)
                reached_at_s, self._is_reachable = math.inf, False

    def _reported(self, connection: Connection) -> list[MonitorStatus]:
        now_s, found = clock_s(connection), []
        for row in connection.execute(REPORTS.select().where(REPORTS.c.server != self._server)):
            for it in (from_message(MonitorStatus, it) for it in row.resource.monitors):
                found.append(it if now_s - row.reported_at_s < _FRESH_FOR_S else it.unheard())
        return found

    def _call(self, *, judges: bool) -> None:
        report = [to_message(pb.MonitorStatus, it.status) for it in self._monitors]
        with self._resources.database.write() as connection:
            now_s, own = clock_s(connection), REPORTS.c.server == self._server
            if report:
                connection.execute(REPORTS.delete().where(own))
                row = {"resource": pb.ListMonitorsResponse(monitors=report), "reported_at_s": now_s}
                connection.execute(REPORTS.insert().values(server=self._server, **row))
                alarm_log.clear_stopped(connection, [it.name for it in report], now_s)
            if judges:
                _raise_for_stopped(connection, now_s)
                for alarm in filter(None, (it.hang for it in self._monitors)):
                    alarm_log.record(connection, to_message(pb.Alarm, alarm))
            if judges and report:
                self._reconcile(connection, now_s)
            else:
                self._disputed_at_s = {}

    def _reconcile(self, connection: Connection, now_s: float) -> None:
        """A replica that stops leaves its alarms, and one that clears an alarm does so for all."""
        stored = [from_message(Alarm, it) for it in alarm_log.standing(connection)]
        own = [alarm for it in self._monitors for alarm in it.status.alarms]
        others = [alarm for it in self._reported(connection) for alarm in it.alarms]
        held, known = ({_condition(it) for it in each} for each in (own + others, stored))
        orphans = [it for it in stored if _condition(it) not in held]
        # A fault cannot be seen a second time, so its alarm is kept.
        cleared = [it for it in own if _condition(it) not in known and it.kind != AlarmKind.FAULT]
        since_s = {it.name: self._disputed_at_s.get(it.name, now_s) for it in orphans + cleared}
        lasting = {name for name, at_s in since_s.items() if now_s - at_s >= _ON_ITS_WAY_S}
        self._disputed_at_s = {name: at_s for name, at_s in since_s.items() if name not in lasting}
        for monitor in self._monitors if lasting else ():
            monitor.reconcile(
                *([it for it in each if it.name in lasting] for each in (orphans, cleared))
            )


def _condition(alarm: Alarm) -> tuple[str, AlarmKind, str]:
    return alarm.monitor, alarm.kind, alarm.subject


def _worth(status: MonitorStatus) -> tuple[bool, bool]:
    return not status.failure, status.view.lowest_bus is not None


def _raise_for_stopped(connection: Connection, now_s: float) -> None:
    is_old = REPORTS.c.reported_at_s < now_s - STOPPED_AFTER_S
    if not (old := connection.execute(REPORTS.delete().where(is_old).returning(REPORTS)).all()):
        return
    others = connection.execute(sql.select(REPORTS.c.resource)).scalars()
    running = {it.name for report in others for it in report.monitors}
    for row in old:
        for name in (it.name for it in row.resource.monitors if it.name not in running):
            alarm = Alarm(
                name=alarm_name(name, AlarmKind.MONITOR_STOPPED, "", row.reported_at_s),
                monitor=name,
                kind=AlarmKind.MONITOR_STOPPED,
                severity=Severity.CRITICAL,
                message="no server is running this monitor",
                onset_time_s=row.reported_at_s,
                raise_time_s=now_s,
            )
            alarm_log.record(connection, to_message(pb.Alarm, alarm))
