"""Alarms in words."""

from collections.abc import Iterable

from gridward.monitoring.alarms import Alarm
from gridward.pmu.inspection import instant
from gridward_services.cli.output import Output


def clock(time_s: float | None) -> str:
    """In UTC."""
    return "-" if time_s is None else instant(time_s)


def in_a_line(time_s: float | None, change: str, alarm: Alarm) -> str:
    """One change to an alarm."""
    what = f"{alarm.severity} {alarm.kind} on {alarm.monitor}"
    return f"{clock(time_s)}  {change} {alarm.name}, {what}: {alarm.message}"


def show_alarms(output: Output, alarms: Iterable[Alarm]) -> None:
    """Two lines for each."""
    for it in alarms:
        output.line(in_a_line(it.raise_time_s, "raised", it))
        states = ["standing" if it.clear_time_s is None else f"cleared {clock(it.clear_time_s)}"]
        states += [f"acknowledged by {it.acknowledged_by}"] if it.acknowledged_by else []
        output.line(f"    {'; '.join(states)}")
