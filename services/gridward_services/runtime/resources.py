"""What one process's services use, each opened when it is first needed."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from gridward.client import Client
from gridward_services.runtime import ledger
from gridward_services.runtime.artifacts import Artifacts
from gridward_services.runtime.database import Database
from gridward_services.runtime.queue import Queue
from gridward_services.runtime.settings import Settings

if TYPE_CHECKING:
    from prometheus_client import Metric

    from gridward.monitoring.config import MonitorConfig

DEFAULT_PORTS = {"simulation": 7410, "training": 7420, "inference": 7430, "cascade": 7440}
_PEER_TIMEOUT_S = 10.0


class Resources(ExitStack):
    """Leaving the `with` block closes whatever was opened."""

    def __init__(self, settings: Settings, monitors: Sequence["MonitorConfig"] = ()) -> None:
        super().__init__()
        self.settings, self.monitors = settings, monitors
        self.local_addresses: dict[str, str] = {}
        """Of the services in this process."""
        self.is_private = False
        """Whether those are a command's own, which nothing else can call."""
        self.before_shutdown: list[Callable[[], None]] = []
        """Called just before the server stops."""
        self.metric_readers: list[Callable[[], Iterable[Metric]]] = []
        """Called at each scrape."""

    @cached_property
    def database(self) -> Database:
        """The metadata database."""
        database = Database(self.settings)
        self.callback(database.close)
        return database

    @cached_property
    def queue(self) -> Queue:
        """The job queue."""
        return Queue(
            self.database,
            self.settings.job_lease_s,
            self.settings.job_max_failures,
            self.settings.max_queued_jobs,
        )

    @cached_property
    def artifacts(self) -> Artifacts:
        """The artifact store."""
        return Artifacts.open(self.settings, lambda stored: ledger.enter(self.database, stored))

    @cached_property
    def peers(self) -> Client:
        """The other services: in this process, at their configured address, or at their default."""
        addresses = {
            service: self.local_addresses.get(service)
            or getattr(self.settings, f"{service}_address")
            or f"127.0.0.1:{port}"
            for service, port in DEFAULT_PORTS.items()
        }
        credentials = replace(self.settings.credentials, is_a_services=True)
        return self.enter_context(
            Client(timeout_s=_PEER_TIMEOUT_S, credentials=credentials, **addresses)
        )
