"""TrainingService: request, registry or queue, response."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from typing import Any

import grpc
from google.longrunning import operations_pb2

from gridward.errors import InvalidInputError, require_between
from gridward.longterm.comparison import DetectorComparisonSpec
from gridward.longterm.config import DEFAULT_PRESET, TrainingConfig, preset
from gridward.longterm.criteria import MarginCriteria
from gridward.shortterm import config as recovery_config
from gridward.shortterm.comparison import ComparisonSpec
from gridward.shortterm.dataset import FaultDataset
from gridward.shortterm.event import LabelledEvent
from gridward.shortterm.splits import require_both_classes
from gridward.v1 import access_pb2, recovery_training_pb2, simulation_pb2, training_pb2_grpc
from gridward.v1 import training_pb2 as pb
from gridward.v1.recovery_training_pb2 import RecoveryDetails
from gridward.wire.messages import event_from, from_message, to_message
from gridward_services.runtime import operations
from gridward_services.runtime.access import caller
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
        self._simulation, self._artifacts = resources.peers.simulation, resources.artifacts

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
            criteria=to_message(pb.MarginCriteria, from_message(MarginCriteria, request.criteria)),
            dataset=dataset.name,
            dataset_artifact_id=dataset.artifact_id,
            grid=dataset.grid,
        )
        return self._enqueue_version(request, draft)

    def CompareDetectors(
        self, request: pb.CompareDetectorsRequest, context: Any
    ) -> operations_pb2.Operation:
        from_message(DetectorComparisonSpec, request.spec)
        require_between("the number of grids", len(request.grids), 1, 20)
        grids = simulation_pb2.ListGridsResponse(
            grids=map(self._simulation.get_grid, request.grids)
        )
        return operations.to_operation(self._queue.enqueue(request, grids))

    def TrainRecoveryModel(
        self, request: pb.TrainRecoveryModelRequest, context: Any
    ) -> operations_pb2.Operation:
        base = recovery_config.preset(request.preset or recovery_config.DEFAULT_PRESET)
        config = from_message(recovery_config.RecoveryConfig, request.overrides, base)
        dataset = self._trainable(request.dataset)
        draft = pb.ModelVersion(
            model=request.model,
            promoted=request.promote,
            dataset=dataset.name,
            dataset_artifact_id=dataset.artifact_id,
            grid=dataset.grid,
            recovery=RecoveryDetails(
                config=to_message(recovery_training_pb2.RecoveryConfig, config)
            ),
        )
        return self._enqueue_version(request, draft)

    def UpdateRecoveryModel(
        self, request: pb.UpdateRecoveryModelRequest, context: Any
    ) -> operations_pb2.Operation:
        from gridward.shortterm.feedback import as_feedback
        from gridward.shortterm.model import RecoveryModel

        parent = self.GetModelVersion(pb.GetModelVersionRequest(model=request.model), None)
        if not parent.HasField("recovery"):
            raise InvalidInputError(f"'{request.model}' is not a short-term model", "model")
        events = self._events_of(request, parent)
        feedback = as_feedback(self._artifacts.load(RecoveryModel, parent.artifact_id), events)
        draft = pb.ModelVersion(
            model=parent.model,
            dataset=parent.dataset,
            dataset_artifact_id=parent.dataset_artifact_id,
            grid=parent.grid,
            recovery=RecoveryDetails(
                config=parent.recovery.config,
                parent_version=parent.version,
                parent_artifact_id=parent.artifact_id,
                feedback_artifact_id=self._artifacts.save(feedback),
                feedback_events=len(feedback),
            ),
        )
        return self._enqueue_version(request, draft)

    def CompareRecoveryMethods(
        self, request: pb.CompareRecoveryMethodsRequest, context: Any
    ) -> operations_pb2.Operation:
        from_message(ComparisonSpec, request.spec)
        return operations.to_operation(
            self._queue.enqueue(request, self._trainable(request.dataset))
        )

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
            return registry.promote(
                connection, request.model, request.version, caller().name, request.request_id
            )

    def RollbackModel(self, request: pb.RollbackModelRequest, context: Any) -> pb.ModelVersion:
        with self._database.write() as connection:
            return registry.roll_back(connection, request.model, caller().name, request.request_id)

    def ListAuditRecords(
        self, request: access_pb2.ListAuditRecordsRequest, context: Any
    ) -> access_pb2.ListAuditRecordsResponse:
        with self._database.read() as connection:
            return registry.AUDIT.page(connection, request)

    async def WatchPromotions(
        self, request: pb.WatchPromotionsRequest, context: Any
    ) -> AsyncIterator[pb.WatchPromotionsResponse]:
        sent = None
        while True:
            if (promoted := await asyncio.to_thread(self._all_promoted)) != sent:
                yield pb.WatchPromotionsResponse(promoted=promoted)
                sent = promoted
            await asyncio.sleep(_WATCH_INTERVAL_S)

    def _enqueue_version(self, request: Any, draft: pb.ModelVersion) -> operations_pb2.Operation:
        with self._database.read() as connection:
            registry.check_same_study(connection, draft)
        draft.requested_by = caller().name
        return operations.to_operation(self._queue.enqueue(request, draft))

    def _trainable(self, name: str) -> simulation_pb2.FaultDataset:
        dataset = self._simulation.get_fault_dataset(name)
        require_both_classes(dataset.stable_count + dataset.unstable_count, dataset.unstable_count)
        return dataset

    def _events_of(
        self, request: pb.UpdateRecoveryModelRequest, parent: pb.ModelVersion
    ) -> list[LabelledEvent]:
        if not all(it.HasField("unstable") for it in request.events):
            raise InvalidInputError("every event needs its label, unstable", "events")
        events = [LabelledEvent(event_from(it.event), it.unstable) for it in request.events]
        if not request.dataset:
            return events
        described = self._simulation.get_fault_dataset(request.dataset)
        if described.grid != parent.grid or described.name == parent.dataset:
            raise InvalidInputError(f"the events must be new ones, on {parent.grid}", "dataset")
        return events + self._artifacts.load(FaultDataset, described.artifact_id).events.each()

    def _all_promoted(self) -> list[pb.ModelVersion]:
        with self._database.read() as connection:
            return registry.all_promoted(connection)
