"""Events that come back with their outcomes, checked and laid out as their model reads them."""

from collections.abc import Sequence

import numpy as np

from gridward.arrays import Singles
from gridward.errors import InvalidInputError, TooLargeError, require_between, some_of
from gridward.shortterm.assessment import as_frames
from gridward.shortterm.config import FRAME_RATE_HZ
from gridward.shortterm.dataset import LabelledEvents
from gridward.shortterm.decision import first_fault
from gridward.shortterm.event import Event, LabelledEvent
from gridward.shortterm.model import RecoveryModel

MAX_FEEDBACK_BYTES = 2**30


def as_feedback(model: RecoveryModel, events: Sequence[LabelledEvent]) -> LabelledEvents:
    """With those that the model already holds. An event that comes again takes its new label."""
    require_between("the number of events", len(events), 1)
    values = np.array([_checked(model, it.event, number) for number, it in enumerate(events, 1)])
    feedback = LabelledEvents(
        model.channels, values, np.array([it.unstable for it in events], bool)
    )
    if model.feedback:
        feedback = joined(model.feedback, feedback)
    if feedback.values.nbytes > MAX_FEEDBACK_BYTES:
        raise TooLargeError(
            f"a model holds at most {MAX_FEEDBACK_BYTES // 2**30} GiB of events", "events"
        )
    latest = {event.tobytes(): row for row, event in enumerate(feedback.values)}
    return feedback.take(np.array(list(latest.values())))


def joined(first: LabelledEvents, second: LabelledEvents) -> LabelledEvents:
    """Events with the same channels and frames."""
    values = np.concatenate([first.values, second.values])
    return LabelledEvents(first.channels, values, np.concatenate([first.unstable, second.unstable]))


def _checked(model: RecoveryModel, event: Event, number: int) -> Singles:
    needed = model.checkpoints[-1].frames
    try:
        values, problem = as_frames(model, event)
    except InvalidInputError as error:
        raise InvalidInputError(f"event {number}: {error}", "events") from None
    if len(values) <= needed:
        problem = problem or f"it ends before {needed / FRAME_RATE_HZ:g} s"
    elif fault := first_fault(model.familiar, values):
        problem = f"{some_of(model.channels[it] for it in fault.channels)}: {fault.problem}"
    else:
        return values
    raise InvalidInputError(f"event {number}: {problem}", "events")
