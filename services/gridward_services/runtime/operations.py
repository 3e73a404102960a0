"""Jobs over gRPC, as `google.longrunning` operations."""

import asyncio
import time
from datetime import UTC, datetime
from typing import Any

import grpc
from google.longrunning import operations_pb2 as pb
from google.longrunning import operations_pb2_grpc
from google.protobuf import empty_pb2

from gridward.errors import InvalidInputError
from gridward.v1 import jobs_pb2, jobs_pb2_grpc
from gridward_services.runtime import rules
from gridward_services.runtime.access import caller
from gridward_services.runtime.queue import UNFINISHED, JobRow, Queue, State

SERVICE_NAMES = ("google.longrunning.Operations", "gridward.v1.JobService")
_POLL_INTERVAL_S = 0.05
_DEFAULT_WAIT_S = 60.0
_LARGEST_LISTED_BYTES = 2**15  # of a response, so that a page always fits a message


def to_operation(job: JobRow) -> pb.Operation:
    """A job as its callers see it."""
    operation = pb.Operation(name=job.name, done=job.state not in UNFINISHED)
    metadata = jobs_pb2.JobMetadata(
        kind=job.kind,
        state=jobs_pb2.JobState.Value(f"JOB_STATE_{job.state.upper()}"),
        finished_shards=job.finished_shards,
        total_shards=job.total_shards,
        attempts=job.attempt,
        last_failure=job.error.message if job.error and job.state != State.CANCELLED else "",
    )
    metadata.create_time.FromDatetime(datetime.fromtimestamp(job.created_at_s, UTC))
    operation.metadata.Pack(metadata)
    if job.state == State.SUCCEEDED:
        operation.response.CopyFrom(job.response)
    elif operation.done:
        operation.error.CopyFrom(job.error)
    return operation


class OperationsService(operations_pb2_grpc.OperationsServicer, jobs_pb2_grpc.JobServiceServicer):
    """Everything but DeleteOperation: a job is its result's lineage, so it is kept."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue

    def add_to(self, server: grpc.aio.Server) -> None:
        """Serve both interfaces."""
        operations_pb2_grpc.add_OperationsServicer_to_server(self, server)
        jobs_pb2_grpc.add_JobServiceServicer_to_server(self, server)

    def GetOperation(self, request: pb.GetOperationRequest, context: Any) -> pb.Operation:
        return to_operation(self._queue.get(request.name))

    def ListOperations(
        self, request: pb.ListOperationsRequest, context: Any
    ) -> pb.ListOperationsResponse:
        if request.filter:
            raise InvalidInputError("operations cannot be filtered", "filter")
        jobs, token = self._queue.page(request)
        operations = list(map(to_operation, jobs))
        for operation in operations:
            if len(operation.response.value) > _LARGEST_LISTED_BYTES:
                operation.response.ClearField("value")
        return pb.ListOperationsResponse(operations=operations, next_page_token=token)

    def CancelOperation(self, request: pb.CancelOperationRequest, context: Any) -> empty_pb2.Empty:
        self._queue.cancel(request.name)
        return empty_pb2.Empty()

    async def WaitOperation(self, request: pb.WaitOperationRequest, context: Any) -> pb.Operation:
        wait_s = (
            request.timeout.ToNanoseconds() / 1e9
            if request.HasField("timeout")
            else _DEFAULT_WAIT_S
        )
        deadline = time.monotonic() + wait_s
        while True:
            job = await asyncio.to_thread(self._queue.get, request.name)
            if job.state not in UNFINISHED or time.monotonic() >= deadline:
                return to_operation(job)
            await asyncio.sleep(_POLL_INTERVAL_S)

    def ResumeJob(self, request: jobs_pb2.ResumeJobRequest, context: Any) -> pb.Operation:
        job = self._queue.get(request.name)
        # Or whoever may run jobs could bring back a promotion that was cancelled.
        caller().require(rules.roles_of_job(job.kind, job.request), f"resuming {job.name}")
        return to_operation(self._queue.resume(request.name))
