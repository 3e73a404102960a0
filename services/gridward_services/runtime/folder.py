"""Blobs as files."""

import os
import shutil
import tempfile
from pathlib import Path

from gridward.errors import UnavailableError


class Folder:
    """Each write goes to a temporary file, reaches the disk, and is then renamed into place."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def write(self, key: str, data: bytes) -> None:
        path = self._root / key
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._root, prefix=".writing-") as staging:
                partial = Path(staging) / path.name
                partial.write_bytes(data)
                _sync(partial)
                partial.replace(path)
            _sync(path.parent)
        except OSError as error:
            raise UnavailableError(f"cannot store an artifact: {error.strerror}") from error

    def read(self, key: str) -> bytes | None:
        try:
            return (self._root / key).read_bytes()
        except FileNotFoundError:
            return None

    def delete_under(self, prefix: str) -> None:
        shutil.rmtree(self._root / prefix, ignore_errors=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
