"""The fields of a RAW file's lines."""

import re
from collections.abc import Sequence

import numpy as np

from gridward.arrays import Floats

# A field ends at a comma or at blanks, and a slash outside quotes starts a comment.
_FIELD = re.compile(r"""\s*(?:/.*|('[^']*'|"[^"]*"|[^\s,/]+|(?=,))\s*,?)""")
# Bytes that are not UTF-8 reach us as surrogates. PSS/E on Windows writes them as Latin-1.
_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}


def split_fields(line: str) -> list[str]:
    """A line's fields, with their quotes. One that is left out between two commas is empty."""
    fields: list[str] = _FIELD.findall(line.rstrip())
    while fields and not fields[-1]:
        fields.pop()
    return fields


def unquoted(field: str) -> str:
    """A field as text, without its quotes and padding."""
    text = field[1:-1].strip() if field.startswith(("'", '"')) else field
    return text if text.isascii() else text.translate(_LATIN_1)


def as_numbers(fields: Sequence[str]) -> Floats:
    """NaN for each that is not a number."""
    try:
        return np.array(fields, float)
    except ValueError:
        return np.array([_fortran_number(field) for field in fields])


def regular_numbers(lines: Sequence[str], positions: Sequence[int]) -> dict[int, Floats] | None:
    """The numbers at some positions, several times faster than `split_fields` gives them.

    None unless the lines are as programs write them: fields between commas, and none left out.
    A position that no line reaches has no entry.
    """
    pieces = "\n".join(lines).split("'")
    quoted, bare = "".join(pieces[1::2]), "x".join(pieces[::2])
    if not lines or any(it in quoted for it in ",\n") or any(it in bare for it in '/"\t'):
        return None
    data = bare.encode(errors="replace")
    if _count_words(data) != _count_words(data.translate(None, b" ")):
        return None
    commas = max(line.count(",") for line in lines)
    reached = [position for position in positions if position <= commas]
    try:
        table = np.loadtxt(lines, delimiter=",", comments=None, usecols=reached, ndmin=2)
    except ValueError:
        return None
    is_sound = len(table) == len(lines) and np.isfinite(table).all()
    return dict(zip(reached, table.T, strict=True)) if is_sound else None


def _count_words(data: bytes) -> int:
    codes = np.frombuffer(data, np.uint8)
    is_gap = (codes <= ord(" ")) | (codes == ord(","))
    return int(np.count_nonzero(is_gap[:-1] > is_gap[1:])) + int(not is_gap[:1].all())


def _fortran_number(field: str) -> float:
    try:
        return float(unquoted(field).upper().replace("D", "E"))
    except ValueError:
        return np.nan
