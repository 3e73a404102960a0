"""The typed Python client. Failures are raised as the classes in `gridward.errors`."""

from types import TracebackType
from typing import Self

from gridward.client.alarms import AlarmsClient
from gridward.client.audit import AuditClient
from gridward.client.cascade import CascadeClient
from gridward.client.connection import Connection
from gridward.client.inference import InferenceClient
from gridward.client.jobs import Job, JobsClient
from gridward.client.planning import PlanningClient
from gridward.client.simulation import SimulationClient
from gridward.client.training import TrainingClient
from gridward.wire.credentials import Credentials

__all__ = ["DEFAULT_ADDRESS", "Client", "Credentials", "Job"]

DEFAULT_ADDRESS = "127.0.0.1:7410"


class Client:
    """Reaches every service at `address`, except those that are given their own."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        simulation: str | None = None,
        training: str | None = None,
        inference: str | None = None,
        cascade: str | None = None,
        timeout_s: float = 300.0,
        credentials: Credentials | None = None,
    ) -> None:
        addresses = [each or address for each in (simulation, training, inference, cascade)]
        self._connections = {
            each: Connection(each, timeout_s, credentials or Credentials())
            for each in set(addresses)
        }
        to_simulation, to_training, to_inference, to_cascade = (
            self._connections[each] for each in addresses
        )
        self.simulation = SimulationClient(to_simulation)
        self.planning = PlanningClient(to_simulation)
        self.training = TrainingClient(to_training)
        self.inference = InferenceClient(to_inference)
        self.alarms = AlarmsClient(to_inference)
        self.cascade = CascadeClient(to_cascade)
        self.audit = AuditClient(to_training, to_inference)
        self.jobs = JobsClient(to_simulation)

    def close(self) -> None:
        """Close the connections, ending any open streams."""
        for connection in self._connections.values():
            connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()
