"""The training service."""

from collections.abc import Iterator, Sequence

from gridward.client.connection import Connection
from gridward.client.jobs import Job, JobsClient
from gridward.longterm.config import TrainingConfig
from gridward.v1 import training_pb2 as pb
from gridward.v1 import training_pb2_grpc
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
        *,
        promote: bool = False,
        request_id: str = "",
    ) -> Job[pb.ModelVersion]:
        """Queue the training of a model's next version."""
        request = pb.TrainModelRequest(
            model=model,
            dataset=dataset,
            overrides=to_message(pb.TrainingConfig, config) if config else None,
            promote=promote,
            request_id=request_id,
        )
        return Job(JobsClient(self._connection), self._call(self._stub.TrainModel, request))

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
