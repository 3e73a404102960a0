"""`monitor`: both studies on a live stream."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridward.errors import InvalidInputError
from gridward_services.cli.options import Json, Server, given
from gridward_services.cli.output import command_output

if TYPE_CHECKING:
    from gridward.monitoring.config import MonitorConfig

app = typer.Typer()


@app.command()
def monitor(
    config: Annotated[
        Path | None, typer.Argument(help="A file of monitors. Or give one by the options.")
    ] = None,
    source: Annotated[
        list[str] | None,
        typer.Option(metavar="[udp://]HOST:PORT[/ID]", help="A C37.118 stream. Repeatable."),
    ] = None,
    channel_map: Annotated[Path | None, typer.Option("--map", help="Its channel map.")] = None,
    long_term: Annotated[str, typer.Option(metavar="MODEL", help="Gives the margin.")] = "",
    short_term: Annotated[str, typer.Option(metavar="MODEL", help="Judges faults.")] = "",
    name: Annotated[str, typer.Option(help="Under which its alarms are stored.")] = "monitor",
    seconds: Annotated[float, typer.Option(min=0, help="Stop after this long.")] = math.inf,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Watch PMU streams and raise alarms until interrupted. With --server, show its monitors."""
    from gridward.monitoring.config import read_monitors
    from gridward_services.cli.monitor_view import follow
    from gridward_services.cli.session import open_session

    with command_output(as_json) as output:
        has_options = bool(source or channel_map or long_term or short_term)
        if [bool(config), has_options, bool(server)].count(True) != 1:
            raise InvalidInputError(
                "give one of: a file of monitors; --source, --map and a model; or --server, "
                "whose own operator names its monitors"
            )
        monitors = read_monitors(config) if config else ()
        if has_options:
            monitors = (_from_options(name, source or [], channel_map, long_term, short_term),)
        services = "simulation", "training", "inference"
        with open_session(server, *services, monitors=monitors) as session:
            follow(session.client, output, seconds, is_ours=not server)


def _from_options(
    name: str, addresses: list[str], channel_map: Path | None, long_term: str, short_term: str
) -> "MonitorConfig":
    from urllib.parse import urlsplit

    from gridward import stored
    from gridward.monitoring.config import MonitorConfig
    from gridward.pmu.c37.source import Source
    from gridward.pmu.channel_map import read_channel_map

    if not channel_map:
        raise InvalidInputError("give the streams' channel map with --map")
    sources = []
    for address in addresses:
        try:
            url = urlsplit(address if "://" in address else f"tcp://{address}")
            where = given(host=url.hostname, port=url.port, id_code=url.path[1:] or None)
        except ValueError:
            raise InvalidInputError(f"'{address}' is not of the form HOST:PORT") from None
        sources.append(stored.checked(Source, {"name": address, "transport": url.scheme, **where}))
    return MonitorConfig(name, read_channel_map(channel_map), tuple(sources), long_term, short_term)
