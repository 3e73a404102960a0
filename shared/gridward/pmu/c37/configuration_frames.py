"""Configuration frames 1, 2 and 3, to and from bytes."""

import math
import struct
from typing import Any

from gridward.errors import InvalidInputError, TooLargeError
from gridward.pmu.c37.configuration import Configuration, Format, Phasor, Pmu
from gridward.pmu.c37.frames import MOST_FRAME_BYTES, OVERHEAD_BYTES, Kind, body_of, kind_of, pack
from gridward.pmu.recording import Phase

SHORT_NAME_BYTES = 16
LONG_NAME_BYTES = 255
MOST_CONFIGURATION_BYTES = 16 * 2**20

_LOW_24_BITS = 0xFFFFFF
_SCALE_STEP = 1e-5
_BITS_IN_A_WORD = 16
_IS_CURRENT = 8
_PHASES = {0: Phase.ZERO, 1: Phase.POSITIVE, 2: Phase.NEGATIVE, 4: Phase.A, 5: Phase.B, 6: Phase.C}
_PHASE_CODES = {phase: code for code, phase in _PHASES.items()} | {Phase.UNKNOWN: 3}
_ONLY, _FIRST, _LAST = 0, 1, 0xFFFF
_INDEX_BYTES = 2
# Infinity is the standard's unknown place. Then the service class, window and group delay.
_SITE = struct.pack(">fffcii", math.inf, math.inf, math.inf, b"M", 0, 0)


class ConfigurationReader:
    """Reads one stream's configuration frames, and joins the fragments of a CFG-3."""

    def __init__(self) -> None:
        self._joined = bytearray()
        self._fragments = 0

    def read(self, frame: bytes) -> Configuration | None:
        """None until the last fragment."""
        body = body_of(frame)
        if kind_of(frame) != Kind.CONFIG_3:
            return _Fields(body, is_third=False).configuration()
        index = int.from_bytes(body[:_INDEX_BYTES])
        seen, self._fragments = self._fragments, 0
        if index in (_ONLY, _FIRST):
            self._joined, seen = bytearray(), 0
        elif not seen or index not in (seen + 1, _LAST):
            raise InvalidInputError("a fragment of the configuration is missing")
        self._joined += body[_INDEX_BYTES:]
        if len(self._joined) > MOST_CONFIGURATION_BYTES:
            raise TooLargeError(f"the configuration is over {MOST_CONFIGURATION_BYTES >> 20} MiB")
        if index in (_ONLY, _LAST):
            return _Fields(bytes(self._joined), is_third=True).configuration()
        self._fragments = seen + 1
        return None


