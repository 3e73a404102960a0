"""The training service."""

from collections.abc import Iterator, Sequence

from gridward.client.connection import Connection
from gridward.client.jobs import Job, JobsClient
from gridward.longterm.comparison import DetectorComparisonSpec
from gridward.longterm.config import TrainingConfig
from gridward.longterm.criteria import MarginCriteria
from gridward.shortterm.comparison import ComparisonSpec
from gridward.shortterm.config import RecoveryConfig
from gridward.shortterm.event import LabelledEvent
from gridward.v1 import event_pb2, recovery_training_pb2, training_pb2_grpc
from gridward.v1 import training_pb2 as pb
from gridward.wire.messages import to_message


class TrainingClient:
    """Training, and the model registry."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._call = connection, connection.call
        self._stub = training_pb2_grpc.TrainingServiceStub(connection.channel)

    def train(
        self,
        model: str,
        dataset: str,
        config: TrainingConfig | None = None,
        criteria: MarginCriteria | None = None,
        *,
        promote: bool = False,
        request_id: str = "",
    ) -> Job[pb.ModelVersion]:
        """Queue the training of a model's next version."""
        request = pb.TrainModelRequest(
            model=model,
            dataset=dataset,
            overrides=to_message(pb.TrainingConfig, config) if config else None,
            criteria=to_message(pb.MarginCriteria, criteria) if criteria else None,
            promote=promote,
            request_id=request_id,
        )
        return Job(JobsClient(self._connection), self._call(self._stub.TrainModel, request))

    def compare_detectors(
        self,
        grids: Sequence[str],
        spec: DetectorComparisonSpec | None = None,
        *,
        request_id: str = "",
    ) -> Job[pb.DetectorTable]:
        """Queue a comparison of long-term detectors."""
        message = to_message(pb.DetectorComparisonSpec, spec or DetectorComparisonSpec())
        request = pb.CompareDetectorsRequest(grids=grids, spec=message, request_id=request_id)
        return Job(JobsClient(self._connection), self._call(self._stub.CompareDetectors, request))

    def train_recovery(
        self,
        model: str,
        dataset: str,
        config: RecoveryConfig | None = None,
        *,
        promote: bool = False,
        request_id: str = "",
    ) -> Job[pb.ModelVersion]:
        """Queue the training of a short-term model's next version."""
        request = pb.TrainRecoveryModelRequest(
            model=model,
            dataset=dataset,
            overrides=to_message(recovery_training_pb2.RecoveryConfig, config or RecoveryConfig()),
            promote=promote,
            request_id=request_id,
        )
        return Job(JobsClient(self._connection), self._call(self._stub.TrainRecoveryModel, request))

    def update_recovery(
        self,
        model: str,
        events: Sequence[LabelledEvent] = (),
        *,
        dataset: str = "",
        request_id: str = "",
    ) -> Job[pb.ModelVersion]:
        """Queue a retraining with more events. It is promoted only if it is no worse."""
        messages = [to_message(event_pb2.LabelledEvent, it) for it in events]
        request = pb.UpdateRecoveryModelRequest(
            model=model, events=messages, dataset=dataset, request_id=request_id
        )
        return Job(
            JobsClient(self._connection), self._call(self._stub.UpdateRecoveryModel, request)
        )

    def compare_recovery_methods(
        self, dataset: str, spec: ComparisonSpec | None = None, *, request_id: str = ""
    ) -> Job[recovery_training_pb2.ComparisonTable]:
        """Queue a comparison of short-term methods."""
        message = to_message(recovery_training_pb2.ComparisonSpec, spec or ComparisonSpec())
        request = pb.CompareRecoveryMethodsRequest(
            dataset=dataset, spec=message, request_id=request_id
        )
        return Job(
            JobsClient(self._connection), self._call(self._stub.CompareRecoveryMethods, request)
        )

    def get_version(self, model: str, version: int = 0) -> pb.ModelVersion:
        """Describe a version; by default, the promoted one."""
        request = pb.GetModelVersionRequest(model=model, version=version)
        return self._call(self._stub.GetModelVersion, request)

    def list_versions(self, model: str = "") -> Iterator[pb.ModelVersion]:
        """The versions of one model or of all, newest first."""
        request = pb.ListModelVersionsRequest(model=model)
        for page in self._connection.pages(self._stub.ListModelVersions, request):
            yield from page.model_versions

    def promote(self, model: str, version: int, *, request_id: str = "") -> pb.ModelVersion:
        """Make a version the one that answers for its model."""
        request = pb.PromoteModelRequest(model=model, version=version, request_id=request_id)
        return self._call(self._stub.PromoteModel, request)

    def rollback(self, model: str, *, request_id: str = "") -> pb.ModelVersion:
        """Undo a model's latest promotion."""
        request = pb.RollbackModelRequest(model=model, request_id=request_id)
        return self._call(self._stub.RollbackModel, request)

    def watch_promotions(self) -> Iterator[Sequence[pb.ModelVersion]]:
        """Every promoted version, at once and again whenever one changes."""
        call = self._stub.WatchPromotions(pb.WatchPromotionsRequest())
        for response in self._connection.stream(call):
            yield response.promoted
