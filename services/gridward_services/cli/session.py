"""How a command reaches stored state: through a server, or through services in its own process."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING, TypeVar

import typer

from gridward.client import Client, Job
from gridward.errors import GridwardError
from gridward.v1 import simulation_pb2
from gridward_services.cli.options import is_stored
from gridward_services.cli.output import progress
from gridward_services.runtime.settings import Settings

if TYPE_CHECKING:
    from gridward.monitoring.config import MonitorConfig

Result = TypeVar("Result")

_PATIENCE_S = 5.0


@dataclass(frozen=True)
class Session:
    """A client, and who runs its jobs if a server does not."""

    client: Client
    local_settings: Settings | None = None
    """Jobs run in this process."""
    worker: BaseProcess | None = None
    """Jobs run in this child."""

    def grid(self, source: str) -> simulation_pb2.Grid:
        """The stored grid for a GRID argument, which is imported if need be."""
        simulation = self.client.simulation
        return simulation.get_grid(source) if is_stored(source) else simulation.import_grid(source)

    def finish(self, job: Job[Result], description: str) -> Result:
        """Wait for a job, showing its progress."""
        with ExitStack() as stack:
            if self.local_settings:
                from gridward_services.suite import worker_thread

                stack.enter_context(worker_thread(self.local_settings, only=job.name))
            show = stack.enter_context(progress(description))
            hint_at = time.monotonic() + _PATIENCE_S

            def on_progress(now: Job[Result]) -> None:
                show(now.state, now.metadata.finished_shards, now.metadata.total_shards)
                nonlocal hint_at
                if now.state == "queued" and not self._is_ours and time.monotonic() > hint_at:
                    typer.echo(f"{job.name} is still queued; is a worker running?", err=True)
                    hint_at = math.inf
                if self.worker and not self.worker.is_alive():
                    raise GridwardError(f"the worker stopped with exit code {self.worker.exitcode}")

            try:
                return job.result(on_progress)
            except KeyboardInterrupt:
                if self._is_ours:
                    job.client.cancel(job.name)
                if not self.worker:
                    typer.echo(
                        f"to pick this job up again: gridward jobs resume {job.name}", err=True
                    )
                raise

    @property
    def _is_ours(self) -> bool:
        """Whether jobs stop when this command does."""
        return bool(self.local_settings or self.worker)


@contextmanager
def open_session(
    server: str | None, *services: str, monitors: Sequence["MonitorConfig"] = ()
) -> Iterator[Session]:
    """Reach the named services. With a server, GRIDWARD_*_ADDRESS give those that stand apart."""
    settings = Settings.from_environment()
    if server:
        with Client(
            server,
            simulation=settings.simulation_address,
            training=settings.training_address,
            inference=settings.inference_address,
            cascade=settings.cascade_address,
            credentials=settings.credentials,
        ) as client:
            yield Session(client)
    else:
        from gridward_services.suite import private_services

        with private_services(settings, services, monitors) as address, Client(address) as client:
            yield Session(client, settings)
