"""The fields of a RAW file's lines, and a section's records as named columns."""

import re
from collections.abc import Sequence
from typing import cast

import numpy as np

from gridward.arrays import Bools, Floats, Ints, Texts
from gridward.errors import InvalidInputError
from gridward.grid.table import TEXT

MAX_LINE_CHARACTERS = 10_000

# A field ends at a comma or at blanks, and a slash outside quotes starts a comment.
_FIELD = re.compile(r"""\s*(?:/.*|('[^']*'|"[^"]*"|[^\s,/]+|(?=,))\s*,?)""")
# Bytes that are not UTF-8 reach us as surrogates. PSS/E on Windows writes them as Latin-1.
_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}
_LARGEST = 1e15


def split_fields(line: str) -> list[str]:
    """A line's fields, with their quotes. One that is left out between two commas is empty."""
    fields: list[str] = _FIELD.findall(line)
    while fields and not fields[-1]:
        fields.pop()
    return fields


class Records:
    """Lines of one kind. `layout` names their leading fields; `NAME=1` gives a default."""

    def __init__(self, kind: str, layout: str, lines: Sequence[str], rows: Sequence[int]) -> None:
        self.kind, self.rows = kind, rows
        declared = [field.partition("=") for field in layout.split()]
        self._defaults = {name: default for name, _, default in declared}
        padding = [""] * len(declared)
        split = [(split_fields(lines[row]) + padding)[: len(declared)] for row in rows]
        columns = zip(*split, strict=True) if split else [()] * len(declared)
        self._columns = {name: it for (name, _, _), it in zip(declared, columns, strict=True)}

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Floats:
        """A column of numbers. One that this version lacks is all zeros."""
        if name not in self._columns:
            return np.zeros(len(self))
        default = self._defaults[name]
        texts = [text or default for text in self._columns[name]]
        try:
            values = np.array(texts, float)
        except ValueError:
            values = np.array([_fortran_number(text) for text in texts])
        is_left_out = np.array([not text for text in self._columns[name]], bool)
        wrong = ~(abs(values) < _LARGEST) & ~(is_left_out & bool(default))
        if wrong.any():
            text = texts[wrong.argmax()][:40]
            self.refuse(
                wrong, f"{name} is {text!a}, not a number" if text else f"{name} is missing"
            )
        return values

    def whole(self, name: str) -> Ints:
        """A column of integers."""
        values = self[name]
        self.refuse(values != np.round(values), f"{name} is not a whole number")
        return values.astype(np.int64)

    def code(self, name: str, highest: int, lowest: int = 0) -> Ints:
        """A column of codes."""
        values = self.whole(name)
        self.refuse((values < lowest) | (values > highest), f"{name} is not {lowest} to {highest}")
        return values

    def text(self, name: str) -> Texts:
        """A column of names, without their quotes and padding."""
        default = self._defaults.get(name, "")
        texts = self._columns.get(name, [""] * len(self))
        return cast(Texts, np.array([_unquoted(text) or default for text in texts], TEXT))

    def refuse(self, wrong: Bools, problem: str) -> None:
        """Raise an error with the line of the first record marked `wrong`, if any."""
        if wrong.any():
            line = self.rows[int(wrong.argmax())] + 1
            raise InvalidInputError(f"line {line}, in the {self.kind} data: {problem}")


def _unquoted(field: str) -> str:
    text = field[1:-1].strip() if field.startswith(("'", '"')) else field
    return text if text.isascii() else text.translate(_LATIN_1)


def _fortran_number(text: str) -> float:
    try:
        return float(_unquoted(text).upper().replace("D", "E"))
    except ValueError:
        return np.nan
