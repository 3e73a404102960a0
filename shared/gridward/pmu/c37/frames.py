"""What every frame has, and finding frames in a stream of bytes."""

import re
import struct
from binascii import crc_hqx
from enum import IntEnum

PREFIX = struct.Struct(">BBHHII")
"""Sync byte, kind and version, size, id code, second, and time quality with the fraction."""
CRC_BYTES = 2
OVERHEAD_BYTES = PREFIX.size + CRC_BYTES
MOST_FRAME_BYTES = 65_535
MOST_ID_CODE = 65_535

_SYNC = 0xAA
_CRC_SEED = 0xFFFF
_START = re.compile(rb"\xaa[\x01\x02\x11\x12\x21\x22\x31\x32\x41\x42\x51\x52]")
_START_BYTES = 4
# Noise that is full of false starts must not cost a long checksum at each one.
_MOST_CHECKS_OF_A_BYTE = 32


class Kind(IntEnum):
    """The type of a frame."""

    DATA = 0
    HEADER = 1
    CONFIG_1 = 2
    CONFIG_2 = 3
    COMMAND = 4
    CONFIG_3 = 5


class Command(IntEnum):
    """What a command frame asks for."""

    STOP = 1
    START = 2
    HEADER = 3
    CONFIG_1 = 4
    CONFIG_2 = 5
    CONFIG_3 = 6


def kind_of(frame: bytes) -> int:
    """A value of `Kind`."""
    return frame[1] >> 4


def id_code_of(frame: bytes) -> int:
    """The stream that the frame belongs to."""
    return frame[4] << 8 | frame[5]


def body_of(frame: bytes) -> bytes:
    """What lies between the timestamp and the checksum."""
    return frame[PREFIX.size : -CRC_BYTES]


def pack(kind: Kind, id_code: int, body: bytes, second: int = 0, fraction: int = 0) -> bytes:
    """A whole frame, of the first version that defines its kind, so that any device takes it."""
    version = 2 if kind is Kind.CONFIG_3 else 1
    size = len(body) + OVERHEAD_BYTES
    frame = PREFIX.pack(_SYNC, kind << 4 | version, size, id_code, second, fraction) + body
    return frame + crc_hqx(frame, _CRC_SEED).to_bytes(CRC_BYTES)


def claimed_size(data: bytes, offset: int) -> int:
    """The size of the frame that starts there: 0 if none can, and a lower bound if cut short."""
    if len(data) - offset < _START_BYTES:
        return OVERHEAD_BYTES if data[offset] == _SYNC else 0
    size = data[offset + 2] << 8 | data[offset + 3]
    return size if size >= OVERHEAD_BYTES and _START.match(data, offset) else 0


def is_intact(frame: bytes) -> bool:
    """Whether the checksum is right."""
    return not crc_hqx(frame, _CRC_SEED)


class Splitter:
    """Cuts a stream into intact frames, however it arrives, and finds them again after damage."""

    def __init__(self) -> None:
        self._rest = b""
        self._boundary = 0
        """Where in `_rest` a frame should start. What fails anywhere else is only noise."""
        self._last_start = b"none"
        self._spare_bytes = 0

    def feed(self, data: bytes) -> tuple[list[bytes], int]:
        """The frames that these bytes complete, and how many were damaged."""
        data = self._rest + data
        frames, damaged, offset = [], 0, 0
        self._spare_bytes = _MOST_CHECKS_OF_A_BYTE * len(data)
        while offset < len(data) and self._spare_bytes > 0:
            size = claimed_size(data, offset)
            frame = data[offset : offset + size]
            if len(frame) < size:
                if not self._is_false_start(data, offset):
                    break
            elif size and is_intact(frame):
                frames.append(frame)
                self._last_start = frame[:_START_BYTES]
                offset = self._boundary = offset + size
                continue
            self._spare_bytes -= len(frame)
            if offset == self._boundary:
                damaged += 1
                self._boundary += size
            offset = _next_start(data, offset)
        if self._spare_bytes <= 0:
            offset = len(data)
        self._rest = data[offset:]
        self._boundary -= offset
        return frames, damaged

    def _is_false_start(self, data: bytes, offset: int) -> bool:
        """A damaged size must not hold up the frames behind it until that many bytes have come."""
        if data.startswith(self._last_start, offset):
            return False
        while (offset := _next_start(data, offset)) < len(data) and self._spare_bytes > 0:
            size = claimed_size(data, offset)
            self._spare_bytes -= OVERHEAD_BYTES
            if 0 < size <= len(data) - offset:
                if is_intact(data[offset : offset + size]):
                    return True
                self._spare_bytes -= size
        return False


def _next_start(data: bytes, offset: int) -> int:
    if found := _START.search(data, offset + 1):
        return found.start()
    return max(offset + 1, len(data) - 1)  # The last byte may be half of a start.
