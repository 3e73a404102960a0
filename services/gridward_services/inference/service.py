"""InferenceService: request, library, response."""

import asyncio
import threading
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

import grpc
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from gridward.errors import InvalidInputError, TooLargeError, require_between
from gridward.longterm.assessment import Assessor, assessor_for
from gridward.longterm.dataset import MAX_WINDOW_FRAMES
from gridward.longterm.model import Model
from gridward.longterm.stream import Feed, Frame
from gridward.longterm.verdicts import Answer, Assessment, DetectorKind
from gridward.v1 import inference_pb2 as pb
from gridward.v1 import inference_pb2_grpc
from gridward.wire.limits import CHUNK_BYTES, MAX_BATCH_WINDOWS, MAX_STREAM_PMUS
from gridward.wire.messages import array_from, enum_member, phasors_from, to_message
from gridward_services.inference import recovery
from gridward_services.inference.monitoring import MonitoringMethods, start_monitors
from gridward_services.inference.served_models import Served, ServedModels
from gridward_services.inference.snapshots import Snapshots
from gridward_services.runtime.resources import Resources


def mount(server: grpc.aio.Server, resources: Resources) -> Sequence[str]:
    """Add this service to a server, with its monitors, and follow promotions and snapshots."""
    torch.set_num_threads(1)  # more make one small prediction far slower under load
    threadpool_limits(1)
    models = ServedModels(resources.peers.training, resources.artifacts)
    snapshots = Snapshots(resources.peers.simulation, resources.artifacts)
    threading.Thread(target=models.follow_promotions, name="promotions", daemon=True).start()
    threading.Thread(target=snapshots.follow, name="snapshots", daemon=True).start()
    resources.before_shutdown += [models.stop, snapshots.stop]
    inference_pb2_grpc.add_InferenceServiceServicer_to_server(
        InferenceService(resources, models, snapshots), server
    )
    return ("gridward.v1.InferenceService",)


class _Ready(NamedTuple):
    """A long-term model on its grid's latest snapshot, and the detector that was asked for."""

    served: Served[Model]
    assessor: Assessor
    detector: DetectorKind | None
    revision: int

    def answer(self, assessment: Assessment, time_s: float | None = None) -> pb.Answer:
        answer = Answer(self.served.name, self.served.version, assessment, time_s, self.revision)
        return to_message(pb.Answer, answer)


class InferenceService(MonitoringMethods, inference_pb2_grpc.InferenceServiceServicer):
    """protos/gridward/v1/inference.proto describes each method."""

    def __init__(self, resources: Resources, models: ServedModels, snapshots: Snapshots) -> None:
        super().__init__(resources, start_monitors(resources, models, snapshots))
        self._models, self._snapshots = models, snapshots

    def Assess(self, request: pb.AssessRequest, context: Any) -> pb.Answer:
        ready = self._ready(request)
        return ready.answer(ready.assessor.assess(phasors_from(request.window), ready.detector))

    def BatchAssess(self, request: pb.BatchAssessRequest, context: Any) -> pb.BatchAssessResponse:
        ready, windows = self._ready(request), phasors_from(request.windows)
        if len(windows) > MAX_BATCH_WINDOWS:
            raise TooLargeError(
                f"a batch may have at most {MAX_BATCH_WINDOWS:,} windows", "windows"
            )
        assessments = ready.assessor.assess_batch(windows, ready.detector)
        return pb.BatchAssessResponse(answers=map(ready.answer, assessments))

    async def StreamAssess(
        self, request_iterator: AsyncIterator[pb.StreamAssessRequest], context: Any
    ) -> AsyncIterator[pb.Answer]:
        start = feed = None
        frames: list[pb.Frame] = []
        answered, held_bytes = None, 0
        async for request in request_iterator:
            if request.WhichOneof("content") != ("frame" if start else "start"):
                raise InvalidInputError("a stream is one start, and then frames", "content")
            if not (start and feed):
                start, feed = request.start, await asyncio.to_thread(self._open_feed, request.start)
                continue
            frames.append(request.frame)
            held_bytes += request.ByteSize()
            interval = start.answer_every_s and request.frame.time_s // start.answer_every_s
            is_full = len(frames) >= MAX_WINDOW_FRAMES or held_bytes > CHUNK_BYTES
            if not start.answer_every_s or interval != answered or is_full:
                yield await asyncio.to_thread(self._answer_frames, start, feed, frames)
                frames, answered, held_bytes = [], interval, 0

    async def AssessRecovery(
        self, request: pb.AssessRecoveryRequest, context: Any
    ) -> pb.RecoveryAnswer:
        return await recovery.answer_once(self._models, request)

    async def StreamRecovery(
        self, request_iterator: AsyncIterator[pb.StreamRecoveryRequest], context: Any
    ) -> pb.RecoveryAnswer:
        return await recovery.answer_stream(self._models, aiter(request_iterator))

    def _ready(self, request: pb.AssessRequest | pb.BatchAssessRequest | pb.StreamStart) -> _Ready:
        served = self._models.get(request.model, request.version, Model)
        present, chosen = (
            self._snapshots.get(served.grid),
            enum_member(request, "detector", DetectorKind),
        )
        return _Ready(served, assessor_for(served.model, present.grid), chosen, present.revision)

    def _open_feed(self, start: pb.StreamStart) -> Feed:
        if len(start.bus_ids) + len(start.current_bus_ids) > MAX_STREAM_PMUS:
            raise TooLargeError(
                f"a stream may carry at most {MAX_STREAM_PMUS:,} phasors", "bus_ids"
            )
        require_between("answer_every_s", start.answer_every_s, 0, 3600)
        self._ready(start)
        branches, buses = (
            np.array(start.current_branch_ids, np.int64),
            np.array(start.current_bus_ids, np.int64),
        )
        return Feed(
            np.array(start.bus_ids), (branches, buses) if branches.size or buses.size else None
        )

    def _answer_frames(
        self, start: pb.StreamStart, feed: Feed, messages: list[pb.Frame]
    ) -> pb.Answer:
        ready, (*earlier, last) = self._ready(start), map(_frame_from, messages)
        for frame in earlier:
            feed.take(ready.assessor, frame)
        return ready.answer(feed.push(ready.assessor, last, ready.detector), last.time_s)


def _frame_from(message: pb.Frame) -> Frame:
    names = ["vm_pu", "va_deg", *(["im_pu", "ia_deg"] if message.HasField("im_pu") else [])]
    return Frame(message.time_s, *(array_from(getattr(message, it), it) for it in names))
