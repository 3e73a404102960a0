"""Zip files: reading nested ones within limits, and making one of several files."""

import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from gridward.errors import InvalidInputError, TooLargeError
from gridward.interruption import checkpoint

MAX_EXPANDED_BYTES = 2**30
MAX_FILES = 2000
MAX_DEPTH = 4
MAX_RATIO = 200
"""CGMES shrinks 10 to 50 times."""
NEARBY = "(nearby)/"
"""The folder, in a bundle, of files that were found beside those given."""
_ALWAYS_ALLOWED_BYTES = 16 * 2**20
_CHUNK_BYTES = 2**20
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError)

Member = tuple[str, Iterator[bytes]]


def bundle(files: Iterable[tuple[str, bytes]]) -> bytes:
    """One zip of the files, which are not compressed again."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in dict(files).items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()


def check_file_count(count: int) -> None:
    """Refuse a model of too many files."""
    if count > MAX_FILES:
        raise TooLargeError(f"a model may have at most {MAX_FILES:,} files")


def members(data: bytes, suffix: str) -> list[Member]:
    """The path and chunks of each file with a suffix. Limits are checked before any is read."""
    room_bytes = min(MAX_EXPANDED_BYTES, max(_ALWAYS_ALLOWED_BYTES, MAX_RATIO * len(data)))
    found, archives, count = [], [("", data, 1)], 0
    while archives:
        folder, content, depth = archives.pop(0)
        archive = _opened(folder, content)
        count += len(archive.infolist())
        check_file_count(count)
        if depth > MAX_DEPTH:
            raise TooLargeError(f"zips may be nested at most {MAX_DEPTH} deep")
        for entry in archive.infolist():
            path, kind = folder + entry.filename, PurePosixPath(entry.filename).suffix.lower()
            # macOS adds a `._` file of its own for each.
            if kind not in (suffix, ".zip") or PurePosixPath(path).name.startswith("._"):
                continue
            room_bytes -= entry.file_size
            if room_bytes < 0:
                raise TooLargeError(
                    f"a zip may expand to at most {MAX_EXPANDED_BYTES // 2**30} GiB, and "
                    f"{MAX_RATIO} times its size; {path} takes it past that"
                )
            if kind == ".zip":
                archives.append((f"{path}/", b"".join(_chunks(archive, entry)), depth + 1))
            else:
                found.append((path, _chunks(archive, entry)))
    return found


def _opened(folder: str, data: bytes) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(io.BytesIO(data))
    except _DAMAGED as error:
        name = folder.rstrip("/") or "it"
        raise InvalidInputError(f"{name} is not a zip, or is cut short: {error}") from None


def _chunks(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    # zipfile bounds what a read expands to only for these two methods.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InvalidInputError(f"{entry.filename} must be compressed with Deflate")
    try:
        with archive.open(entry) as file:
            while chunk := file.read(_CHUNK_BYTES):
                checkpoint()
                yield chunk
    except _DAMAGED as error:
        raise InvalidInputError(f"{entry.filename} cannot be unzipped: {error}") from None
