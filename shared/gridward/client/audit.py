"""The audit records, which each service keeps for its own changes."""

import heapq
from collections.abc import Iterator
from typing import Any

from gridward.client.connection import Connection
from gridward.v1 import access_pb2 as pb
from gridward.v1.inference_pb2_grpc import InferenceServiceStub
from gridward.v1.training_pb2_grpc import TrainingServiceStub


class AuditClient:
    """Who has promoted, rolled back and acknowledged."""

    def __init__(self, training: Connection, inference: Connection) -> None:
        self._training, self._inference = training, inference

    def list(self) -> Iterator[pb.AuditRecord]:
        """Of both services, newest first."""
        return heapq.merge(
            _records(self._training, TrainingServiceStub),
            _records(self._inference, InferenceServiceStub),
            key=lambda record: -record.time.ToNanoseconds(),
        )


def _records(connection: Connection, stub: Any) -> Iterator[pb.AuditRecord]:
    method = stub(connection.channel).ListAuditRecords
    for page in connection.pages(method, pb.ListAuditRecordsRequest()):
        yield from page.records
