"""`alarms`: those that monitors have stored."""

import getpass
import itertools
from contextlib import suppress
from typing import Annotated

import typer

from gridward_services.cli.options import Json, Server
from gridward_services.cli.output import command, plain

app = typer.Typer(name="alarms", help="List, follow and acknowledge alarms.", no_args_is_help=True)


@app.command("list")
def list_alarms(
    monitor: Annotated[str, typer.Option(help="Only this monitor's.")] = "",
    standing: Annotated[bool, typer.Option("--standing", help="Not the cleared ones.")] = False,
    count: Annotated[int, typer.Option(min=1, help="At most this many.")] = 100,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """List alarms, newest first."""
    from gridward_services.cli.alarm_output import show_alarms

    with command(server, as_json, "inference") as (session, output):
        every = session.client.alarms.list(monitor, standing_only=standing)
        found = list(itertools.islice(every, count))
        output.fields["alarms"] = plain(found)
        show_alarms(output, found)
        output.line(f"Alarms listed: {len(found)}")


@app.command()
def acknowledge(
    name: Annotated[str, typer.Argument(metavar="ALARM", help="As alarms/ID.")],
    operator: Annotated[str, typer.Option(help="Default: your login name.")] = "",
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Record that you have seen an alarm."""
    from gridward_services.cli.alarm_output import show_alarms

    with command(server, as_json, "inference") as (session, output):
        alarm = session.client.alarms.acknowledge(name, operator or getpass.getuser())
        output.fields |= plain(alarm)
        show_alarms(output, [alarm])


@app.command()
def watch(
    cursor: Annotated[str | None, typer.Option(help="Go on after this. Default: now.")] = None,
    server: Server = None,
) -> None:
    """Print each change to an alarm, after its cursor, until interrupted."""
    from gridward_services.cli.alarm_output import in_a_line

    with command(server, False, "inference") as (session, output), suppress(KeyboardInterrupt):
        alarms = session.client.alarms
        for event in alarms.watch(alarms.cursor() if cursor is None else cursor):
            alarm = event.alarm
            time_s = {"raised": alarm.raise_time_s, "cleared": alarm.clear_time_s}.get(
                event.change, alarm.acknowledge_time_s
            )
            output.line(f"{event.cursor}  {in_a_line(time_s, event.change, alarm)}")
