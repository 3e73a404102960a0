"""Phasors from data frames, many at a time."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gridward.arrays import SingleComplexes
from gridward.pmu.c37.configuration import STAT_BYTES, Configuration, Format, Phasor

# Data error or test mode, out of sync, sorted by arrival, a time error that may pass 10 µs, and
# a clock unlocked for 10 s. Triggers, a coming change and "modified" leave the values sound.
BAD_STAT = 0xC000 | 0x2000 | 0x1000 | 0x0100 | 0x0030
_TIME_QUALITY_WORD = 5
_TIME_QUALITY = 0x0F00
_WITHIN_10_MICROSECONDS = 0x0500
_ABSENT_INTEGER = -32_768
_ANGLE_STEP_RAD = np.float32(1e-4)
_MISSING = np.complex64(complex(np.nan, np.nan))
_WORD, _INTEGER, _FLOAT = np.dtype(">u2"), np.dtype(">i2"), np.dtype(">f4")


def absent_frame(configuration: Configuration) -> bytes:
    """Stands in for a data frame that did not come."""
    return b"\xff" * configuration.frame_bytes


class Decoder:
    """Decodes rows that each hold one data frame of every configuration, side by side.

    The phasors of one format are gathered at once, so the number of numpy calls depends neither
    on the frames, nor on the PMUs, nor on the streams.
    """

    def __init__(self, configurations: Sequence[Configuration]) -> None:
        members: defaultdict[Format, list[tuple[int, int, Phasor]]] = defaultdict(list)
        stat_words: list[int] = []
        time_words: list[int] = []
        self.row_bytes = 0
        for configuration in configurations:
            for pmu, offset in zip(configuration.pmus, configuration.block_offsets, strict=False):
                block = self.row_bytes + offset
                group = members[pmu.format & (Format.POLAR | Format.FLOAT_PHASORS)]
                for index, phasor in enumerate(pmu.phasors):
                    start = block + STAT_BYTES + index * pmu.phasor_bytes
                    group.append((len(stat_words), start // 2, phasor))
                    stat_words.append(block // 2)
                    time_words.append(self.row_bytes // 2 + _TIME_QUALITY_WORD)
            self.row_bytes += configuration.frame_bytes
        self._groups = [_Group(form, group) for form, group in members.items() if group]
        self._width = len(stat_words)
        self._flag_words = np.array(stat_words + time_words, np.intp)
        self._flag_masks = np.repeat(np.array([[BAD_STAT, _TIME_QUALITY]], "u2"), self._width, 1)

    def decode(self, rows: bytes) -> SingleComplexes:
        """Rows by channels, in volts and amperes. NaN where absent or marked bad."""
        words = np.ndarray((len(rows) // self.row_bytes, self.row_bytes // 2), _WORD, rows)
        if len(self._groups) == 1:
            phasors = self._groups[0].decode(words)
        else:
            phasors = np.empty((len(words), self._width), np.complex64)
            for group in self._groups:
                phasors[:, group.columns] = group.decode(words)
        flags = words.take(self._flag_words, 1) & self._flag_masks
        if np.count_nonzero(flags):
            stat, time_quality = flags[:, : self._width], flags[:, self._width :]
            phasors[(stat > 0) | (time_quality > _WITHIN_10_MICROSECONDS)] = _MISSING
        finite = np.isfinite(phasors)
        if np.count_nonzero(finite) < finite.size:
            phasors[~finite] = _MISSING
        return phasors


class _Group:
    """The phasors that share a format."""

    def __init__(self, form: Format, members: list[tuple[int, int, Phasor]]) -> None:
        columns, starts, phasors = zip(*members, strict=True)
        self.columns = np.array(columns)
        self._is_polar, self._is_float = Format.POLAR in form, Format.FLOAT_PHASORS in form
        self._words = np.add.outer(starts, np.arange(4 if self._is_float else 2)).ravel()
        # With no scale the value is unknown, and must not read as 0 V.
        factors = np.array([(it.scale or np.nan) for it in phasors], np.complex128)
        factors *= np.exp([-1j * it.angle_offset_rad for it in phasors])
        self._factors = None if (factors == 1).all() else factors.astype(np.complex64)

    def decode(self, words: NDArray[np.uint16]) -> SingleComplexes:
        raw = words.take(self._words, 1)
        if self._is_float:
            pairs = raw.view(_FLOAT).astype(np.float32)
        else:
            pairs = raw.view(_INTEGER).astype(np.float32)
            pairs[pairs == _ABSENT_INTEGER] = np.nan
            if self._is_polar:
                pairs[:, ::2] = raw[:, ::2]  # A magnitude has no sign, and may take any value.
                pairs[:, 1::2] *= _ANGLE_STEP_RAD
        if self._is_polar or self._factors is not None:
            return self._converted(pairs)
        return pairs.view(np.complex64)

    @np.errstate(all="ignore")
    def _converted(self, pairs: NDArray[np.float32]) -> SingleComplexes:
        phasors = pairs.view(np.complex64)
        if self._is_polar:
            size, angle_rad = phasors.real, phasors.imag
            sine = np.sin(angle_rad)
            cosine = np.cos(angle_rad)
            np.multiply(size, sine, angle_rad)
            np.multiply(size, cosine, size)
        if self._factors is not None:
            phasors *= self._factors
        return phasors
