"""Phasors from data frames."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from gridward.arrays import Complexes, Ints, SingleComplexes
from gridward.compiled import entry, kernel
from gridward.pmu.c37.configuration import STAT_BYTES, Configuration, Format

# Data error or test mode, out of sync, sorted by arrival, a time error that may pass 10 µs, and
# a clock unlocked for 10 s. Triggers, a coming change and "modified" leave the values sound.
BAD_STAT = 0xC000 | 0x2000 | 0x1000 | 0x0100 | 0x0030
_TIME_QUALITY_OFFSET = 10
_TIME_QUALITY = 0x0F
_WITHIN_10_MICROSECONDS = 5
_ABSENT_INTEGER = -32_768
_ANGLE_STEP_RAD = 1e-4
_POLAR, _FLOAT_PHASORS = Format.POLAR.value, Format.FLOAT_PHASORS.value


def absent_frame(configuration: Configuration) -> bytes:
    """Stands in for a data frame that did not come."""
    return b"\xff" * configuration.frame_bytes


class Decoder:
    """Decodes rows that each hold one data frame of every configuration, side by side."""

    def __init__(self, configurations: Sequence[Configuration]) -> None:
        places, factors = [], []
        self._row_bytes = 0
        for configuration in configurations:
            for pmu, offset in zip(configuration.pmus, configuration.block_offsets, strict=False):
                block = self._row_bytes + offset
                for index, phasor in enumerate(pmu.phasors):
                    start = block + STAT_BYTES + index * pmu.phasor_bytes
                    places.append((self._row_bytes, block, start, pmu.format.value))
                    # With no scale the value is unknown, and must not read as 0 V.
                    factors.append(cmath.rect(phasor.scale or math.nan, -phasor.angle_offset_rad))
            self._row_bytes += configuration.frame_bytes
        self._places = np.array(places, np.int64).reshape(-1, 4)
        self._factors = np.array(factors, np.complex128)

    def decode(self, rows: bytes) -> SingleComplexes:
        """Rows by channels, in volts and amperes. NaN where absent or marked bad."""
        phasors = np.empty((len(rows) // self._row_bytes, len(self._factors)), np.complex64)
        _decode(rows, self._row_bytes, self._places, self._factors, phasors)
        return phasors


# Compiled, because the fixed cost of a dozen numpy calls is most of a small frame's time.
@entry
def _decode(
    rows: bytes, row_bytes: int, places: Ints, factors: Complexes, phasors: SingleComplexes
) -> None:
    """Each place has the offsets of a phasor's frame, of its STAT and of itself, and its format."""
    for row in range(len(phasors)):
        origin = row * row_bytes
        for column in range(len(factors)):
            frame, stat, start, form = places[column]
            time_quality = rows[origin + frame + _TIME_QUALITY_OFFSET] & _TIME_QUALITY
            value = np.complex64(_phasor(rows, origin + start, form) * factors[column])
            if (
                _word(rows, origin + stat) & BAD_STAT
                or time_quality > _WITHIN_10_MICROSECONDS
                or not np.isfinite(value)
            ):
                value = np.complex64(complex(math.nan, math.nan))
            phasors[row, column] = value


@kernel
def _phasor(rows: bytes, start: int, form: int) -> complex:
    if form & _FLOAT_PHASORS:
        first, second = _single(rows, start), _single(rows, start + 4)
    elif form & _POLAR:  # A magnitude has no sign, and may take any value.
        first, second = float(_word(rows, start)), _integer(rows, start + 2) * _ANGLE_STEP_RAD
    else:
        first, second = _integer(rows, start), _integer(rows, start + 2)
    if form & _POLAR:
        return complex(first * math.cos(second), first * math.sin(second))
    return complex(first, second)


@kernel
def _word(rows: bytes, start: int) -> int:
    return rows[start] * 256 + rows[start + 1]


@kernel
def _integer(rows: bytes, start: int) -> float:
    value = np.int16(_word(rows, start))
    return math.nan if value == _ABSENT_INTEGER else float(value)


@kernel
def _single(rows: bytes, start: int) -> float:
    bits = np.uint32(_word(rows, start) * 65_536 + _word(rows, start + 2))
    return float(bits.view(np.float32))
