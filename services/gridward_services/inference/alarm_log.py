"""The stored alarms, and the ordered log of their changes that an EMS follows."""

import time
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from gridward.errors import InvalidInputError, NotFoundError
from gridward.v1 import monitoring_pb2 as pb
from gridward_services.runtime.audit import AuditLog
from gridward_services.runtime.database import lock
from gridward_services.runtime.tables import (
    METADATA,
    MessageColumn,
    checked_key,
    page_of,
    sequence_column,
)

ALARMS = sql.Table(
    "alarms",
    METADATA,
    sequence_column(),
    sql.Column("name", sql.String, nullable=False, unique=True),
    sql.Column("monitor", sql.String, nullable=False),
    sql.Column("condition", sql.String, nullable=False, index=True),
    sql.Column("onset_time_s", sql.Double, nullable=False),
    sql.Column("clear_time_s", sql.Double, index=True),
    sql.Column("resource", MessageColumn(pb.Alarm), nullable=False),
)
EVENTS = sql.Table(
    "alarm_events",
    METADATA,
    sequence_column(),
    sql.Column("resource", MessageColumn(pb.AlarmEvent), nullable=False),
)
AUDIT = AuditLog("alarm_audit")
_MOST_EVENTS_AT_ONCE = 500
_CLOCK_SLACK_S, _CLOCK_AHEAD_S = 2.0, 10.0


def record(connection: Connection, alarm: pb.Alarm) -> None:
    """Store a raising or a clearing, unless it is known.

    A monitor that started later names the same trouble by a later onset, so alarms of one
    condition that overlap in time are one alarm.
    """
    _take_turn(connection)
    condition = _condition(alarm)
    cleared_later = ALARMS.c.clear_time_s > alarm.onset_time_s
    if alarm.raise_time_s < time.time() + _CLOCK_SLACK_S:
        # What a clock that ran ahead cleared must not swallow the alarms after its correction.
        cleared_later &= ALARMS.c.clear_time_s < time.time() + _CLOCK_AHEAD_S
    overlaps = (ALARMS.c.onset_time_s <= alarm.raise_time_s) & (
        ALARMS.c.clear_time_s.is_(None) | cleared_later
    )
    same = (ALARMS.c.name == alarm.name) | ((ALARMS.c.condition == condition) & overlaps)
    known = list(connection.execute(sql.select(ALARMS.c.resource).where(same)).scalars())
    if not known:
        raised = pb.Alarm.FromString(alarm.SerializeToString())
        raised.ClearField("clear_time_s")
        row = {"name": alarm.name, "monitor": alarm.monitor, "onset_time_s": alarm.onset_time_s}
        connection.execute(ALARMS.insert().values(**row, condition=condition, resource=raised))
        _log(connection, pb.ALARM_CHANGE_RAISED, raised)
        known = [raised]
    for stored in known if alarm.HasField("clear_time_s") else ():
        if not stored.HasField("clear_time_s"):
            stored.clear_time_s = alarm.clear_time_s
            _update(connection, pb.ALARM_CHANGE_CLEARED, stored, clear_time_s=alarm.clear_time_s)


def acknowledge(connection: Connection, name: str, operator: str, principal: str = "") -> pb.Alarm:
    """The first acknowledgement stands. `operator` can only add to an authenticated `principal`."""
    operator = checked_key(operator, "operator").strip()
    who = f"{principal} ({operator})" if principal and operator else principal or operator
    if not who:
        raise InvalidInputError("say who acknowledges the alarm", "operator")
    _take_turn(connection)
    query = sql.select(ALARMS.c.resource).where(ALARMS.c.name == checked_key(name, "name"))
    alarm: pb.Alarm | None = connection.execute(query).scalar()
    if alarm is None:
        raise NotFoundError(f"there is no '{name}'; names look like alarms/ID")
    if not alarm.acknowledged_by:
        alarm.acknowledged_by, alarm.acknowledge_time_s = who, time.time()
        _update(connection, pb.ALARM_CHANGE_ACKNOWLEDGED, alarm)
        AUDIT.record(connection, principal, "acknowledge", name, operator)
        if alarm.kind == pb.ALARM_KIND_MONITOR_STOPPED and not alarm.HasField("clear_time_s"):
            alarm.clear_time_s = alarm.acknowledge_time_s  # no monitor is left to clear it
            record(connection, alarm)
    return alarm


def clear_stopped(connection: Connection, monitors: list[str], time_s: float) -> None:
    """Those monitors are running again."""
    conditions = [
        _condition(pb.Alarm(monitor=it, kind=pb.ALARM_KIND_MONITOR_STOPPED)) for it in monitors
    ]
    stopped = ALARMS.c.condition.in_(conditions) & ALARMS.c.clear_time_s.is_(None)
    for alarm in connection.execute(sql.select(ALARMS.c.resource).where(stopped)).scalars().all():
        alarm.clear_time_s = time_s
        record(connection, alarm)


def standing(connection: Connection) -> list[pb.Alarm]:
    """Every monitor's, oldest first."""
    query = sql.select(ALARMS.c.resource).where(ALARMS.c.clear_time_s.is_(None))
    return list(connection.execute(query.order_by(ALARMS.c.sequence)).scalars())


def page(connection: Connection, request: pb.ListAlarmsRequest) -> pb.ListAlarmsResponse:
    """The cursor is read first, so that following it repeats a change rather than missing one."""
    newest = connection.execute(EVENTS.select().order_by(EVENTS.c.sequence.desc()).limit(1)).first()
    query = ALARMS.select()
    if request.monitor:
        query = query.where(ALARMS.c.monitor == checked_key(request.monitor, "monitor"))
    if request.standing_only:
        query = query.where(ALARMS.c.clear_time_s.is_(None))
    rows, token = page_of(connection, query, request)
    return pb.ListAlarmsResponse(
        alarms=[row.resource for row in rows],
        next_page_token=token,
        cursor=_cursor(newest) if newest else "",
    )


def events_after(connection: Connection, cursor: str) -> list[pb.AlarmEvent]:
    """The next few, in order. A cursor that this log did not give is refused, not waited on."""
    number = cursor.partition("-")[0]
    first = int(number) if number.isascii() and number.isdigit() and len(number) < 10 else 0
    query = EVENTS.select().where(EVENTS.c.sequence >= first).order_by(EVENTS.c.sequence)
    rows = list(connection.execute(query.limit(_MOST_EVENTS_AT_ONCE)))
    if cursor and not (rows and _cursor(rows.pop(0)) == cursor):
        raise InvalidInputError(
            "the cursor is not from this alarm log; list the alarms for a new one", "cursor"
        )
    return [
        pb.AlarmEvent(cursor=_cursor(row), change=row.resource.change, alarm=row.resource.alarm)
        for row in rows
    ]


def _condition(alarm: pb.Alarm) -> str:
    return f"{alarm.monitor} {alarm.kind} {alarm.subject}"


def _take_turn(connection: Connection) -> None:
    """Events then commit in the order of their numbers, so that no reader steps over one."""
    lock(connection, "alarms")


def _update(connection: Connection, change: Any, alarm: pb.Alarm, **columns: float) -> None:
    query = ALARMS.update().where(ALARMS.c.name == alarm.name)
    connection.execute(query.values(resource=alarm, **columns))
    _log(connection, change, alarm)


def _log(connection: Connection, change: Any, alarm: pb.Alarm) -> None:
    connection.execute(EVENTS.insert().values(resource=pb.AlarmEvent(change=change, alarm=alarm)))


def _cursor(row: Any) -> str:
    return f"{row.sequence}-{row.resource.alarm.name[-8:]}"
