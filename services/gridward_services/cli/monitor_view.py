"""The live view of monitors: a panel on a terminal, and otherwise a line for each change."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.console import Group
from rich.live import Live
from rich.text import Text

from gridward.client import Client
from gridward.errors import UnavailableError, WrongStateError
from gridward.monitoring.alarms import Alarm, Severity
from gridward.monitoring.status import MonitorStatus
from gridward_services.cli import alarm_output
from gridward_services.cli.longterm_output import finding
from gridward_services.cli.output import Output, plain, printable

_REFRESH_INTERVAL_S = 0.25
_MOST_ALARMS_SHOWN, _MOST_ALARMS_KEPT = 8, 10_000
_COLOURS = {Severity.CRITICAL: "bold red", Severity.WARNING: "yellow", Severity.INFO: "cyan"}
_Line = tuple[str, str]
"""Its text and its style."""


def follow(client: Client, output: Output, seconds: float, *, is_ours: bool) -> None:
    """Until the time is up or the user interrupts. A monitor of ours that cannot start ends it."""
    end_s, statuses = time.monotonic() + seconds, client.alarms.monitors()
    if not statuses:
        raise WrongStateError("the server has no monitors; start it with --monitors FILE")
    standing: dict[str, Alarm] = {}
    working: set[str] = set()
    raised: deque[Alarm] = deque(maxlen=_MOST_ALARMS_KEPT)
    with _panel(output) as show, suppress(KeyboardInterrupt):
        while time.monotonic() < end_s:
            time.sleep(_REFRESH_INTERVAL_S)
            try:
                statuses = client.alarms.monitors()
            except UnavailableError as error:
                statuses = [MonitorStatus(name=it.name, failure=str(error)) for it in statuses]
                show(statuses)
                continue
            working |= {it.name for it in statuses if it.view.time_s is not None}
            for it in statuses:
                if is_ours and it.failure and it.name not in working:
                    raise WrongStateError(f"monitor {it.name} cannot start: {it.failure}")
            earlier, standing = standing, {it.name: it for each in statuses for it in each.alarms}
            for alarm in (it for name, it in standing.items() if name not in earlier):
                raised.append(alarm)
                output.line(alarm_output.in_a_line(alarm.raise_time_s, "raised", alarm))
            for alarm in (it for name, it in earlier.items() if name not in standing):
                output.line(f"cleared {alarm.name}: {alarm.kind} {alarm.subject}".rstrip())
            show(statuses)
    output.fields |= {"monitors": plain(statuses), "alarms": plain(list(raised))}


@contextmanager
def _panel(output: Output) -> Iterator[Callable[[Sequence[MonitorStatus]], None]]:
    if output.as_json or not sys.stdout.isatty():
        shown: dict[str, object] = {}

        def print_changes(statuses: Sequence[MonitorStatus]) -> None:
            for it in statuses:
                state = it.failure, it.view.long_term and it.view.long_term.verdict
                if shown.get(it.name) != state:
                    shown[it.name] = state
                    output.line(f"{it.name}: {it.failure or _long_term(it)[0]}")

        yield print_changes
        return
    with Live(auto_refresh=False) as live:
        yield lambda statuses: live.update(
            Group(*(Text(printable(text), style) for it in statuses for text, style in _lines(it))),
            refresh=True,
        )


def _lines(status: MonitorStatus) -> Iterator[_Line]:
    view = status.view
    yield "", ""
    yield f"{status.name}   {alarm_output.clock(view.time_s)}   {status.frames:,} frames", "bold"
    if status.failure:
        yield f"  Not working: {status.failure}", _COLOURS[Severity.CRITICAL]
    text, style = _long_term(status)
    yield f"  Long-term   {text}", style
    if fault := view.last_fault:
        chance = fault.probability_unstable
        rest = fault.detail or f"{chance or 0:.1%} chance of instability"
        yield f"  Last fault  {fault.verdict}: {rest}", ""
    if view.lowest_vm_pu is not None:
        sound = f"{view.pmus - len(view.lost_pmus)} of {view.pmus} sound"
        yield (
            f"  PMUs        {sound}; lowest {view.lowest_vm_pu:.3f} pu at bus {view.lowest_bus}",
            "",
        )
    down = [it for it in status.sources if not it.connected]
    yield f"  Sources     {len(status.sources) - len(down)} of {len(status.sources)} connected", ""
    for source in down[:_MOST_ALARMS_SHOWN]:
        yield f"              {source.name}: {source.last_error}", _COLOURS[Severity.WARNING]
    worst_first = sorted(status.alarms, key=lambda it: list(_COLOURS).index(it.severity))
    yield f"  Alarms      {len(worst_first)} standing", ""
    for alarm in worst_first[:_MOST_ALARMS_SHOWN]:
        yield f"    {alarm.severity:8}  {alarm.name}  {alarm.message}", _COLOURS[alarm.severity]


def _long_term(status: MonitorStatus) -> _Line:
    if not (found := status.view.long_term):
        return "no verdict", "dim"
    style = {"secure": "green", "insecure": _COLOURS[Severity.CRITICAL]}.get(
        found.verdict, "yellow"
    )
    return f"{found.verdict}: {finding(found)}" + (
        f" ({found.detector})" if found.detector else ""
    ), style
