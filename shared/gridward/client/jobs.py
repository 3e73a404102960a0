"""Long-running operations."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Generic, TypeVar

from google.longrunning import operations_pb2, operations_pb2_grpc
from google.protobuf import symbol_database

from gridward.client.connection import Connection
from gridward.errors import CancelledError, UnavailableError
from gridward.v1 import jobs_pb2, jobs_pb2_grpc
from gridward.wire.status import from_status

Result = TypeVar("Result")

_PROGRESS_INTERVAL = timedelta(seconds=0.25)
_PATIENCE_S = 300.0


class JobsClient:
    """`google.longrunning.Operations` and `JobService`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._operations = operations_pb2_grpc.OperationsStub(connection.channel)
        self._jobs = jobs_pb2_grpc.JobServiceStub(connection.channel)

    def get(self, name: str) -> "Job[Any]":
        """The job as it stands."""
        request = operations_pb2.GetOperationRequest(name=name)
        return Job(self, self._connection.call(self._operations.GetOperation, request))

    def list(self) -> Iterator["Job[Any]"]:
        """Every job, newest first."""
        request = operations_pb2.ListOperationsRequest()
        for page in self._connection.pages(self._operations.ListOperations, request):
            yield from (Job(self, operation) for operation in page.operations)

    def cancel(self, name: str) -> None:
        """Stop a job, unless it is already done."""
        request = operations_pb2.CancelOperationRequest(name=name)
        self._connection.call(self._operations.CancelOperation, request)

    def resume(self, name: str) -> "Job[Any]":
        """Queue a cancelled or failed job again, keeping the shards that it finished."""
        request = jobs_pb2.ResumeJobRequest(name=name)
        return Job(self, self._connection.call(self._jobs.ResumeJob, request))

    def wait_briefly(self, name: str) -> "Job[Any]":
        """The job once it is done, or as it stands after a moment."""
        request = operations_pb2.WaitOperationRequest(name=name, timeout=_PROGRESS_INTERVAL)
        return Job(self, self._connection.call(self._operations.WaitOperation, request))


@dataclass(frozen=True)
class Job(Generic[Result]):
    """A snapshot of an operation."""

    client: JobsClient
    operation: operations_pb2.Operation

    @property
    def name(self) -> str:
        """`operations/{id}`."""
        return str(self.operation.name)

    @property
    def metadata(self) -> jobs_pb2.JobMetadata:
        """Its state and progress."""
        return jobs_pb2.JobMetadata.FromString(self.operation.metadata.value)

    @property
    def state(self) -> str:
        """`queued`, `running`, `succeeded`, `failed` or `cancelled`."""
        return jobs_pb2.JobState.Name(self.metadata.state).removeprefix("JOB_STATE_").lower()

    def result(
        self,
        on_progress: Callable[["Job[Result]"], object] | None = None,
        *,
        patience_s: float = _PATIENCE_S,
    ) -> Result:
        """Wait for the job. Return its response, or raise its error.

        The service or its database may be away for `patience_s` at a time.
        """
        job, answered_at_s = self, time.monotonic()
        while not job.operation.done:
            try:
                job, answered_at_s = self.client.wait_briefly(self.name), time.monotonic()
            except (UnavailableError, CancelledError) as error:  # a server that stops cancels calls
                if time.monotonic() - answered_at_s >= patience_s:
                    raise UnavailableError(f"lost touch with {self.name}: {error}") from None
                time.sleep(_PROGRESS_INTERVAL.total_seconds())
            if on_progress:
                on_progress(job)
        if job.operation.HasField("error"):
            raise from_status(job.operation.error)
        response = job.operation.response
        result: Any = symbol_database.Default().GetSymbol(response.TypeName())()
        response.Unpack(result)
        return result  # type: ignore[no-any-return]
