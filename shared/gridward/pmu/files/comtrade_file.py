"""COMTRADE, as a .cfg with its .dat or as one .cff.

The library pads a short file with zeros, and allocates whatever a header asks for, so sizes are
checked here first.
"""

import io
import re
from collections import Counter
from datetime import UTC
from pathlib import Path
from typing import Any

import comtrade
import numpy as np

from gridward.arrays import Floats
from gridward.errors import InvalidInputError, NotFoundError
from gridward.pmu.files.dates import Calendar, offset_seconds
from gridward.pmu.files.labels import Label, label_of, pair_up
from gridward.pmu.files.limits import MAX_COMTRADE_BYTES, MAX_SIGNALS, require_at_most
from gridward.pmu.files.options import ReadOptions
from gridward.pmu.files.signals import Signals
from gridward.pmu.recording import Recording

_SECTION = re.compile(rb"--- *file type: *(\w+)[^\r\n]{0,40}--- *\r?\n", re.I)
_ANALOG_BYTES = {"BINARY": 2, "BINARY32": 4, "FLOAT32": 4}
# The standard's schema for phasors ends a channel's phase with one of these letters.
_HALVES = {"m": "magnitude", "a": "angle", "r": "real", "i": "imaginary"}
_BAD_DATA_FLAG = re.compile(r"(.*?)(?:[:_-]SF?)?[:_](?:DTVLD|PMUERR|SYNC)", re.I)
_LIBRARY_ERRORS = (ValueError, TypeError, IndexError, ArithmeticError, comtrade.ComtradeError)


def sibling(path: Path, suffix: str) -> Path | None:
    """The file of the same name with that suffix, in either letter case."""
    return next(filter(Path.is_file, map(path.with_suffix, [suffix, suffix.upper()])), None)


def read_comtrade(path: Path, options: ReadOptions) -> Recording:
    """Magnitudes with angles become phasors, in primary values. Oscillography is only named."""
    text, data = _sections(path)
    cfg = _configuration(text)
    data, stamps = _checked_data(cfg, data)
    record = comtrade.Comtrade(
        ignore_warnings=True, use_numpy_arrays=True, use_double_precision=True
    )
    try:
        record.read(text, data)
    except _LIBRARY_ERRORS as error:
        raise InvalidInputError(f"its data cannot be read: {error}", "recording") from None
    labels, values = _signals(record)
    signals = Signals(labels, pair_up(labels))
    time_s = _start_s(cfg, text, options) + _elapsed_s(cfg, record.time, stamps, signals)
    time_s, rows = np.unique(time_s, return_index=True)
    if 2 * len(time_s) < len(stamps) or not (np.abs(time_s) < 1e10).all():
        raise InvalidInputError("its samples' times repeat or are out of range", "recording")
    kept = [*signals.halves, *signals.statuses]
    table = np.empty((len(rows), len(kept)), np.float32)
    for place, at in enumerate(kept):
        table[:, place] = values[at][rows]
    notes = [] if signals.halves else ["it is oscillography: its channels are samples, not phasors"]
    return signals.recording(time_s, table, options.angle_unit, notes)


def _sections(path: Path) -> tuple[str, bytes]:
    """The configuration, and the data."""
    if path.suffix.lower() != ".cff":
        data_path = sibling(path, ".dat")
        if data_path is None:
            raise NotFoundError(f"its data file, {path.stem}.dat, is missing", "recording")
        return _content(path).decode("latin-1"), _content(data_path)
    content, sections = _content(path), {}
    for match in _SECTION.finditer(content):
        sections[match[1].upper()] = match
        if match[1].upper() == b"DAT":
            break
    if b"CFG" not in sections or b"DAT" not in sections:
        raise InvalidInputError("it lacks its CFG or its DAT section", "recording")
    start = sections[b"CFG"].end()
    end = min(it.start() for it in sections.values() if it.start() >= start)
    return content[start:end].decode("latin-1"), content[sections[b"DAT"].end() :]


def _content(path: Path) -> bytes:
    require_at_most(path.stat().st_size, MAX_COMTRADE_BYTES, "bytes")
    return path.read_bytes()


