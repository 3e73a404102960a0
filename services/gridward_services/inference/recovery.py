"""The short-term verdict: once, or as an event's frames come in."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial

import numpy as np

from gridward.errors import InvalidInputError, TooLargeError
from gridward.pmu.obstacles import Obstacle
from gridward.shortterm.assessment import assess_recovery
from gridward.shortterm.event import Event, RecoveryAnswer, RecoveryAssessment
from gridward.shortterm.model import RecoveryModel
from gridward.v1 import inference_pb2 as pb
from gridward.wire.limits import MAX_MESSAGE_BYTES
from gridward.wire.messages import array_from, event_from, to_message
from gridward_services.inference.served_models import Served, ServedModels

_LONGEST_SILENCE_S = 2.0
_MOST_FRAMES = 2000
_QUICK_VALUES = 100_000


async def answer_once(models: ServedModels, request: pb.AssessRecoveryRequest) -> pb.RecoveryAnswer:
    """AssessRecovery."""
    served = await _served(models, request)
    return _answer(served, await _assess(served, request, event_from(request.event)))


async def answer_stream(
    models: ServedModels, requests: AsyncIterator[pb.StreamRecoveryRequest]
) -> pb.RecoveryAnswer:
    """StreamRecovery. One version sees the whole event."""
    first = await anext(requests, None)
    if not (first and first.HasField("start")):
        raise InvalidInputError("a stream is one start, and then frames", "start")
    start, event = first.start, event_from(first.start.event)
    served = await _served(models, start)
    while True:
        assessment = await _assess(served, start, event)
        if assessment.obstacle is not Obstacle.WAITING:
            return _answer(served, assessment)
        try:
            frame = await asyncio.wait_for(anext(requests), _LONGEST_SILENCE_S)
        except (StopAsyncIteration, TimeoutError):
            stopped = "the frames stopped before the model was sure"
            return _answer(served, replace(assessment, obstacle=Obstacle.STALE, detail=stopped))
        event = _extended(event, frame)


async def _served(models: ServedModels, request: pb.AssessRecoveryRequest) -> Served[RecoveryModel]:
    get = partial(models.get, request.model, request.version, RecoveryModel)
    return (
        get() if models.is_ready(request.model, request.version) else await asyncio.to_thread(get)
    )


async def _assess(
    served: Served[RecoveryModel], request: pb.AssessRecoveryRequest, event: Event
) -> RecoveryAssessment:
    """A plain verdict stays on the event loop, because handing it to a thread takes as long."""
    deadline_s = request.deadline_s if request.HasField("deadline_s") else None
    assess = partial(
        assess_recovery, served.model, event, deadline_s=deadline_s, explain=request.explain
    )
    is_quick = not request.explain and event.after.size < _QUICK_VALUES
    return assess() if is_quick else await asyncio.to_thread(assess)


def _extended(event: Event, frame: pb.StreamRecoveryRequest) -> Event:
    values = array_from(frame.values, "values")
    if frame.HasField("start") or values.shape != event.before.shape:
        raise InvalidInputError("each later message is a frame, with one value a channel", "values")
    if len(event.time_s) >= _MOST_FRAMES or event.after.nbytes > MAX_MESSAGE_BYTES:
        raise TooLargeError(f"an event may have {_MOST_FRAMES:,} frames, and fill one message")
    after = np.vstack([event.after, values])
    return replace(event, time_s=np.append(event.time_s, frame.time_s), after=after)


def _answer(served: Served[RecoveryModel], assessment: RecoveryAssessment) -> pb.RecoveryAnswer:
    return to_message(pb.RecoveryAnswer, RecoveryAnswer(served.name, served.version, assessment))
