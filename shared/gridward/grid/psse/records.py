"""A section's records as named columns."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from gridward.arrays import Bools, Floats, Ints, Texts
from gridward.errors import InvalidInputError
from gridward.grid.psse.fields import as_numbers, regular_numbers, split_fields, unquoted
from gridward.grid.table import TEXT

_NOT_NUMBERS = ("_", "NAME", "ID", "CKT", "LABEL")
_LARGEST = 1e15
"""Some programs write an unlimited value as the largest float."""


class Records:
    """Lines of one kind. `layout` names their leading fields; `NAME=1` gives a default."""

    def __init__(self, kind: str, layout: str, lines: Sequence[str], rows: Sequence[int]) -> None:
        self.kind, self.rows = kind, rows
        self._lines = [lines[row] for row in rows]
        declared = enumerate(field.partition("=") for field in layout.split())
        self._fields = {name: (position, default) for position, (name, _, default) in declared}
        numeric = [at for name, (at, _) in self._fields.items() if name not in _NOT_NUMBERS]
        self._numbers = regular_numbers(self._lines, numeric)
        self._split = [] if self._numbers else list(map(split_fields, self._lines))
        self._check_version()

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Floats:
        """A column of numbers. One that this version lacks is all zeros."""
        if name not in self._fields:
            return np.zeros(len(self))
        position, default = self._fields[name]
        if self._numbers and position in self._numbers:
            return np.clip(self._numbers[position], -_LARGEST, _LARGEST)
        texts = self._column(position)
        values = as_numbers([text or default for text in texts])
        takes_default = np.array([bool(default) and not text for text in texts], bool)
        if (wrong := ~np.isfinite(values) & ~takes_default).any():
            text = texts[wrong.argmax()][:40]
            problem = f"is {text!a}, not a number" if text else "is missing"
            self.refuse(wrong, f"{name} {problem}")
        return np.clip(values, -_LARGEST, _LARGEST)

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
        position, default = self._fields[name]
        fields = self._column(position)
        texts = {field: unquoted(field) or default for field in set(fields)}
        return cast(Texts, np.array([texts[field] for field in fields], TEXT))

    def refuse(self, wrong: Bools, problem: str) -> None:
        """Raise an error with the line of the first record marked `wrong`, if any."""
        if wrong.any():
            line = self.rows[int(wrong.argmax())] + 1
            raise InvalidInputError(f"line {line}, in the {self.kind} data: {problem}")

    def _check_version(self) -> None:
        """Fields that have shifted would be read as others, and a status would be missed."""
        if "LABEL" in self._fields and self._lines:
            label = split_fields(self._lines[0])[self._fields["LABEL"][0] :][:1]
            is_number = bool(label) and label != ["0"] and label[0].lstrip("+-.")[:1].isdigit()
            self.refuse(
                np.array([is_number]),
                "a number stands where a name belongs: is the version in the first line right?",
            )

    def _column(self, position: int) -> list[str]:
        split = self._split or (line.split(",", position + 1) for line in self._lines)
        return [fields[position].strip() if position < len(fields) else "" for fields in split]
