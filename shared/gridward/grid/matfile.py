"""The numbers, texts, cells and structures in a MAT-file of versions 5 to 7.

scipy's reader trusts the file's type codes and sizes, so a damaged upload could crash a server.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from gridward.errors import InvalidInputError, TooLargeError

MAX_EXPANDED_BYTES = 512 * 2**20
_HEADER_BYTES, _TAG_BYTES = 128, 8
_MAX_DEPTH, _MAX_ARRAYS = 3, 2_000_000
_MATRIX, _COMPRESSED = 14, 15
_CELL, _STRUCT, _CHAR, _NUMERIC = 1, 2, 4, range(6, 16)
_DTYPES = {1: "i1", 2: "u1", 3: "<i2", 4: "<u2", 5: "<i4", 6: "<u4", 7: "<f4", 9: "<f8"}
_DTYPES |= {12: "<i8", 13: "<u8"}
_ENCODINGS = {1: "latin-1", 2: "latin-1", 4: "utf-16-le", 16: "utf-8", 17: "utf-16-le"}


def read_variables(data: bytes) -> dict[str, Any]:
    """Matrices, strings, lists and dicts. A value of any other kind is None."""
    if data[_HEADER_BYTES - 4 : _HEADER_BYTES] != b"\x00\x01IM":
        raise InvalidInputError("not a MAT-file of versions 5 to 7; in MATLAB, save it with -v7")
    reader, variables, room_bytes = _Reader(), {}, MAX_EXPANDED_BYTES
    try:
        for kind, body in _elements(memoryview(data)[_HEADER_BYTES:]):
            if kind == _COMPRESSED:
                expanded = _expanded(body, room_bytes)
                room_bytes -= len(expanded)
                kind, body = next(_elements(memoryview(expanded)))
            if kind != _MATRIX:
                raise ValueError("an element is not a variable")
            name, variables[name] = reader.array(body, 0)
    except (struct.error, zlib.error, ValueError, LookupError, StopIteration) as error:
        raise InvalidInputError(f"the MAT-file is damaged or cut short: {error}") from None
    return variables


def _expanded(body: memoryview, room_bytes: int) -> bytes:
    """Its own tag states its size, which is checked before the rest is expanded."""
    size_bytes = struct.unpack("<4xI", zlib.decompressobj().decompress(body, _TAG_BYTES))[0]
    if size_bytes + _TAG_BYTES > room_bytes:
        raise TooLargeError(f"a MAT-file may expand to at most {MAX_EXPANDED_BYTES // 2**20} MiB")
    stream = zlib.decompressobj()
    expanded = stream.decompress(body, size_bytes + 2 * _TAG_BYTES)
    if not stream.eof:
        raise ValueError("a compressed variable does not end")
    return expanded


def _elements(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from("<II", data, at)
        if small_size := kind >> 16:
            yield kind & 0xFFFF, data[at + 4 : at + 4 + small_size]
            at += _TAG_BYTES
            continue
        at += _TAG_BYTES
        if at + size > len(data):
            raise ValueError(f"an element of {size:,} bytes has only {len(data) - at:,}")
        yield kind, data[at : at + size]
        at += size if kind == _COMPRESSED else size + -size % _TAG_BYTES


class _Reader:
    def __init__(self) -> None:
        self._arrays = 0

    def array(self, data: memoryview, depth: int) -> tuple[str, Any]:
        self._arrays += 1
        if self._arrays > _MAX_ARRAYS:
            raise TooLargeError(f"a MAT-file may hold at most {_MAX_ARRAYS:,} arrays")
        if not data or depth > _MAX_DEPTH:
            return "", None
        parts = _elements(data)
        kind = next(parts)[1][0]
        if kind not in (_CELL, _STRUCT, _CHAR, *_NUMERIC):
            return "", None
        shape = np.frombuffer(next(parts)[1], "<i4")[:32].tolist()
        name = str(next(parts)[1], "latin-1")
        if kind == _CELL:
            return name, [self.array(body, depth + 1)[1] for _, body in parts]
        if kind == _STRUCT:
            width, names = struct.unpack("<i", next(parts)[1])[0], next(parts)[1]
            fields = (str(names[at : at + width], "latin-1") for at in range(0, len(names), width))
            values = [self.array(body, depth + 1)[1] for _, body in parts]
            members = {it.split("\0")[0]: value for it, value in zip(fields, values, strict=False)}
            return name, members if math.prod(shape) == 1 else None
        stored_as, body = next(parts)
        if kind == _CHAR:
            return name, str(body, _ENCODINGS[stored_as], "replace")
        return name, np.frombuffer(body, _DTYPES[stored_as]).reshape(shape, order="F")
