"""Verdicts on events whose frames are in order. Data that cannot be trusted never reads stable."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gridward.arrays import Bools, Floats, Ints, Singles
from gridward.pmu.obstacles import Obstacle
from gridward.pmu.phasors import DEAD_BELOW_PU, IMPLAUSIBLE_ABOVE_PU
from gridward.shortterm.familiar import Familiar, is_still
from gridward.shortterm.model import RecoveryModel

_BEYOND = "beyond any in training"


class Hindrance(NamedTuple):
    """Why an event has no verdict, and the channels at fault."""

    obstacle: Obstacle
    problem: str
    channels: Ints


class Decisions(NamedTuple):
    """For each event."""

    unstable: Bools
    probability: Floats
    checkpoint: Ints
    """The last that was consulted."""
    hindrances: dict[int, Hindrance]

    @property
    def abstained(self) -> Bools:
        """Whether it has a hindrance."""
        return np.isin(np.arange(len(self.unstable)), list(self.hindrances))


def decide(model: RecoveryModel, values: Singles, deadline: int) -> Decisions:
    """Consult each checkpoint in turn until one is sure, or is number `deadline`.

    `values` are events by frames by the model's channels. An event that needs more frames waits.
    """
    count = len(values)
    found = Decisions(np.zeros(count, bool), np.full(count, np.nan), np.zeros(count, np.int64), {})
    rows = np.arange(count)
    for number, checkpoint in enumerate(model.checkpoints[: deadline + 1]):
        if rows.size and values.shape[1] > checkpoint.frames:
            seen = values[rows, : checkpoint.frames + 1]
            if faults := _hindrances(rows, _faults(model.familiar, seen)):
                found.hindrances.update(faults)
                sound = ~np.isin(rows, list(faults))
                rows, seen = rows[sound], seen[sound]
            if rows.size:
                rows = _consult(model, number, number == deadline, found, rows, seen)
    waiting = Hindrance(Obstacle.WAITING, "later frames are needed", np.empty(0, np.int64))
    found.hindrances.update(dict.fromkeys(rows.tolist(), waiting))
    return found


def first_fault(familiar: Familiar, values: Singles) -> Hindrance | None:
    """In one event's frames."""
    return _hindrances(np.zeros(1, np.int64), _faults(familiar, values[None])).get(0)


def _consult(
    model: RecoveryModel, number: int, is_last: bool, found: Decisions, rows: Ints, seen: Singles
) -> Ints:
    """Fill in one checkpoint's opinion on some events. Returns those that it leaves open."""
    checkpoint, limits = model.checkpoints[number], model.thresholds[number]
    probability = checkpoint.calibrated(checkpoint.cascade.score(checkpoint.features(seen)))
    alarm = probability >= (limits.unstable_from if is_last else limits.sure_from)
    found.unstable[rows], found.probability[rows], found.checkpoint[rows] = (
        alarm,
        probability,
        number,
    )
    outside = model.familiar.is_outside(seen) & ~alarm[:, None]
    if is_last:
        found.hindrances.update(_hindrances(rows, [(Obstacle.OUT_OF_RANGE, _BEYOND, outside)]))
        return rows[:0]
    return np.asarray(rows[~alarm & ((probability >= limits.sure_below) | outside.any(axis=1))])


def _faults(familiar: Familiar, values: Singles) -> Iterator[tuple[Obstacle, str, Bools]]:
    is_voltage, highest, before = familiar.is_voltage, values.max(axis=1), values[:, 0]
    yield (
        Obstacle.MISSING_VALUE,
        "not a finite number",
        np.asarray(~np.isfinite(values).all(axis=1)),
    )
    is_dead = np.minimum(before, values[:, -3:].max(axis=1)) < DEAD_BELOW_PU
    yield Obstacle.DEAD_PMU, f"under {DEAD_BELOW_PU} pu", is_voltage & is_dead
    too_high = is_voltage & (highest > IMPLAUSIBLE_ABOVE_PU)
    yield (
        Obstacle.IMPLAUSIBLE_VALUE,
        f"over {IMPLAUSIBLE_ABOVE_PU} pu; is it in per unit?",
        too_high,
    )
    yield Obstacle.STALE, "frozen", familiar.always_moves & is_still(values)


def _hindrances(rows: Ints, faults: Iterable[tuple[Obstacle, str, Bools]]) -> dict[int, Hindrance]:
    """The first fault of each event that has one."""
    found: dict[int, Hindrance] = {}
    for obstacle, problem, faulty in faults:
        for index in np.flatnonzero(faulty.any(axis=1)) if faulty.any() else ():
            hindrance = Hindrance(obstacle, problem, np.flatnonzero(faulty[index]))
            found.setdefault(int(rows[index]), hindrance)
    return found
