"""Readers of recordings: table exports, COMTRADE and captures."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gridward.pmu.files.options import ReadOptions
    from gridward.pmu.recording import Recording


def read_recording(path: Path | str, options: "ReadOptions | None" = None) -> "Recording":
    """CSV, Parquet, COMTRADE or a C37.118 capture. A channel map's `file` gives the options."""
    from gridward.pmu.files.formats import read_file

    return read_file(Path(path), options)
