"""Gathers a table's rows, in whatever order they come, into frames."""

import mmap
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridward.arrays import Bools, Floats, Ints, Singles
from gridward.errors import InvalidInputError
from gridward.pmu.files.limits import MAX_VALUES, require_at_most
from gridward.pmu.files.options import unsettled
from gridward.pmu.inspection import instant

# Two sources may round one instant to different milliseconds.
SAME_INSTANT_S = 1.1e-3
_MOST_CLASHING_SHARE = 0.02
_LEAST_FILLED_SHARE = 0.002
_SMALL_VALUES = 10**7


class _Part(NamedTuple):
    times_s: Floats
    """Distinct."""
    time_of_row: NDArray[np.int32]
    key_of_row: NDArray[np.int32]
    values: Singles


def spare_memory(shape: tuple[int, int]) -> Singles:
    """An array that goes back to the system when it is dropped, as small ones from numpy do not.

    So the frames can grow as the rows shrink, and the two are never both held whole.
    """
    count = shape[0] * shape[1]
    return np.frombuffer(mmap.mmap(-1, 4 * count + 1), np.float32, count).reshape(shape)


class Rows:
    """Each has a time, a key such as its PMU, and `width` values."""

    def __init__(self, width: int) -> None:
        self._width, self._count = width, 0
        self._parts: deque[_Part] = deque()

    def __len__(self) -> int:
        return self._count

    def add(self, time_s: Floats, keys: Ints, values: Singles) -> None:
        """A block of rows."""
        self._count += len(time_s)
        require_at_most(self._count * self._width, MAX_VALUES, "values or more")
        times_s, time_of_row = np.unique(time_s, return_inverse=True)
        indices = spare_memory((2, len(keys))).view(np.int32)
        indices[:] = time_of_row, keys
        self._parts.append(_Part(times_s, indices[0], indices[1], values))

    def frames(self, places: Ints, notes: list[str]) -> tuple[Floats, Singles]:
        """The times, and frames by places by values. A key whose place is -1 is left out.

        Rows that repeat count once. Where they disagree, the values are NaN.
        """
        every_s = np.unique(np.concatenate([it.times_s for it in self._parts]))
        is_new = np.diff(every_s, prepend=-np.inf) > self._jitter_s(len(places))
        time_s, place_count = every_s[is_new], int(places.max(initial=-1)) + 1
        self._check_size(len(time_s) * place_count)
        cells = np.empty((len(time_s) * place_count, self._width), np.float32)
        seen, clashing = np.zeros((2, len(cells)), bool)
        while self._parts:
            part = self._parts.popleft()
            frames = (np.searchsorted(time_s, part.times_s, "right") - 1)[part.time_of_row]
            place = places[part.key_of_row]
            at, values = frames * place_count + place, part.values
            if (place < 0).any():
                at, values = at[place >= 0], values[place >= 0]
            _write(cells, at, values, seen, clashing)
        cells[~seen | clashing] = np.nan
        if clashes := int(clashing.sum()):
            first_s = time_s[clashing.argmax() // place_count]
            problem = f"rows with one time disagree {clashes:,} times, first at {instant(first_s)}"
            if clashes > max(_MOST_CLASHING_SHARE * seen.sum(), 1) or seen.sum() <= 2:
                raise unsettled(
                    f"{problem}: the times are too coarse, the clocks went back, or no column "
                    "called PMU or Signal tells the rows apart",
                    "rate_hz",
                    "RATE",
                )
            notes.append(f"{problem}; their values are left out")
        return time_s, cells.reshape(len(time_s), place_count, self._width)

    def _jitter_s(self, key_count: int) -> float:
        if key_count == 1:
            return 0.0
        part = self._parts[0]
        of_one_key = part.key_of_row == np.bincount(part.key_of_row).argmax()
        steps_s = np.diff(np.unique(part.times_s[part.time_of_row[of_one_key]]))
        return min(SAME_INSTANT_S, float(np.median(steps_s)) / 3 if steps_s.size else np.inf)

    def _check_size(self, cells: int) -> None:
        require_at_most(cells * self._width, MAX_VALUES, "values, with the missing ones")
        if cells * self._width > _SMALL_VALUES and self._count < _LEAST_FILLED_SHARE * cells:
            raise InvalidInputError("its PMUs or signals do not share their times", "recording")


def _write(cells: Singles, at: Ints, values: Singles, seen: Bools, clashing: Bools) -> None:
    def note_clashes(at: Ints, values: Singles) -> None:
        held = cells[at]
        differs = (held != values) & ~(np.isnan(held) & np.isnan(values))
        clashing[at[differs.any(axis=1)]] = True

    again = seen[at]
    note_clashes(at[again], values[again])
    cells[at], seen[at] = values, True
    if not (np.diff(at) > 0).all():
        note_clashes(at, values)
