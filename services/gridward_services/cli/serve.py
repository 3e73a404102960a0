"""`serve` and `worker`."""

import ipaddress
import logging
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridward.errors import GridwardError, InvalidInputError
from gridward_services.cli.options import Json
from gridward_services.cli.output import command_output

if TYPE_CHECKING:
    from gridward.monitoring.config import MonitorConfig

app = typer.Typer()

_WORKER_CHECK_INTERVAL_S = 0.5


@app.command()
def serve(
    services: Annotated[
        list[str] | None,
        typer.Argument(
            help="simulation, training, inference or cascade. Default: all, and a worker."
        ),
    ] = None,
    host: Annotated[
        str, typer.Option(help="Beyond loopback, it needs TLS and an access file.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65534, help="By default the service's own; 0 takes a free one."),
    ] = None,
    health_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default, the next port up.")
    ] = None,
    monitors: Annotated[
        Path | None,
        typer.Option(envvar="GRIDWARD_MONITORS", help="A file of monitors for inference to run."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Serve gRPC until interrupted."""
    from gridward_services import suite
    from gridward_services.runtime.resources import DEFAULT_PORTS
    from gridward_services.runtime.settings import Settings

    with command_output(as_json) as output, ExitStack() as stack:
        names, settings, stop = (
            services or list(suite.SERVICES),
            Settings.from_environment(),
            threading.Event(),
        )
        if unknown := set(names) - set(suite.SERVICES):
            raise InvalidInputError(
                f"no service is called {unknown.pop()}; try {', '.join(suite.SERVICES)}"
            )
        configs = _monitors(monitors, names)
        port = DEFAULT_PORTS[names[0]] if port is None else port
        health_port = (port and port + 1) if health_port is None else health_port
        address, health_address = (_address(host, each) for each in (port, health_port))
        suite.log_to_stderr(logging.INFO)
        suite.stop_on_signals(stop)
        workers = stack.enter_context(ExitStack())  # they stop last, so readiness ends at once
        listening = stack.enter_context(
            suite.run_services(settings, names, address, health_address, configs)
        )
        worker = (
            None
            if services
            else workers.enter_context(suite.worker_process(settings, logging.INFO))
        )
        output.line(
            f"Serving {', '.join(names)} on {listening.address}; "
            f"health on {listening.health_address}"
        )
        output.fields |= listening._asdict()
        output.print_json()
        while not stop.wait(_WORKER_CHECK_INTERVAL_S):
            if worker and not worker.is_alive():
                raise GridwardError(f"the worker stopped with exit code {worker.exitcode}")


@app.command()
def worker() -> None:
    """Run queued jobs on a local Ray until interrupted."""
    from gridward_services import suite
    from gridward_services.runtime.settings import Settings

    with command_output(as_json=False):
        suite.log_to_stderr(logging.INFO)
        suite.work_on_ray(Settings.from_environment(), threading.Event())


def _monitors(path: Path | None, services: list[str]) -> "tuple[MonitorConfig, ...]":
    if not path:
        return ()
    from gridward.monitoring.config import read_monitors

    if "inference" not in services:
        raise InvalidInputError("only the inference service runs monitors")
    return read_monitors(path)


def _address(host: str, port: int) -> str:
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise InvalidInputError(
            f"--host takes an IP address, such as 0.0.0.0; not {host}"
        ) from None
    return f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}"
