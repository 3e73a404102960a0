"""Parquet, a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from gridward.pmu.files.labels import label_of
from gridward.pmu.files.limits import MAX_SIGNALS, MAX_VALUES, require_at_most
from gridward.pmu.files.tables import Block

_BLOCK_VALUES = 2**21


class ParquetTable:
    """Columns of lists, structures or bytes are passed over."""

    def __init__(self, path: Path) -> None:
        self._file = pyarrow.parquet.ParquetFile(path, pre_buffer=False)
        self._names = [
            it.name
            for it in self._file.schema_arrow
            if not (pa.types.is_nested(it.type) or pa.types.is_binary(it.type))
        ]
        require_at_most(len(self._names), MAX_SIGNALS, "columns")
        require_at_most(self._file.metadata.num_rows * len(self._names), MAX_VALUES, "values")
        self.labels = [label_of(it) for it in self._names]

    def blocks(self, texts: Sequence[int], numbers: Sequence[int] = ()) -> Iterator[Block]:
        """Each column has the type that the file gives it."""
        names = {it: self._names[it] for it in [*texts, *numbers]}
        rows, before = max(_BLOCK_VALUES // max(len(names), 1), 256), 0
        for batch in self._file.iter_batches(rows, columns=list(names.values())):
            batch.validate(full=True)
            columns = {at: _plain(batch.column(name)) for at, name in names.items()}
            yield Block(columns, batch.num_rows, partial(_where, before))
            before += batch.num_rows


def _plain(cells: Any) -> Any:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    is_text = pa.types.is_large_string(cells.type) or pa.types.is_string_view(cells.type)
    return cells.cast(pa.string()) if is_text else cells


def _where(before: int, row: int) -> str:
    return f"row {before + row + 1}"
