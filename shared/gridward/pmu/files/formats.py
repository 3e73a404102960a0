"""Picks a file's reader, and names the file in whatever goes wrong."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from gridward.errors import GridwardError, InvalidInputError, NotFoundError
from gridward.pmu.files.limits import MAX_FILE_BYTES, require_at_most
from gridward.pmu.files.options import ReadOptions
from gridward.pmu.recording import Recording

_PARQUET_START = b"PAR1"
_ZIP_START = b"PK\x03\x04"


def read_file(path: Path, options: ReadOptions | None) -> Recording:
    """By its suffix or its first bytes."""
    if not (path.is_file() or path.is_dir()):
        raise NotFoundError(f"there is no file {path}", "recording")
    try:
        require_at_most(path.stat().st_size, MAX_FILE_BYTES, "bytes")
        with np.errstate(all="ignore"):  # a value that overflows ends as NaN
            return replace(_read(path, options or ReadOptions()), file=path.name or str(path))
    except GridwardError as error:
        named = (
            str(error) if path.name in str(error)[: len(str(path)) + 1] else f"{path.name}: {error}"
        )
        raise type(error)(named, error.field) from None
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InvalidInputError(f"{path.name} cannot be read: {error}", "recording") from None


def _read(path: Path, options: ReadOptions) -> Recording:
    if path.is_dir():
        from gridward.pmu.files.folder import read_folder

        return read_folder(path, lambda it: read_file(it, options))
    suffix = path.suffix.lower()
    if suffix == ".c37":
        from gridward.pmu.c37.capture import read_capture

        return read_capture(path)
    if suffix in (".cfg", ".cff", ".dat"):
        from gridward.pmu.files.comtrade_file import read_comtrade, sibling

        if header := sibling(path, ".cfg") if suffix == ".dat" else path:
            return read_comtrade(header, options)
    from gridward.pmu.files.csv_table import CsvTable
    from gridward.pmu.files.exports import read_table

    with path.open("rb") as file:
        start = file.read(4)
    if start == _ZIP_START:
        raise InvalidInputError("it is a workbook or a zip; save the table as CSV", "recording")
    if start == _PARQUET_START or suffix == ".parquet":
        from gridward.pmu.files.parquet_table import ParquetTable

        return read_table(ParquetTable(path), options)
    return read_table(CsvTable(path), options)