class _Fields:
    def __init__(self, body: bytes, is_third: bool) -> None:
        self._body, self._is_third, self._offset = body, is_third, 0

    def configuration(self) -> Configuration:
        time_base, pmu_count = self._take("IH")
        pmus = tuple(self._pmu() for _ in range(pmu_count))
        (data_rate,) = self._take("h")
        configuration = Configuration(time_base & _LOW_24_BITS, data_rate, pmus)
        if self._offset < len(self._body):
            raise InvalidInputError("the configuration is longer than its counts say")
        if not (configuration.time_base and configuration.data_rate and pmus):
            raise InvalidInputError("the configuration's TIME_BASE, DATA_RATE or NUM_PMU is 0")
        if configuration.frame_bytes > MOST_FRAME_BYTES:
            raise InvalidInputError("the configuration describes more than a data frame can hold")
        return configuration

    def _pmu(self) -> Pmu:
        station = self._name()
        id_code, flags, phasor_count, analogs, words = self._take(
            "H16x4H" if self._is_third else "5H"
        )
        form = Format(flags & 0xF)
        names = [self._name() for _ in range(phasor_count + analogs + _BITS_IN_A_WORD * words)]
        phasors = tuple(self._phasor(name, form) for name in names[:phasor_count])
        unused_bytes = 4 * words + (8 * analogs + len(_SITE) if self._is_third else 4 * analogs)
        nominal, change_count = self._take(f"{unused_bytes}xHH")
        nominal_hz = 50 if nominal & 1 else 60
        return Pmu(station, id_code, form, phasors, analogs, words, nominal_hz, change_count)

    def _phasor(self, name: str, form: Format) -> Phasor:
        is_float = Format.FLOAT_PHASORS in form
        if not self._is_third:
            (unit,) = self._take("I")
            scale = 1.0 if is_float else (unit & _LOW_24_BITS) * _SCALE_STEP
            return Phasor(name, unit > _LOW_24_BITS, scale=scale)
        code, scale, offset_rad = self._take("2xBxff")
        if not (math.isfinite(scale) and math.isfinite(offset_rad)):
            scale, offset_rad = 0.0, 0.0
        elif is_float and not scale:  # Left unset, since floats need none.
            scale = 1.0
        phase = _PHASES.get(code & 7, Phase.UNKNOWN)
        return Phasor(name, bool(code & _IS_CURRENT), phase, scale, offset_rad)

    def _name(self) -> str:
        size = self._take("B")[0] if self._is_third else SHORT_NAME_BYTES
        name: bytes = self._take(f"{size}s")[0]
        return name.partition(b"\0")[0].decode(errors="replace").strip()

    def _take(self, layout: str) -> tuple[Any, ...]:
        try:
            values = struct.unpack_from(">" + layout, self._body, self._offset)
        except struct.error:
            raise InvalidInputError("the configuration is shorter than its counts say") from None
        self._offset += struct.calcsize(">" + layout)
        return values


def pack_configuration(
    configuration: Configuration,
    kind: Kind,
    id_code: int,
    second: int = 0,
    most_bytes: int = MOST_FRAME_BYTES,
) -> list[bytes]:
    """One frame, or the fragments of a CFG-3. The names must fit."""
    body = struct.pack(">IH", configuration.time_base, len(configuration.pmus))
    body += b"".join(_pmu_bytes(it, kind is Kind.CONFIG_3) for it in configuration.pmus)
    body += struct.pack(">h", configuration.data_rate)
    room = most_bytes - OVERHEAD_BYTES
    if kind is not Kind.CONFIG_3:
        if len(body) > room:
            raise TooLargeError(f"the configuration is over a frame's {most_bytes:,} bytes")
        return [pack(kind, id_code, body, second)]
    room -= _INDEX_BYTES
    parts = [body[start : start + room] for start in range(0, len(body), room)]
    indices = [*range(_FIRST, len(parts)), _LAST] if len(parts) > 1 else [_ONLY]
    return [
        pack(kind, id_code, index.to_bytes(_INDEX_BYTES) + part, second)
        for index, part in zip(indices, parts, strict=True)
    ]


def _pmu_bytes(pmu: Pmu, is_third: bool) -> bytes:
    def name(text: str) -> bytes:
        raw = text.encode()
        return bytes([len(raw)]) + raw if is_third else raw.ljust(SHORT_NAME_BYTES)

    def unit(it: Phasor) -> bytes:
        if is_third:
            code = _IS_CURRENT * it.is_current | _PHASE_CODES[it.phase]
            return struct.pack(">2xBxff", code, it.scale, it.angle_offset_rad)
        return bytes([it.is_current]) + round(it.scale / _SCALE_STEP).to_bytes(3)

    counts = pmu.format, len(pmu.phasors), pmu.analog_count, pmu.digital_words
    analog_unit = struct.pack(">ff", 1, 0) if is_third else struct.pack(">I", 1)
    return b"".join(
        [
            name(pmu.station),
            struct.pack(">H16x4H" if is_third else ">5H", pmu.id_code, *counts),
            *(name(it.name) for it in pmu.phasors),
            name("") * (pmu.analog_count + _BITS_IN_A_WORD * pmu.digital_words),
            *map(unit, pmu.phasors),
            analog_unit * pmu.analog_count,
            bytes(4 * pmu.digital_words),
            _SITE if is_third else b"",
            struct.pack(">HH", pmu.nominal_hz == 50, pmu.change_count),
        ]
    )
