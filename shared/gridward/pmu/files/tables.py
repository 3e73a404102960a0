"""What CSV and Parquet files have in common: named columns, read a block of rows at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gridward.arrays import Bools, Floats, Ints, Singles
from gridward.errors import InvalidInputError
from gridward.pmu.files.labels import Label

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_SPACES = " \u00a0\u202f'"
_SHOWN_CHARACTERS = 60


@dataclass(frozen=True)
class Block:
    """Some rows. A column is an Arrow array, of text or of the type that its file gives it."""

    columns: dict[int, Any]
    rows: int
    where: Callable[[int], str]
    """A row's place in the file, as `line 12`."""
    decimal_mark: str = ""
    """Empty if the file's first rows did not show it."""

    def refuse(self, wrong: Bools, column: int, problem: str) -> None:
        """Raise an error about the first cell marked `wrong`, if any."""
        if wrong.any():
            row = int(wrong.argmax())
            cell = self.texts(column)[row].as_py()[:_SHOWN_CHARACTERS]
            raise InvalidInputError(
                f"{self.where(row)}, column {column + 1}: '{cell}' {problem}", "recording"
            )

    def only(self, kept: Bools) -> "Block":
        """Those rows."""
        rows = np.flatnonzero(kept)
        columns = {at: it.take(rows) for at, it in self.columns.items()}
        return Block(columns, len(rows), lambda row: self.where(int(rows[row])), self.decimal_mark)

    def texts(self, column: int) -> Any:
        """Trimmed, and empty where missing."""
        return pc.utf8_trim(self.columns[column].cast(pa.string()).fill_null(""), ' \t\u00a0"')

    def codes(self, column: int) -> tuple[list[str], Ints]:
        """The distinct texts, and which of them each row has."""
        encoded = self.texts(column).dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int64)

    def numbers(self, column: int) -> Floats:
        """NaN for a cell with no digit, such as a historian's `No Data`."""
        cells = self.columns[column]
        if not pa.types.is_string(cells.type):
            return floats(cells)
        texts = self.texts(column)
        values = parse_numbers(texts, self.decimal_mark)
        if np.isnan(values).any():
            unread = np.isnan(values) & matches(texts, r"^[^#]*\pN")
            self.refuse(unread & ~matches(texts, r"#(IN[DF]|QNAN)"), column, "is not a number")
        return values

    def matrix(self, columns: Sequence[int], out: Singles) -> None:
        """Write those columns' numbers."""
        arrays = [self.columns[it] for it in columns]
        if columns and all(pa.types.is_float32(it.type) for it in arrays):
            batch = pa.RecordBatch.from_arrays(arrays, [""] * len(arrays))
            out[:] = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
            return
        for at, column in enumerate(columns):
            out[:, at] = self.numbers(column)


class Table(Protocol):
    """A file of rows."""

    labels: list[Label]

    def blocks(self, texts: Sequence[int], numbers: Sequence[int] = ()) -> Iterator[Block]:
        """All its rows, from the first, with just those columns."""


def floats(cells: Any) -> Floats:
    """An Arrow array's values, with NaN for nulls."""
    return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def matches(texts: Any, pattern: str) -> Bools:
    """Which texts hold the pattern."""
    return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False))


def parse_numbers(texts: Any, decimal_mark: str = "") -> Floats:
    """NaN where a text is not one. Thousands may be grouped if the decimal mark is known."""
    try:
        if decimal_mark != ",":
            return floats(texts)
    except pa.ArrowInvalid:
        pass
    texts = pc.replace_substring(texts, "\u2212", "-")
    if decimal_mark:
        separator = f"[{_SPACES}{'.' if decimal_mark == ',' else ','}]"
        grouped = matches(
            texts, rf"^[+-]?[1-9]\d{{0,2}}({separator}\d{{3}})+(\{decimal_mark}\d*)?$"
        )
        if grouped.any():
            texts = pc.if_else(grouped, pc.replace_substring_regex(texts, separator, ""), texts)
    if decimal_mark != ".":
        texts = pc.replace_substring(texts, ",", ".")
    return floats(pc.if_else(matches(texts, NUMBER), texts, None))
