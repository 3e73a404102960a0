"""The inference service."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from gridward.client.connection import Connection
from gridward.longterm.stream import Frame
from gridward.longterm.verdicts import Answer, DetectorKind
from gridward.pmu.phasors import Phasors, Terminals
from gridward.shortterm.event import Event, RecoveryAnswer
from gridward.v1 import event_pb2, inference_pb2_grpc, phasors_pb2, verdicts_pb2
from gridward.v1 import inference_pb2 as pb
from gridward.wire.limits import MAX_BATCH_WINDOWS, MAX_MESSAGE_BYTES
from gridward.wire.messages import enum_value, from_message, to_array_message, to_message

Request = TypeVar("Request")


class InferenceClient:
    """Verdicts on PMU measurements. Version 0 is the promoted one."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._stub = inference_pb2_grpc.InferenceServiceStub(connection.channel)

    def assess(
        self, model: str, window: Phasors, *, version: int = 0, detector: DetectorKind | None = None
    ) -> Answer:
        """Assess one window: frames by PMUs."""
        request = pb.AssessRequest(
            model=model,
            version=version,
            detector=enum_value(verdicts_pb2.DetectorKind, detector),
            window=to_message(phasors_pb2.Phasors, window),
        )
        return from_message(Answer, self._connection.call(self._stub.Assess, request))

    def assess_batch(
        self,
        model: str,
        windows: Phasors,
        *,
        version: int = 0,
        detector: DetectorKind | None = None,
    ) -> list[Answer]:
        """Assess windows by frames by PMUs, in as many calls as it takes, with one version."""
        window_bytes = windows[:1].as_complex().nbytes // 2 or 1
        size = max(1, min(MAX_BATCH_WINDOWS, MAX_MESSAGE_BYTES // 2 // window_bytes))
        answers: list[Answer] = []
        for start in range(0, len(windows), size):
            message = to_message(phasors_pb2.Phasors, windows[start : start + size])
            request = pb.BatchAssessRequest(
                model=model,
                version=version,
                detector=enum_value(verdicts_pb2.DetectorKind, detector),
                windows=message,
            )
            response = self._connection.call(self._stub.BatchAssess, request)
            answers += (from_message(Answer, answer) for answer in response.answers)
            version = answers[0].version
        return answers

    def stream(
        self,
        model: str,
        bus_ids: Iterable[int],
        frames: Iterable[Frame],
        *,
        terminals: Terminals | None = None,
        version: int = 0,
        detector: DetectorKind | None = None,
        answer_every_s: float = 0.0,
    ) -> Iterator[Answer]:
        """Send frames as they come, and yield the answers. Currents need `terminals`."""
        branches, buses = terminals or ((), ())
        start = pb.StreamStart(
            model=model,
            version=version,
            bus_ids=bus_ids,
            current_branch_ids=branches,
            current_bus_ids=buses,
            answer_every_s=answer_every_s,
            detector=enum_value(verdicts_pb2.DetectorKind, detector),
        )
        messages = (pb.StreamAssessRequest(frame=to_message(pb.Frame, it)) for it in frames)
        with _forwarding(pb.StreamAssessRequest(start=start), messages) as requests:
            for answer in self._connection.stream(self._stub.StreamAssess(requests)):
                yield from_message(Answer, answer)

    def assess_recovery(
        self,
        model: str,
        event: Event,
        later: Iterable[tuple[float, ArrayLike]] | None = None,
        *,
        version: int = 0,
        deadline_s: float | None = None,
        explain: bool = False,
    ) -> RecoveryAnswer:
        """Will the voltages recover? `later` frames, as (time_s, values), go until it says."""
        request = pb.AssessRecoveryRequest(
            model=model, version=version, deadline_s=deadline_s, explain=explain
        )
        request.event.CopyFrom(to_message(event_pb2.Event, event))
        if later is None:
            answer = self._connection.call(self._stub.AssessRecovery, request)
        else:
            frames = (
                pb.StreamRecoveryRequest(time_s=time_s, values=to_array_message(np.asarray(values)))
                for time_s, values in later
            )
            with _forwarding(pb.StreamRecoveryRequest(start=request), frames) as requests:
                answer = self._connection.call(self._stub.StreamRecovery, requests)
        return from_message(RecoveryAnswer, answer)


@contextmanager
def _forwarding(first: Request, rest: Iterable[Request]) -> Iterator[Iterator[Request]]:
    """A stream's requests. gRPC reads them on its own thread, and would only log their error."""
    errors: list[Exception] = []

    def requests() -> Iterator[Request]:
        yield first
        try:
            yield from rest
        except Exception as error:
            errors.append(error)

    yield requests()
    if errors:
        raise errors[0]
