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
_WORKER_HEALTH_PORT = 7451
_NextPort = Annotated[
    int | None, typer.Option(min=0, max=65534, help="By default, the next port up.")
]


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
        typer.Option(min=0, max=65533, help="By default the service's own; 0 takes a free one."),
    ] = None,
    health_port: _NextPort = None,
    metrics_port: _NextPort = None,
    monitors: Annotated[
        Path | None,
        typer.Option(envvar="GRIDWARD_MONITORS", help="A file of monitors for inference to run."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Serve gRPC until interrupted."""
    from gridward_services import suite
    from gridward_services.runtime.logs import log_to_stderr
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
        address, health, metrics = _addresses(host, port, health_port, metrics_port)
        log_to_stderr(logging.INFO, settings.log_format)
        suite.stop_on_signals(stop)
        workers = stack.enter_context(ExitStack())  # they stop last, so readiness ends at once
        listening = stack.enter_context(
            suite.run_services(settings, names, address, health, configs, metrics)
        )
        worker = (
            None
            if services
            else workers.enter_context(suite.worker_process(settings, logging.INFO))
        )
        output.line(
            f"Serving {', '.join(names)} on {listening.address}; "
            f"health on {listening.health_address}; metrics on {listening.metrics_address}"
        )
        output.fields |= listening._asdict()
        output.print_json()
        while not stop.wait(_WORKER_CHECK_INTERVAL_S):
            if worker and not worker.is_alive():
                stopped = f"the worker stopped with exit code {worker.exitcode}"
                if (worker.exitcode or 0) >= 0:
                    raise GridwardError(stopped)
                # A signal ended it. A job that crashes must not take the monitors down with it.
                logging.getLogger(__name__).error("%s; starting another", stopped)
                workers.close()
                worker = workers.enter_context(suite.worker_process(settings, logging.INFO))


@app.command()
def worker(
    host: Annotated[
        str | None, typer.Option(help="For health and metrics. By default it listens on nothing.")
    ] = None,
    health_port: Annotated[int, typer.Option(min=0, max=65534)] = _WORKER_HEALTH_PORT,
    metrics_port: _NextPort = None,
) -> None:
    """Run queued jobs until interrupted, on a private Ray or at GRIDWARD_RAY_ADDRESS."""
    from gridward_services import suite
    from gridward_services.runtime.logs import log_to_stderr
    from gridward_services.runtime.metrics import serving_metrics
    from gridward_services.runtime.server import serving_health
    from gridward_services.runtime.settings import Settings

    with command_output(as_json=False):
        settings = Settings.from_environment()
        health, metrics = _addresses(host, health_port, metrics_port) if host else (None, None)
        log_to_stderr(logging.INFO, settings.log_format)
        with serving_health(health) as mark_ready, serving_metrics(metrics):
            suite.work_on_ray(settings, threading.Event(), mark_ready)


def _monitors(path: Path | None, services: list[str]) -> "tuple[MonitorConfig, ...]":
    if not path:
        return ()
    from gridward.monitoring.config import read_monitors

    if "inference" not in services:
        raise InvalidInputError("only the inference service runs monitors")
    return read_monitors(path)


def _addresses(host: str, port: int, *later_ports: int | None) -> list[str]:
    """A port that is not given is one above the last, or free if that was."""
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise InvalidInputError(
            f"--host takes an IP address, such as 0.0.0.0; not {host}"
        ) from None
    ports = [port]
    for later in later_ports:
        ports.append((ports[-1] and ports[-1] + 1) if later is None else later)
    return [f"[{address}]:{it}" if address.version == 6 else f"{address}:{it}" for it in ports]