def _configuration(text: str) -> Any:
    lines = io.StringIO(text)
    cfg = comtrade.Cfg(ignore_warnings=True)
    try:
        for count in "".join(text.split("\n", 2)[1:2]).split(",")[1:3]:
            require_at_most(int("0" + re.sub(r"\D", "", count)[:20]), MAX_SIGNALS, "channels")
        cfg.read(lines)
        if cfg.ft.upper() not in ("ASCII", *_ANALOG_BYTES):
            raise ValueError(f"the data's type is '{cfg.ft[:20]}'")
        if min(cfg.analog_count, cfg.status_count, cfg.sample_rates[-1][1] - 1) < 0:
            raise ValueError("it counts no samples, or fewer than no channels")
    except _LIBRARY_ERRORS as error:
        line = text.count("\n", 0, max(lines.tell() - 1, 0)) + 1
        raise InvalidInputError(
            f"line {line} of its configuration is cut short or damaged: {error}", "recording"
        ) from None
    return cfg


def _checked_data(cfg: Any, data: bytes) -> tuple[Any, Floats]:
    """As the library takes it, and each sample's own timestamp."""
    samples = cfg.sample_rates[-1][1]
    if size := _ANALOG_BYTES.get(cfg.ft.upper()):
        row_bytes = 8 + size * cfg.analog_count + 2 * -(-cfg.status_count // 16)
        _require_all(len(data) // row_bytes, samples, f"byte {len(data):,}")
        return data, np.ndarray(samples, "<u4", data, 4, row_bytes).astype(float)
    lines, stamps = [], []
    for number, line in enumerate(data.replace(b"\x1a", b"").splitlines(), 1):
        cells = [it.strip() for it in line.removesuffix(b",").split(b",")]
        cells += [b""] * (line.endswith(b",") and len(cells) == cfg.channels_count + 1)
        if not any(cells):
            continue
        try:
            values = [float(it or "nan") for it in cells]
        except ValueError:
            values = []
        if len(values) != 2 + cfg.analog_count + cfg.status_count:
            raise InvalidInputError(f"line {number} of its data is cut short or damaged")
        lines.append(b",".join([*cells[:2], *(it or b"nan" for it in cells[2:])]).decode())
        stamps.append(values[1])
    _require_all(len(lines), samples, f"line {len(lines):,}")
    return lines, np.array(stamps[:samples])


def _require_all(found: int, samples: int, end: str) -> None:
    if found < samples:
        raise InvalidInputError(
            f"its data is cut short at {end}, after {found:,} of {samples:,} samples", "recording"
        )


def _signals(record: Any) -> tuple[list[Label], list[Floats]]:
    labels, values = [], []
    counts = Counter(record.analog_channel_ids)
    for channel, samples in zip(record.cfg.analog_channels, record.analog, strict=True):
        label = label_of(channel.name, channel.uu)
        if counts[channel.name] > 1 and len(channel.ph) == 2 and channel.ph[1] in _HALVES:
            label = label._replace(text=f"{label.text} {_HALVES[channel.ph[1]]}")
        is_secondary = channel.pors.lower() == "s" and channel.primary and channel.secondary
        scaled = is_secondary and label.unit in ("V", "kV", "A", "kA")
        labels.append(label)
        values.append(samples * (channel.primary / channel.secondary) if scaled else samples)
    flags = zip(record.status_channel_ids, record.status, strict=True)
    for name, bits in flags if pair_up(labels) else ():
        if flag := _BAD_DATA_FLAG.fullmatch(label_of(name).text):
            labels.append(Label(f"{flag[1]} invalid"))
            values.append(bits)
    return labels, values


def _elapsed_s(cfg: Any, by_rate_s: Floats, stamps: Floats, signals: Signals) -> Floats:
    """A historian numbers its samples straight through a gap, which only their stamps show."""
    stamped_s = stamps * cfg.time_base * cfg.timemult
    if signals.halves and len(stamps) > 1 and (np.diff(stamped_s) > 0).all():
        ratio = np.median(np.diff(stamped_s)) / np.median(np.diff(by_rate_s))
        return np.asarray(stamped_s if 0.8 < ratio < 1.25 else by_rate_s)
    return by_rate_s


def _start_s(cfg: Any, text: str, options: ReadOptions) -> float:
    start = cfg.start_timestamp
    if start.year == 1:  # the library's stand-in for no date
        return 0.0
    if start.year < 100:
        start = start.replace(year=start.year + (2000 if start.year < 70 else 1900))
    wall_s: float = start.replace(tzinfo=UTC).timestamp()
    zone_line = 8 + cfg.analog_count + cfg.status_count + cfg.nrates
    offset_s = offset_seconds("".join(text.split("\n")[zone_line : zone_line + 1]).split(",")[0])
    if np.isnan(offset_s):
        return float(Calendar(None, options.time_zone).from_local(np.array([wall_s]))[0])
    return wall_s - offset_s
