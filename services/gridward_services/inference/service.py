"""InferenceService: request, library, response."""

import asyncio
import threading
from collections.abc import AsyncIterator, Sequence
from typing import Any

import grpc
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from gridward.errors import InvalidInputError, TooLargeError
from gridward.longterm.assessment import Answer, Assessment, assess, assess_batch
from gridward.longterm.model import Model
from gridward.longterm.stream import Feed, Frame
from gridward.v1 import inference_pb2 as pb
from gridward.v1 import inference_pb2_grpc
from gridward.wire.limits import MAX_BATCH_WINDOWS, MAX_STREAM_PMUS
from gridward.wire.messages import array_from, phasors_from, to_message
from gridward_services.inference import recovery
from gridward_services.inference.served_models import Served, ServedModels
from gridward_services.runtime.resources import Resources


def mount(server: grpc.aio.Server, resources: Resources) -> Sequence[str]:
    """Add this service to a server, and start following promotions."""
    torch.set_num_threads(1)  # more make one small prediction far slower under load
    threadpool_limits(1)
    models = ServedModels(resources.peers.training, resources.artifacts)
    threading.Thread(target=models.follow_promotions, name="promotions", daemon=True).start()
    resources.before_shutdown.append(models.stop)
    inference_pb2_grpc.add_InferenceServiceServicer_to_server(InferenceService(models), server)
    return ("gridward.v1.InferenceService",)


class InferenceService(inference_pb2_grpc.InferenceServiceServicer):
    """protos/gridward/v1/inference.proto describes each method."""

    def __init__(self, models: ServedModels) -> None:
        self._models = models

    def Assess(self, request: pb.AssessRequest, context: Any) -> pb.Answer:
        served = self._models.get(request.model, request.version, Model)
        return _answer(served, assess(served.model, phasors_from(request.window)))

    def BatchAssess(self, request: pb.BatchAssessRequest, context: Any) -> pb.BatchAssessResponse:
        served, windows = (
            self._models.get(request.model, request.version, Model),
            phasors_from(request.windows),
        )
        if len(windows) > MAX_BATCH_WINDOWS:
            raise TooLargeError(
                f"a batch may have at most {MAX_BATCH_WINDOWS:,} windows", "windows"
            )
        assessments = assess_batch(served.model, windows)
        return pb.BatchAssessResponse(answers=[_answer(served, each) for each in assessments])

    async def StreamAssess(
        self, request_iterator: AsyncIterator[pb.StreamAssessRequest], context: Any
    ) -> AsyncIterator[pb.Answer]:
        start = feed = None
        async for request in request_iterator:
            if request.WhichOneof("content") != ("frame" if start else "start"):
                raise InvalidInputError("a stream is one start, and then frames", "content")
            if start and feed:
                yield await asyncio.to_thread(self._answer_frame, start, feed, request.frame)
            else:
                start, feed = request.start, await asyncio.to_thread(self._open_feed, request.start)

    def AssessRecovery(self, request: pb.AssessRecoveryRequest, context: Any) -> pb.RecoveryAnswer:
        return recovery.answer_once(self._models, request)

    async def StreamRecovery(
        self, request_iterator: AsyncIterator[pb.StreamRecoveryRequest], context: Any
    ) -> pb.RecoveryAnswer:
        return await recovery.answer_stream(self._models, aiter(request_iterator))

    def _open_feed(self, start: pb.StreamStart) -> Feed:
        if len(start.bus_ids) > MAX_STREAM_PMUS:
            raise TooLargeError(f"a stream may carry at most {MAX_STREAM_PMUS:,} PMUs", "bus_ids")
        self._models.get(start.model, start.version, Model)
        return Feed(np.array(start.bus_ids))

    def _answer_frame(self, start: pb.StreamStart, feed: Feed, message: pb.Frame) -> pb.Answer:
        served = self._models.get(start.model, start.version, Model)
        vm_pu, va_deg = array_from(message.vm_pu, "vm_pu"), array_from(message.va_deg, "va_deg")
        assessment = feed.push(served.model, Frame(message.time_s, vm_pu, va_deg))
        return _answer(served, assessment, message.time_s)


def _answer(
    served: Served[Model], assessment: Assessment, time_s: float | None = None
) -> pb.Answer:
    return to_message(pb.Answer, Answer(served.name, served.version, assessment, time_s))
