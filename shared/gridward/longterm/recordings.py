"""A user's own recordings of secure operation, for a grid with no model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from gridward.errors import InvalidInputError, TooLargeError, require_between, some_of
from gridward.grid.model import Grid
from gridward.longterm.dataset import MAX_WINDOW_FRAMES
from gridward.pmu.channel_map import ChannelMap
from gridward.pmu.files import read_recording
from gridward.pmu.inspection import require_one_rate, timing
from gridward.pmu.phasors import DEAD_BELOW_PU, IMPLAUSIBLE_ABOVE_PU, Phasors, is_frozen
from gridward.pmu.readings import Role

LEAST_WINDOWS = 100
MAX_RECORDING_BYTES = 2**30
_MOST_WINDOWS = 20_000
_STRETCHES, _HELD_OUT_EVERY = 40, 4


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

    @classmethod
    def read(
        cls,
        paths: Sequence[Path],
        channel_map: ChannelMap,
        grid: Grid | None = None,
        window_frames: int = 25,
    ) -> Self:
        """The map's voltages from files of one rate, in any order, split at their gaps."""
        require_between("the number of recordings", len(paths), 1)
        require_between("window_frames", window_frames, 2, MAX_WINDOW_FRAMES)
        ties = tuple(it for it in channel_map.ties if it.role is Role.VOLTAGE)
        if not ties:
            raise InvalidInputError("the channel map has no voltage to train on", "point")
        parts: list[tuple[float, Phasors]] = []
        rates_hz: dict[str, float] = {}
        for path in dict.fromkeys(paths):
            rate_hz, found = _unbroken(path, replace(channel_map, ties=ties), grid, window_frames)
            parts, rates_hz[path.name] = parts + found, rate_hz
            require_one_rate(rates_hz)
            if sum(it.vm_pu.nbytes + it.va_deg.nbytes for _, it in parts) > MAX_RECORDING_BYTES:
                raise TooLargeError(f"recordings may take {MAX_RECORDING_BYTES >> 30} GiB")
        parts.sort(key=lambda it: it[0])
        return cls(tuple(it for _, it in parts), window_frames, rate_hz)

    def windows(self) -> tuple[Phasors, Phasors]:
        """To train on, and to set the threshold. Those with bad data are left out.

        Every fourth stretch sets the threshold, so that it fits all the states that were recorded.
        """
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
        stretch = np.arange(len(sound)) * _STRETCHES // len(sound)
        is_held_out = stretch % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1
        return sound[~is_held_out], sound[is_held_out]


def _unbroken(
    path: Path, channel_map: ChannelMap, grid: Grid | None, least_frames: int
) -> tuple[float, list[tuple[float, Phasors]]]:
    """A file's rate, and its runs between gaps, each with its first time."""
    readings = channel_map.apply(read_recording(path, channel_map.file), grid)
    columns = np.flatnonzero(np.isnan(readings.values_pu).all(axis=0)).tolist()
    if dead := [readings.points[it] for it in columns]:
        raise InvalidInputError(
            f"{path.name} never has {some_of(dead)}; take it out of the channel map", "recording"
        )
    found, phasors = timing(readings.time_s), readings.phasors()
    runs = pairwise([0, *found.after_gaps.tolist(), len(readings)])
    parts = [(readings.time_s[a], phasors[a:b]) for a, b in runs if b - a >= least_frames]
    if not parts or found.rate_hz is None:
        raise InvalidInputError(f"{path.name} has no {least_frames} frames in a row", "recording")
    return found.rate_hz, parts
