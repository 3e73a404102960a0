"""The verdict on one event, at any frame rate and with its channels in any order."""

import functools
from dataclasses import replace

import numpy as np

from gridward.arrays import Ints, Singles
from gridward.errors import InvalidInputError, require_between, some_of
from gridward.pmu.obstacles import Obstacle, ObstructedError
from gridward.shortterm import channels, summaries
from gridward.shortterm.config import FRAME_RATE_HZ
from gridward.shortterm.decision import decide
from gridward.shortterm.event import Driver, Event, RecoveryAssessment, RecoveryVerdict
from gridward.shortterm.model import Checkpoint, RecoveryModel

_LONGEST_INTERVAL_S = 2.5 / FRAME_RATE_HZ  # so that an event survives one lost frame
_TIME_SLACK_S = 0.002
_DRIVERS = 8


def assess_recovery(
    model: RecoveryModel, event: Event, *, deadline_s: float | None = None, explain: bool = False
) -> RecoveryAssessment:
    """The first checkpoint that is sure answers, or else the last one within the deadline.

    With too few frames for that, the obstacle is `waiting`: ask again with more.
    """
    deadline = deadline_checkpoint(model, deadline_s)
    unknown = RecoveryAssessment(
        RecoveryVerdict.CANNOT_ASSESS, dynamics_assumed=model.dynamics_assumed
    )
    try:
        values, gap = as_frames(model, event)
    except ObstructedError as error:
        return replace(unknown, obstacle=error.obstacle, detail=str(error))
    found = decide(model, values[None], deadline)
    checkpoint, probability = model.checkpoints[found.checkpoint[0]], float(found.probability[0])
    at_s = checkpoint.frames / FRAME_RATE_HZ
    if hindrance := found.hindrances.get(0):
        obstacle, problem, at_fault = hindrance
        if obstacle is not Obstacle.WAITING:
            named = some_of(model.channels[it] for it in at_fault)
            return replace(unknown, obstacle=obstacle, detail=f"{named}: {problem}")
        if probability >= 0:
            unknown = replace(unknown, probability_unstable=probability, at_s=at_s)
        return replace(unknown, obstacle=Obstacle.GAP if gap else obstacle, detail=gap or problem)
    return RecoveryAssessment(
        RecoveryVerdict.UNSTABLE if found.unstable[0] else RecoveryVerdict.STABLE,
        probability,
        at_s,
        drivers=_drivers(model, checkpoint, values) if explain else (),
        dynamics_assumed=model.dynamics_assumed,
    )


def deadline_checkpoint(model: RecoveryModel, deadline_s: float | None) -> int:
    """The number of the last checkpoint within a deadline; by default, of the last of all."""
    if deadline_s is None:
        return len(model.checkpoints) - 1
    times_s = [it.frames / FRAME_RATE_HZ - _TIME_SLACK_S for it in model.checkpoints]
    require_between("deadline_s", deadline_s, round(times_s[0], 3))
    return max(sum(it <= deadline_s for it in times_s) - 1, 0)


def as_frames(model: RecoveryModel, event: Event) -> tuple[Singles, str]:
    """The frames that the model reads, up to the event's end or its first gap; and that gap."""
    in_order = event.channels == model.channels  # far quicker than hashing them for `_columns`
    columns = (
        np.arange(len(model.channels)) if in_order else _columns(model.channels, event.channels)
    )
    time_s, gap = event.time_s, ""
    intervals_s = time_s - np.concatenate([[0.0], time_s[:-1]])
    if (long := intervals_s > _LONGEST_INTERVAL_S).any():
        first = long.argmax()
        gap, time_s = (
            f"no frame for {intervals_s[first]:.3g} s up to {time_s[first]:.3g} s",
            time_s[:first],
        )
    reached = int((time_s[-1] + _TIME_SLACK_S) * FRAME_RATE_HZ) if time_s.size else 0
    wanted_s = np.arange(1, min(reached, model.checkpoints[-1].frames) + 1) / FRAME_RATE_HZ
    if not wanted_s.size:
        return event.before[None, columns], gap
    place = np.interp(wanted_s, time_s, np.arange(len(time_s))).round(3)
    earlier, later = (event.after[it(place).astype(int)] for it in (np.floor, np.ceil))
    with np.errstate(invalid="ignore", over="ignore"):
        frames = earlier + (place % 1).astype(np.float32)[:, None] * (later - earlier)
    return np.concatenate([event.before[None], frames]).take(columns, axis=1), gap


@functools.lru_cache(32)
def _columns(wanted: tuple[str, ...], given: tuple[str, ...]) -> Ints:
    column = {name: index for index, name in enumerate(given)}
    if len(column) < len(given):
        raise InvalidInputError("the event names a channel twice", "channels")
    if missing := [name for name in wanted if name not in column]:
        raise ObstructedError(Obstacle.MISSING_PMU, f"the event lacks {some_of(missing)}")
    return np.array([column[name] for name in wanted])


def _drivers(model: RecoveryModel, checkpoint: Checkpoint, values: Singles) -> tuple[Driver, ...]:
    [features] = checkpoint.features(values[None])
    contributions, summariser = checkpoint.cascade.contributions(features), checkpoint.summariser

    def describe(column: int) -> tuple[str, tuple[str, ...]]:
        if not summariser:
            return model.channels[column], (model.channels[column],)
        name, place = summaries.NAMES[column], places[0, column]
        if place < 0:
            return name, ()
        bus = int(summariser.buses[place])
        powers = channels.powers("bus", [bus], "load") if "load" in name else []
        return name, (channels.voltage(bus), *powers)

    places = summariser(values[None, : checkpoint.frames + 1]).bus if summariser else np.empty(0)
    drivers = []
    for index in np.argsort(-abs(contributions), kind="stable")[:_DRIVERS]:
        name, behind = describe(checkpoint.columns[index])
        value, contribution = float(features[index]), float(contributions[index])
        drivers.append(
            Driver(feature=name, value=value, contribution=contribution, channels=behind)
        )
    return tuple(drivers)
