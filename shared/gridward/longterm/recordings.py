"""A user's own recordings of secure operation, for a grid with no model."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gridward.errors import InvalidInputError, require_between
from gridward.longterm.dataset import MAX_WINDOW_FRAMES
from gridward.pmu.phasors import DEAD_BELOW_PU, IMPLAUSIBLE_ABOVE_PU, Phasors, is_frozen

LEAST_WINDOWS = 100
MAX_RECORDING_BYTES = 2**30
_MOST_WINDOWS = 20_000
_TRAINING_SHARE = 0.75


@dataclass(frozen=True, eq=False)
class Recordings:
    """Each is frames by PMUs, unbroken and at the rate that the model will be fed. Oldest first."""

    FORMAT: ClassVar[str] = "recordings"
    FORMAT_VERSION: ClassVar[int] = 1

    parts: tuple[Phasors, ...]
    window_frames: int = 25
    rate_hz: float | None = None

    def __post_init__(self) -> None:
        require_between("window_frames", self.window_frames, 2, MAX_WINDOW_FRAMES)
        require_between("the number of recordings", len(self.parts), 1)
        if self.rate_hz is not None:
            require_between("rate_hz", self.rate_hz, 1e-6, 1e6)
        if any(it.vm_pu.ndim != 2 or not it.bus_ids.size for it in self.parts):
            raise InvalidInputError("a recording is frames by PMUs", "recording")

    def windows(self) -> tuple[Phasors, Phasors]:
        """To train on, and later ones to set the threshold. Those with bad data are left out."""
        length, bus_ids = self.window_frames, self.parts[0].bus_ids
        stride = max(length, sum(map(len, self.parts)) // _MOST_WINDOWS)
        starts = [np.arange(0, len(it) - length + 1, stride) for it in self.parts]
        pairs = zip(self.parts, starts, strict=True)
        every = Phasors.join(
            [it.at_buses(bus_ids)[at[:, None] + np.arange(length)] for it, at in pairs]
        )
        plausible = (every.vm_pu > DEAD_BELOW_PU) & (every.vm_pu < IMPLAUSIBLE_ABOVE_PU)
        alive = (plausible & np.isfinite(every.va_deg)).all(axis=(1, 2))
        sound = every[np.flatnonzero(alive & ~is_frozen(every).all(axis=1))]
        if len(sound) < LEAST_WINDOWS:
            raise InvalidInputError(
                f"{len(sound)} of {len(every)} windows have every PMU alive and in per unit, and "
                f"training needs {LEAST_WINDOWS}",
                "recording",
            )
        first = int(_TRAINING_SHARE * len(sound))
        return sound[:first], sound[first:]
