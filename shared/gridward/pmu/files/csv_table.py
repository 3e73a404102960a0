"""Delimited text, in blocks of whole lines, so that memory does not grow with the file."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from gridward.errors import InvalidInputError, TooLargeError
from gridward.pmu.files.csv_head import read_head
from gridward.pmu.files.limits import MAX_FILE_BYTES, MAX_LINE_BYTES, require_at_most
from gridward.pmu.files.tables import Block

BLOCK_BYTES = 2**22
_BLOCK_BYTES_A_COLUMN = 2**14
_MOST_BLOCK_BYTES = 2**25
_HEAD_BYTES = 2**17
_HEAD_LINES = 24
# Empty, or a comment, or a few words such as a footer. A row that was cut short is none of these.
_NOT_A_ROW = re.compile(r"\D*|\s*#.*|[^\W\d][^,;\t|]* [^,;\t|]*")


class CsvTable:
    """UTF-8, or that compressed as its suffix says. Any other byte in a name reads as U+FFFD."""

    def __init__(self, path: Path) -> None:
        self._path = path
        start, lines = b"", 0
        for _, chunk in self._chunks(_HEAD_BYTES):
            start += chunk
            lines += _count_lines(chunk)
            if lines >= _HEAD_LINES or len(start) > _MOST_BLOCK_BYTES:
                break
        self._head = read_head(start.decode("utf-8-sig", "replace"))
        self._data_offset = sum(map(len, start.splitlines(keepends=True)[: self._head.lines]))
        self.labels = self._head.labels

    def blocks(self, texts: Sequence[int], numbers: Sequence[int] = ()) -> Iterator[Block]:
        """Numbers come as text from a block that holds any unusual one."""
        size = min(max(BLOCK_BYTES, _BLOCK_BYTES_A_COLUMN * len(self.labels)), _MOST_BLOCK_BYTES)
        wanted = [*texts, *numbers]
        quick, careful = (
            pyarrow.csv.ConvertOptions(
                column_types={str(it): pa.string() for it in texts}
                | {str(it): kind for it in numbers},
                include_columns=list(map(str, wanted)),
                decimal_point=self._head.decimal_mark or ".",
                null_values=[""],
                check_utf8=False,
            )
            for kind in (pa.float32(), pa.string())
        )
        for offset, chunk in self._chunks(size, self._data_offset):
            if not chunk.isascii():
                chunk = chunk.decode(errors="replace").encode()
            if chunk.isspace():
                continue
            try:
                table = self._parse(chunk, quick)
            except pa.ArrowInvalid:
                table = self._parse_carefully(offset, chunk, careful)
            if table.num_rows:
                columns = dict(zip(wanted, table.combine_chunks().to_batches()[0], strict=True))
                where = partial(self._where, offset, chunk)
                yield Block(columns, table.num_rows, where, self._head.decimal_mark)

    def _parse(self, chunk: bytes, conversion: Any, on_ragged_row: Any = None) -> Any:
        names = list(map(str, range(len(self.labels))))
        return pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(chunk) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._head.delimiter,
                newlines_in_values=b'"' in chunk,
                invalid_row_handler=on_ragged_row,
            ),
            conversion,
        )

    def _parse_carefully(self, offset: int, chunk: bytes, conversion: Any) -> Any:
        ragged = []

        def on_ragged_row(row: Any) -> str:
            if _NOT_A_ROW.fullmatch(row.text) and len(row.text) < BLOCK_BYTES:
                return "skip"
            ragged.append(row)
            return "error"

        try:
            return self._parse(chunk, conversion, on_ragged_row)
        except pa.ArrowInvalid:
            if not ragged:
                raise
        row, lines = ragged[0], chunk.decode().replace("\r\n", "\n").replace("\r", "\n")
        before = f"\n{lines}\n".partition(f"\n{(row.text.splitlines() or [''])[0]}\n")[0]
        raise InvalidInputError(
            f"line {self._line_at(offset) + before.count(chr(10))} has {row.actual_columns} cells "
            f"where the others have {row.expected_columns}; the file is cut short or damaged",
            "recording",
        )

    def _chunks(self, size: int, offset: int = 0) -> Iterator[tuple[int, bytes]]:
        """Whole lines, with the offset of the first."""
        with pa.input_stream(self._path) as stream:
            stream.read(offset)
            rest = b""
            while data := stream.read(size):
                if (at := data.find(b"\0")) >= 0:
                    raise InvalidInputError(
                        f"byte {offset + len(rest) + at:,} is zero, so the file is damaged, or is "
                        "not CSV in UTF-8, Parquet, COMTRADE or a .c37 capture",
                        "recording",
                    )
                require_at_most(offset + len(data), MAX_FILE_BYTES, "bytes or more")
                end = _end_of_rows(data := rest + data)
                if end:
                    yield offset, data[:end]
                offset, rest = offset + end, data[end:]
                if len(rest) > MAX_LINE_BYTES:
                    raise TooLargeError(
                        f"the line at byte {offset:,} is past the limit of {MAX_LINE_BYTES:,} bytes"
                    )
            if rest:
                yield offset, rest

    def _line_at(self, offset: int) -> int:
        """Counted only for an error's message."""
        line = 1
        for start, chunk in self._chunks(BLOCK_BYTES):
            line += _count_lines(chunk[: offset - start])
            if start + len(chunk) >= offset:
                break
        return line

    def _where(self, offset: int, chunk: bytes, row: int) -> str:
        reader = csv.reader(io.StringIO(chunk.decode(), newline=""), delimiter=self._head.delimiter)
        try:
            next(islice((it for it in reader if len(it) == len(self.labels)), row, None), None)
        except csv.Error:
            return f"after line {self._line_at(offset) + reader.line_num - 2}"
        return f"line {self._line_at(offset) + reader.line_num - 1}"


def _count_lines(data: bytes) -> int:
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


def _end_of_rows(data: bytes) -> int:
    """After the last line break, or the last before an open quote."""
    end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
    if b'"' in data and np.count_nonzero(np.frombuffer(data, np.uint8, end) == ord('"')) % 2:
        return data.rfind(b"\n", 0, data.rfind(b'"', 0, end)) + 1 or end
    return end
