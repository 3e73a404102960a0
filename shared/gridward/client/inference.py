"""The inference service."""

from collections.abc import Iterable, Iterator

from gridward.client.connection import Connection
from gridward.longterm.assessment import Answer
from gridward.longterm.stream import Frame
from gridward.pmu.phasors import Phasors
from gridward.v1 import inference_pb2 as pb
from gridward.v1 import inference_pb2_grpc
from gridward.wire.limits import MAX_BATCH_WINDOWS, MAX_MESSAGE_BYTES
from gridward.wire.messages import from_message, to_message


class InferenceClient:
    """Verdicts on PMU voltages. Version 0 is the promoted one."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._stub = inference_pb2_grpc.InferenceServiceStub(connection.channel)

    def assess(self, model: str, window: Phasors, *, version: int = 0) -> Answer:
        """Assess one window: frames by PMUs."""
        request = pb.AssessRequest(
            model=model, version=version, window=to_message(pb.Phasors, window)
        )
        return from_message(Answer, self._connection.call(self._stub.Assess, request))

    def assess_batch(self, model: str, windows: Phasors, *, version: int = 0) -> list[Answer]:
        """Assess windows by frames by PMUs, in as many calls as it takes, with one version."""
        window_bytes = 2 * windows.vm_pu[:1].nbytes or 1
        size = max(1, min(MAX_BATCH_WINDOWS, MAX_MESSAGE_BYTES // 2 // window_bytes))
        answers: list[Answer] = []
        for start in range(0, len(windows), size):
            message = to_message(pb.Phasors, windows[start : start + size])
            request = pb.BatchAssessRequest(model=model, version=version, windows=message)
            response = self._connection.call(self._stub.BatchAssess, request)
            answers += (from_message(Answer, answer) for answer in response.answers)
            version = answers[0].version
        return answers

    def stream(
        self, model: str, bus_ids: Iterable[int], frames: Iterable[Frame], *, version: int = 0
    ) -> Iterator[Answer]:
        """Send frames as they come, and yield an answer to each."""
        start = pb.StreamStart(model=model, version=version, bus_ids=bus_ids)
        source_errors: list[Exception] = []

        def requests() -> Iterator[pb.StreamAssessRequest]:
            yield pb.StreamAssessRequest(start=start)
            try:
                for frame in frames:
                    yield pb.StreamAssessRequest(frame=to_message(pb.Frame, frame))
            except Exception as error:  # gRPC reads on its own thread, and would only log it
                source_errors.append(error)

        for answer in self._connection.stream(self._stub.StreamAssess(requests())):
            yield from_message(Answer, answer)
        if source_errors:
            raise source_errors[0]
