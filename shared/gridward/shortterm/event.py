"""One fault as PMUs saw it, and the verdict on it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np

from gridward.arrays import Floats, Singles
from gridward.errors import InvalidInputError
from gridward.pmu.obstacles import Obstacle
from gridward.shortterm.config import FRAME_RATE_HZ


@dataclass(frozen=True, eq=False)
class Event:
    """`shortterm/channels.py` names the channels. Send NaN for a missing value."""

    channels: tuple[str, ...]
    before: Singles
    """One value for each channel, from just before the fault."""
    time_s: Floats
    """Of each later frame, from the clearing of the fault. The rate is 25 a second or more."""
    after: Singles
    """Frames by channels."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "channels", tuple(self.channels))
        object.__setattr__(self, "time_s", np.asarray(self.time_s, float))
        with np.errstate(over="ignore"):
            for name in ("before", "after"):
                object.__setattr__(self, name, np.asarray(getattr(self, name), np.float32))
        width, time_s = len(self.channels), self.time_s
        if (self.before.shape, self.after.shape, time_s.ndim) != (
            (width,),
            (time_s.size, width),
            1,
        ):
            raise InvalidInputError(
                f"{width} channels and {time_s.size} times do not fit before, with the shape "
                f"{self.before.shape}, and after, with the shape {self.after.shape}",
                "event",
            )
        if time_s.size and not (
            0 < time_s[0] <= time_s[-1] < np.inf and (time_s[1:] > time_s[:-1]).all()
        ):
            raise InvalidInputError(
                "time_s counts from clearing, so it is above 0 and rises", "time_s"
            )

    @classmethod
    def of_frames(cls, channels: tuple[str, ...], values: Singles) -> Self:
        """From one event of a `LabelledEvents`."""
        return cls(channels, values[0], np.arange(1, len(values)) / FRAME_RATE_HZ, values[1:])


@dataclass(frozen=True)
class LabelledEvent:
    """An event whose outcome is now known."""

    event: Event
    unstable: bool


class RecoveryVerdict(StrEnum):
    """Whether the voltages will recover."""

    STABLE = "stable"
    UNSTABLE = "unstable"
    CANNOT_ASSESS = "cannot_assess"


@dataclass(frozen=True, kw_only=True)
class Driver:
    """A feature that moved the verdict."""

    feature: str
    value: float
    contribution: float
    """Its Shapley value in the first layer's score. Positive is towards unstable."""
    channels: tuple[str, ...] = ()
    """The measurements behind it, if it describes one bus. They may be estimated."""


@dataclass(frozen=True)
class RecoveryAssessment:
    """A verdict with its probability, or else its obstacle."""

    verdict: RecoveryVerdict
    probability_unstable: float | None = None
    at_s: float | None = None
    """The checkpoint that gave the probability."""
    obstacle: Obstacle | None = None
    detail: str = ""
    drivers: tuple[Driver, ...] = ()
    dynamics_assumed: bool = False
    """Whether the model learnt from dynamics that are not all the grid's own."""


@dataclass(frozen=True)
class RecoveryAnswer:
    """An assessment from the inference service, and the model version that gave it."""

    model: str
    version: int
    assessment: RecoveryAssessment
