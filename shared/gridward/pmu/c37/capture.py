"""Reads the bytes of a stream that were saved to a file."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gridward.arrays import Floats
from gridward.errors import GridwardError, InvalidInputError, NotFoundError, TooLargeError
from gridward.pmu.c37.configuration import Configuration
from gridward.pmu.c37.configuration_frames import ConfigurationReader
from gridward.pmu.c37.decoding import Decoder
from gridward.pmu.c37.frames import Kind, claimed_size, id_code_of, is_intact, kind_of
from gridward.pmu.c37.naming import joined_channels
from gridward.pmu.recording import Channel, Recording

MOST_CAPTURE_BYTES = 2**30
MOST_PHASORS = 2**28
_ROUNDING_PERIODS = 0.1
_BATCH_BYTES = 2**20
_PCAP_STARTS = (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\x0a\x0d\x0d\x0a")


@dataclass
class _Run:
    """The data frames that one stream sent under one configuration."""

    id_code: int
    configuration: Configuration
    is_third: bool
    offsets: list[int] = field(default_factory=list)
    stamps_s: list[float] = field(default_factory=list)

    def time_s(self) -> Floats:
        """Without the rounding of TIME_BASE, so that streams share their instants."""
        stamps_s, period_s = np.array(self.stamps_s), self.configuration.period_s
        on_grid_s = np.round(stamps_s / float(period_s)) * period_s.numerator / period_s.denominator
        is_near = abs(on_grid_s - stamps_s) <= _ROUNDING_PERIODS * min(float(period_s), 0.1)
        return np.where(is_near, on_grid_s, stamps_s)


def read_capture(path: Path | str) -> Recording:
    """Every data frame after the first configuration, in order of time, and each time once.

    Channels are matched by name across changes of configuration. Damage is refused.
    """
    path = Path(path)
    try:
        if path.stat().st_size > MOST_CAPTURE_BYTES:
            raise TooLargeError(f"{path.name} is over {MOST_CAPTURE_BYTES >> 30} GiB")
        data = path.read_bytes()
    except OSError as error:
        raise NotFoundError(f"cannot read {path}: {error.strerror}") from None
    try:
        return decode_capture(data)
    except GridwardError as error:
        raise type(error)(f"{path.name}: {error}") from None


def decode_capture(data: bytes) -> Recording:
    """As `read_capture`, from memory."""
    if data.startswith(_PCAP_STARTS):
        raise InvalidInputError(
            "this is a packet capture; save the stream's own bytes, as Wireshark's Follow Stream "
            "does in its raw form"
        )
    runs = [run for run in _runs(data) if run.offsets and run.configuration.channels]
    if not runs:
        raise InvalidInputError("no data frame with phasors follows a configuration frame 2 or 3")
    channels, columns = _columns(runs)
    times_s = [run.time_s() for run in runs]
    time_s = np.unique(np.concatenate(times_s))
    if len(time_s) * len(channels) > MOST_PHASORS:
        raise TooLargeError(f"its frames times its channels are over {MOST_PHASORS:,}")
    phasors = np.full((len(time_s), len(channels)), complex(np.nan, np.nan), np.complex64)
    # Backwards, so that the first of the frames with one time is the one that stays.
    for run, run_time_s, run_columns in reversed(list(zip(runs, times_s, columns, strict=True))):
        decoder, size = Decoder([run.configuration]), run.configuration.frame_bytes
        distinct_s, firsts = np.unique(run_time_s, return_index=True)
        rows, offsets = time_s.searchsorted(distinct_s), np.array(run.offsets)[firsts]
        step = _BATCH_BYTES // size
        for start in range(0, len(rows), step):
            batch = b"".join([data[it : it + size] for it in offsets[start:][:step].tolist()])
            phasors[rows[start:][:step, None], run_columns] = decoder.decode(batch)
    return Recording(channels, time_s, phasors)


def _runs(data: bytes) -> list[_Run]:
    runs: list[_Run] = []
    latest: dict[int, _Run] = {}
    readers: defaultdict[int, ConfigurationReader] = defaultdict(ConfigurationReader)
    offset = 0
    try:
        while offset < len(data):
            frame = _frame_at(data, offset)
            kind, id_code = kind_of(frame), id_code_of(frame)
            run = latest.get(id_code)
            if kind == Kind.DATA and run:
                if len(frame) != run.configuration.frame_bytes:
                    raise InvalidInputError("a data frame does not fit the configuration")
                run.offsets.append(offset)
                run.stamps_s.append(run.configuration.time_s(frame))
            elif kind in (Kind.CONFIG_2, Kind.CONFIG_3) and (new := readers[id_code].read(frame)):
                is_third = kind == Kind.CONFIG_3
                if not run or new.replaces(run.configuration, run.is_third and not is_third):
                    latest[id_code] = _Run(id_code, new, is_third)
                    runs.append(latest[id_code])
            offset += len(frame)
    except GridwardError as error:
        raise type(error)(f"at byte {offset:,}, {error}") from None
    return runs


def _frame_at(data: bytes, offset: int) -> bytes:
    size = claimed_size(data, offset)
    frame = data[offset : offset + size]
    if not size:
        raise InvalidInputError("no C37.118 frame of 2005 or 2011 starts")
    if len(frame) < size:
        raise InvalidInputError(f"the last frame is cut short after {len(frame):,} bytes")
    if not is_intact(frame):
        raise InvalidInputError("a frame has a wrong checksum")
    return frame


def _columns(runs: list[_Run]) -> tuple[tuple[Channel, ...], list[list[int]]]:
    """All the channels, and which of them each run gives."""
    streams: defaultdict[str, dict[str, Channel]] = defaultdict(dict)
    for run in runs:
        streams[str(run.id_code)].update({it.name: it for it in run.configuration.channels})
    keys = [(stream, name) for stream, channels in streams.items() for name in channels]
    column = {key: index for index, key in enumerate(keys)}
    return (
        joined_channels({stream: tuple(it.values()) for stream, it in streams.items()}),
        [[column[str(run.id_code), it.name] for it in run.configuration.channels] for run in runs],
    )
