"""A recording as one stream: its configuration, its frame grid and its data frames."""

from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridward.arrays import Floats
from gridward.errors import InvalidInputError, TooLargeError, some_of
from gridward.pmu.c37.configuration import Configuration, Format, Phasor, Pmu
from gridward.pmu.c37.configuration_frames import (
    LONG_NAME_BYTES,
    SHORT_NAME_BYTES,
    pack_configuration,
)
from gridward.pmu.c37.frames import MOST_ID_CODE, PREFIX, Kind, pack
from gridward.pmu.recording import Channel, Recording
from gridward.pmu.ties import AMPERES, VOLTS

MOST_DATAGRAM_BYTES = 65_507
_TIME_BASE = 1_000_000
_MOST_DATA_RATE = 32_767
_RATE_TOLERANCE = 0.02
_FORMAT = Format.FLOAT_PHASORS | Format.FLOAT_ANALOGS | Format.FLOAT_FREQUENCY
_ABSENT_STAT = 0x8000
_SCALES = VOLTS | AMPERES
# Of a CFG-2, which is the longest frame that cannot be sent in fragments.
_EMPTY_BYTES, _PMU_BYTES, _PHASOR_BYTES = 24, 30, 20


def names_on_wire(recording: Recording, config_frame: int = 3) -> tuple[str, ...]:
    """The names that a client gives the channels, in their order, if it reads that frame."""
    most_bytes = LONG_NAME_BYTES if config_frame == 3 else SHORT_NAME_BYTES
    pmus = _pmus(recording.channels, most_bytes, id_code=1, nominal_hz=60)
    return tuple(it.name for it in Configuration(_TIME_BASE, 1, pmus).channels)


def split_to_fit(recording: Recording) -> list[Recording]:
    """Runs of its channels that each fit one stream. Most recordings are one run."""
    starts, size, last_station = [0], _EMPTY_BYTES, None
    for column, channel in enumerate(recording.channels):
        station = _station_and_phasor(channel)[0]
        size += _PHASOR_BYTES + _PMU_BYTES * (station != last_station)
        if size > MOST_DATAGRAM_BYTES:
            starts.append(column)
            size = _EMPTY_BYTES + _PMU_BYTES + _PHASOR_BYTES
        last_station = station
    return [
        replace(recording, channels=recording.channels[run], phasors=recording.phasors[:, run])
        for run in map(slice, starts, [*starts[1:], None])
    ]


class Outgoing:
    """Phasors go as rectangular floats, so volts and amperes arrive exactly as they are."""

    def __init__(self, recording: Recording, id_code: int, nominal_hz: int) -> None:
        _require_sendable(recording)
        self._recording, self.id_code, self._nominal_hz = recording, id_code, nominal_hz
        data_rate = _data_rate(recording.time_s)
        short, long = (
            Configuration(_TIME_BASE, data_rate, _pmus(recording.channels, it, id_code, nominal_hz))
            for it in (SHORT_NAME_BYTES, LONG_NAME_BYTES)
        )
        self._configurations = {Kind.CONFIG_1: short, Kind.CONFIG_2: short, Kind.CONFIG_3: long}
        self.period_s, self.frame_bytes = long.period_s, long.frame_bytes
        ticks = np.round((recording.time_s - recording.time_s[0]) / float(self.period_s))
        self.ticks, self._rows = np.unique(ticks.astype(np.int64), return_index=True)
        """Periods since the first frame."""
        self._scales = np.array([_SCALES[it.unit] for it in recording.channels], np.float32)
        counts = [len(it.phasors) for it in long.pmus]
        self._first_columns = np.cumsum([0, *counts[:-1]])
        self._angle_columns = self._first_columns + [
            np.argmin([it.is_current for it in pmu.phasors]) for pmu in long.pmus
        ]
        words = (np.array(long.block_offsets) - PREFIX.size) // 2
        self._stat_words, self._body_words = words[:-1], words[-1]
        self._frequency_words = np.add.outer(words[1:], np.arange(-4, 0)).ravel()
        self._phasor_words = np.setdiff1d(
            np.arange(self._body_words), np.union1d(self._stat_words, self._frequency_words)
        )

    def configuration_frames(self, kind: Kind, second: int) -> list[bytes]:
        """Each fits a datagram."""
        configuration = self._configurations[kind]
        return pack_configuration(configuration, kind, self.id_code, second, MOST_DATAGRAM_BYTES)

    def data_frames(self, start: int, stop: int, first_tick: int) -> list[bytes]:
        """A run of its frames, stamped as if the very first were that many periods from 1970."""
        with np.errstate(all="ignore"):
            phasors = self._recording.phasors[self._rows[start:stop]] * self._scales
            frequencies = self._frequencies(start, stop)
        is_sound = np.isfinite(phasors)
        phasors[~is_sound] = complex(np.nan, np.nan)
        words = np.empty((stop - start, self._body_words), ">u2")
        words[:, self._phasor_words] = np.ascontiguousarray(phasors, ">c8").view(">u2")
        words[:, self._frequency_words] = np.ascontiguousarray(frequencies, ">f4").view(">u2")
        has_any = np.logical_or.reduceat(is_sound, self._first_columns, axis=1)
        words[:, self._stat_words] = np.where(has_any, 0, _ABSENT_STAT)
        numerator, denominator = self.period_s.as_integer_ratio()
        seconds, parts = np.divmod((first_tick + self.ticks[start:stop]) * numerator, denominator)
        fractions = np.round(parts * _TIME_BASE / denominator).astype(np.int64)
        return [
            pack(Kind.DATA, self.id_code, body.tobytes(), second % 2**32, fraction)
            for body, second, fraction in zip(
                words, seconds.tolist(), fractions.tolist(), strict=True
            )
        ]

    def _frequencies(self, start: int, stop: int) -> Floats:
        """FREQ and DFREQ of each PMU in turn, from the turning of its first voltage."""
        around = slice(max(start - 2, 0), stop + 2)
        phasors = self._recording.phasors[self._rows[around, None], self._angle_columns]
        phasors = np.where(phasors == 0, np.nan, phasors).astype(complex)
        steps_s = np.where(np.diff(self.ticks[around]) == 1, float(self.period_s), np.nan)[:, None]
        turns = np.angle(phasors[1:] / phasors[:-1]) / (2 * np.pi)
        hz = self._nominal_hz + _at_frames(turns / steps_s)
        both = np.stack([hz, _at_frames(np.diff(hz, axis=0) / steps_s)], axis=-1)
        return both[start - around.start :][: stop - start].reshape(stop - start, -1)


