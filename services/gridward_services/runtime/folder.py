"""Blobs as files."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gridward.errors import UnavailableError
from gridward_services.runtime.artifacts import PARTIAL, Blob


class Folder:
    """Each write goes to a temporary file, reaches the disk, and is then renamed into place."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def write(self, key: str, data: bytes) -> None:
        path, partial = self._root / key, self._root / PARTIAL / uuid.uuid4().hex
        with _translated("store"):
            for folder in (path.parent, partial.parent):
                folder.mkdir(parents=True, exist_ok=True)
            try:
                partial.write_bytes(data)
                move_into_place(partial, path)
            finally:
                partial.unlink(missing_ok=True)

    def read(self, key: str) -> bytes | None:
        with _translated("read"), suppress(FileNotFoundError):
            return (self._root / key).read_bytes()
        return None

    def list_under(self, prefix: str) -> Iterator[Blob]:
        for folder, _, names in os.walk(self._root / prefix):
            for path in (Path(folder, name) for name in names):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    key = path.relative_to(self._root).as_posix()
                    yield Blob(key, status.st_size, status.st_mtime)

    def delete(self, key: str) -> None:
        with _translated("delete"):
            (self._root / key).unlink(missing_ok=True)

    def delete_under(self, prefix: str) -> None:
        shutil.rmtree(self._root / prefix, ignore_errors=True)


def move_into_place(partial: Path, path: Path) -> None:
    """Rename a file so that, even after a power cut, it is there whole or not at all."""
    _sync(partial)
    partial.replace(path)
    _sync(path.parent)


@contextmanager
def _translated(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"cannot {action} an artifact: {error.strerror}") from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
