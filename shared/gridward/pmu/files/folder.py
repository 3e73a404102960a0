"""A folder of files that cover one time, such as one for each PMU, as a single recording."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from gridward.errors import InvalidInputError
from gridward.pmu.c37.naming import joined_channels
from gridward.pmu.files.limits import MAX_FILE_BYTES, MAX_VALUES, require_at_most
from gridward.pmu.files.rows import SAME_INSTANT_S
from gridward.pmu.inspection import require_one_rate, timing
from gridward.pmu.recording import Recording

_SUFFIXES = {".csv", ".tsv", ".parquet", ".cfg", ".cff", ".c37"}


def read_folder(folder: Path, read: Callable[[Path], Recording]) -> Recording:
    """A name that several files use becomes `STEM/NAME` in each."""
    paths = [
        it
        for it in sorted(folder.iterdir())
        if it.is_file() and it.name[0] != "." and _SUFFIXES & {part.lower() for part in it.suffixes}
    ]
    if not paths:
        raise InvalidInputError(f"it has no {', '.join(sorted(_SUFFIXES))} file", "recording")
    require_at_most(sum(it.stat().st_size for it in paths), MAX_FILE_BYTES, "bytes")
    parts = {it: read(it) for it in paths}
    _require_one_clock(parts)
    stems = [it.stem for it in paths]
    channels = joined_channels(
        {
            path.stem if stems.count(path.stem) == 1 else path.name: [
                replace(it, station=it.station or path.stem) for it in part.channels
            ]
            for path, part in parts.items()
        }
    )
    every_s = np.unique(np.concatenate([it.time_s for it in parts.values()]))
    time_s = every_s[np.diff(every_s, prepend=-np.inf) > SAME_INSTANT_S]
    require_at_most(2 * len(time_s) * len(channels), MAX_VALUES, "values, with the missing ones")
    phasors, start = np.full((len(time_s), len(channels)), np.nan, np.complex64), 0
    for part in parts.values():
        rows = np.searchsorted(time_s, part.time_s, "right") - 1
        phasors[rows, start : start + len(part.channels)] = part.phasors
        start += len(part.channels)
    others = [name for it in parts.values() for name in it.other_channels]
    notes = [f"{path.name}: {note}" for path, it in parts.items() for note in it.notes]
    return Recording(channels, time_s, phasors, "", tuple(dict.fromkeys(others)), tuple(notes))


def _require_one_clock(parts: dict[Path, Recording]) -> None:
    starts_s, ends_s = ([it.time_s[at] for it in parts.values()] for at in (0, -1))
    if max(starts_s) > min(ends_s):
        names = [it.name for it in parts]
        late, early = names[np.argmax(starts_s)], names[np.argmin(ends_s)]
        raise InvalidInputError(f"{late} starts after {early} has ended", "recording")
    require_one_rate({path.name: timing(it.time_s).rate_hz or 0 for path, it in parts.items()})