def _at_frames(between: NDArray[Any]) -> Floats:
    """The step before each frame, or else the step after it."""
    edge = np.full((1, between.shape[1]), np.nan)
    before, after = np.concatenate([edge, between]), np.concatenate([between, edge])
    return np.where(np.isnan(before), after, before)


def _require_sendable(recording: Recording) -> None:
    if len(recording) < 2 or not recording.channels:
        raise InvalidInputError("a replay needs a phasor, and two frames or more", "recording")
    if not (np.isfinite(recording.time_s).all() and (np.diff(recording.time_s) > 0).all()):
        raise InvalidInputError("the recording's time does not rise", "recording")
    if unknown := [it.name for it in recording.channels if it.unit not in _SCALES]:
        raise InvalidInputError(
            f"C37.118 carries only volts and amperes, and {some_of(unknown)} are in per unit or in "
            "no stated unit; convert them with a channel map",
            "recording",
        )
    if (streams := len(split_to_fit(recording))) > 1:
        raise TooLargeError(
            f"a C37.118 frame cannot describe {len(recording.channels):,} phasors; "
            f"they need {streams} streams",
            "recording",
        )


def _data_rate(time_s: Floats) -> int:
    steps_s = np.diff(time_s)
    # The mean of the ordinary steps, since a file's times may be rounded to milliseconds.
    typical_s = np.quantile(steps_s, 0.25, method="lower")
    step_s = float(steps_s[abs(steps_s - typical_s) < typical_s / 2].mean())
    exact = 1 / step_s if step_s < 1 + _RATE_TOLERANCE else -step_s
    if abs(exact) > _MOST_DATA_RATE or abs(round(exact) / exact - 1) > _RATE_TOLERANCE:
        raise InvalidInputError(
            f"frames are {step_s:.4g} s apart; C37.118 needs a whole number of frames a second, "
            "or of seconds a frame",
            "recording",
        )
    return round(exact)


def _station_and_phasor(channel: Channel) -> tuple[str, str]:
    station, _, phasor = channel.name.partition(":")
    if station and phasor and (station, phasor) == (station.strip(), phasor.strip()):
        return station, phasor
    return "", channel.name


def _pmus(
    channels: tuple[Channel, ...], name_bytes: int, id_code: int, nominal_hz: int
) -> tuple[Pmu, ...]:
    def cut(name: str) -> str:
        fitting = name.replace("\0", " ").encode(errors="replace")[:name_bytes]
        return fitting.decode(errors="ignore").strip()

    runs = groupby(channels, lambda it: _station_and_phasor(it)[0])
    return tuple(
        Pmu(
            cut(station),
            (id_code - 1 + number) % (MOST_ID_CODE - 1) + 1,
            _FORMAT,
            tuple(
                Phasor(cut(_station_and_phasor(it)[1]), it.unit in AMPERES, it.phase) for it in run
            ),
            nominal_hz=nominal_hz,
        )
        for number, (station, run) in enumerate(runs)
    )
