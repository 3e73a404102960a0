"""Files named by the SHA-256 of their content: in a folder embedded, in MinIO or S3 deployed."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from gridward import stored
from gridward.errors import CorruptDataError, InvalidInputError, NotFoundError
from gridward.stored import Storable, Stored
from gridward_services.runtime.settings import Settings

# The folders of keys: results, each job's shards, and writes that have not ended.
KEPT, SCRATCH, PARTIAL = "artifacts", "scratch", "partial"


class Blob(NamedTuple):
    """One entry of a listing."""

    key: str
    size_bytes: int
    written_at_s: float


class Blobs(Protocol):
    """Bytes by key. A reader sees the whole of a write or none of it."""

    def write(self, key: str, data: bytes) -> None: ...

    def read(self, key: str) -> bytes | None: ...

    def list_under(self, prefix: str) -> Iterator[Blob]: ...

    def delete(self, key: str) -> None: ...

    def delete_under(self, prefix: str) -> None: ...


@dataclass(frozen=True)
class Artifacts:
    """One namespace of content-addressed files."""

    blobs: Blobs
    prefix: str = KEPT
    announce: Callable[[str], None] | None = None
    """Is told each id before it is written. See `ledger.py`."""

    @classmethod
    def open(cls, settings: Settings, announce: Callable[[str], None] | None = None) -> "Artifacts":
        """The store that the settings name."""
        if settings.s3_endpoint:
            from gridward_services.runtime.bucket import Bucket

            return cls(Bucket(settings), KEPT, announce)
        from gridward_services.runtime.folder import Folder

        return cls(Folder(settings.folder), KEPT, announce)

    def put(self, data: bytes) -> str:
        """Store bytes, and return their id."""
        artifact_id = hashlib.sha256(data).hexdigest()
        if self.announce:
            self.announce(artifact_id)
        self.blobs.write(f"{self.prefix}/{artifact_id}", data)
        return artifact_id

    def get(self, artifact_id: str) -> bytes:
        """The bytes with that id, checked against it."""
        if not re.fullmatch("[0-9a-f]{64}", artifact_id):
            raise InvalidInputError("an artifact id is 64 hexadecimal digits", "artifact_id")
        data = self.blobs.read(f"{self.prefix}/{artifact_id}")
        if data is None:
            raise NotFoundError(f"there is no artifact {artifact_id} in the store")
        if hashlib.sha256(data).hexdigest() != artifact_id:
            raise CorruptDataError(f"artifact {artifact_id} is damaged: its hash has changed")
        return data

    def save(self, value: Storable) -> str:
        """Store a grid, dataset or model."""
        return self.put(stored.to_bytes(value))

    def load(self, kind: type[Stored], artifact_id: str) -> Stored:
        """Read a grid, dataset or model."""
        return stored.from_bytes(kind, self.get(artifact_id))

    def scratch(self, owner: str) -> "Artifacts":
        """A namespace that can be cleared without touching anyone else's files."""
        return Artifacts(self.blobs, f"{SCRATCH}/{owner}")

    def listing(self) -> dict[str, Blob]:
        """The files of this namespace, by id."""
        blobs = self.blobs.list_under(self.prefix)
        return {blob.key.removeprefix(f"{self.prefix}/"): blob for blob in blobs}

    def clear(self) -> None:
        """Delete everything in this namespace."""
        self.blobs.delete_under(self.prefix)
