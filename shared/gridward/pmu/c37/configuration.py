"""What a stream says of itself: its PMUs, their phasors, and the form of its data frames."""

import struct
from dataclasses import dataclass
from enum import IntFlag
from fractions import Fraction
from functools import cached_property
from itertools import accumulate

from gridward.pmu.c37.frames import CRC_BYTES, PREFIX
from gridward.pmu.c37.naming import made_unique
from gridward.pmu.recording import Channel, Phase, Quantity

STAT_BYTES = 2
_STAMP = struct.Struct(">6xII")
_FRACTION_MASK = 0xFFFFFF


class Format(IntFlag):
    """How a PMU writes its numbers. With no flag they are integers, and phasors rectangular."""

    POLAR = 1
    FLOAT_PHASORS = 2
    FLOAT_ANALOGS = 4
    FLOAT_FREQUENCY = 8


@dataclass(frozen=True)
class Phasor:
    """One phasor of a PMU."""

    name: str
    is_current: bool = False
    phase: Phase = Phase.UNKNOWN
    scale: float = 1.0
    """Volts or amperes for each unit that is sent."""
    angle_offset_rad: float = 0.0
    """Taken from the angle that is sent."""


@dataclass(frozen=True)
class Pmu:
    """One block of a data frame."""

    station: str
    id_code: int
    format: Format
    phasors: tuple[Phasor, ...]
    analog_count: int = 0
    digital_words: int = 0
    nominal_hz: int = 60
    change_count: int = 0

    @property
    def phasor_bytes(self) -> int:
        """The size of one phasor."""
        return 2 * self._number_bytes(Format.FLOAT_PHASORS)

    @property
    def block_bytes(self) -> int:
        """Its share of a data frame."""
        return (
            STAT_BYTES
            + len(self.phasors) * self.phasor_bytes
            + 2 * self._number_bytes(Format.FLOAT_FREQUENCY)
            + self.analog_count * self._number_bytes(Format.FLOAT_ANALOGS)
            + 2 * self.digital_words
        )

    def _number_bytes(self, flag: Format) -> int:
        return 4 if flag in self.format else 2


@dataclass(frozen=True)
class Configuration:
    """The content of a configuration frame, as far as phasors depend on it."""

    time_base: int
    data_rate: int
    """Frames a second or, if negative, seconds a frame."""
    pmus: tuple[Pmu, ...]

    @cached_property
    def period_s(self) -> Fraction:
        """The time between frames."""
        return Fraction(1, self.data_rate) if self.data_rate > 0 else Fraction(-self.data_rate)

    @cached_property
    def block_offsets(self) -> tuple[int, ...]:
        """Where each PMU starts in a data frame, and then where the last one ends."""
        return tuple(accumulate((it.block_bytes for it in self.pmus), initial=PREFIX.size))

    @cached_property
    def frame_bytes(self) -> int:
        """The size of a data frame."""
        return self.block_offsets[-1] + CRC_BYTES

    @cached_property
    def channels(self) -> tuple[Channel, ...]:
        """One for each phasor, named `STATION:PHASOR`, or `PHASOR` if the station is blank."""
        pairs = [(pmu.station, phasor) for pmu in self.pmus for phasor in pmu.phasors]
        names = made_unique(f"{station}:{it.name}" if station else it.name for station, it in pairs)
        return tuple(
            Channel(name, station, Quantity.CURRENT, phasor.phase, "A")
            if phasor.is_current
            else Channel(name, station, Quantity.VOLTAGE, phasor.phase, "V")
            for name, (station, phasor) in zip(names, pairs, strict=True)
        )

    def time_s(self, frame: bytes) -> float:
        """A frame's timestamp."""
        second, fraction = _STAMP.unpack_from(frame)
        time_s: float = second + (fraction & _FRACTION_MASK) / self.time_base
        return time_s

    def replaces(self, old: "Configuration", says_less: bool) -> bool:
        """Whether it is news. A CFG-2 says less than a CFG-3, and may be the same in outline."""
        return self._outline != old._outline if says_less else self != old

    @property
    def _outline(self) -> object:
        pmus = [(it.id_code, it.format, len(it.phasors), it.change_count) for it in self.pmus]
        return self.time_base, self.data_rate, self.block_offsets, pmus
