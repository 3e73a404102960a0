"""TrainingService: request, registry or queue, response."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from typing import Any

import grpc
from google.longrunning import operations_pb2

from gridward.longterm.config import DEFAULT_PRESET, TrainingConfig, preset
from gridward.v1 import training_pb2 as pb
from gridward.v1 import training_pb2_grpc
from gridward.wire.messages import from_message, to_message
from gridward_services.runtime import operations
from gridward_services.runtime.resources import Resources
from gridward_services.training import registry

# The registry is polled, so that a watcher also sees what workers and other replicas promote.
_WATCH_INTERVAL_S = 0.1


def mount(server: grpc.aio.Server, resources: Resources) -> Sequence[str]:
    """Add this service, and the operations that go with it, to a server."""
    training_pb2_grpc.add_TrainingServiceServicer_to_server(TrainingService(resources), server)
    operations.OperationsService(resources.queue).add_to(server)
    return ("gridward.v1.TrainingService", *operations.SERVICE_NAMES)


class TrainingService(training_pb2_grpc.TrainingServiceServicer):
    """protos/gridward/v1/training.proto describes each method."""

    def __init__(self, resources: Resources) -> None:
        self._database, self._queue = resources.database, resources.queue
        self._simulation = resources.peers.simulation

    def TrainModel(self, request: pb.TrainModelRequest, context: Any) -> operations_pb2.Operation:
        model = registry.checked_model_name(request.model)
        config = from_message(
            TrainingConfig, request.overrides, preset(request.preset or DEFAULT_PRESET)
        )
        dataset = self._simulation.get_dataset(request.dataset)
        draft = pb.ModelVersion(
            model=model,
            promoted=request.promote,
            config=to_message(pb.TrainingConfig, config),
            dataset=dataset.name,
            dataset_artifact_id=dataset.artifact_id,
            grid=dataset.grid,
        )
        return operations.to_operation(self._queue.enqueue(request, draft))

    def GetModelVersion(self, request: pb.GetModelVersionRequest, context: Any) -> pb.ModelVersion:
        with self._database.read() as connection:
            return registry.get(connection, request.model, request.version)

    def ListModelVersions(
        self, request: pb.ListModelVersionsRequest, context: Any
    ) -> pb.ListModelVersionsResponse:
        with self._database.read() as connection:
            versions, token = registry.page(connection, request)
        return pb.ListModelVersionsResponse(model_versions=versions, next_page_token=token)

    def PromoteModel(self, request: pb.PromoteModelRequest, context: Any) -> pb.ModelVersion:
        with self._database.write() as connection:
            return registry.promote(connection, request.model, request.version, request.request_id)

    def RollbackModel(self, request: pb.RollbackModelRequest, context: Any) -> pb.ModelVersion:
        with self._database.write() as connection:
            return registry.roll_back(connection, request.model, request.request_id)

    async def WatchPromotions(
        self, request: pb.WatchPromotionsRequest, context: Any
    ) -> AsyncIterator[pb.WatchPromotionsResponse]:
        sent = None
        while True:
            if (promoted := await asyncio.to_thread(self._all_promoted)) != sent:
                yield pb.WatchPromotionsResponse(promoted=promoted)
                sent = promoted
            await asyncio.sleep(_WATCH_INTERVAL_S)

    def _all_promoted(self) -> list[pb.ModelVersion]:
        with self._database.read() as connection:
            return registry.all_promoted(connection)
