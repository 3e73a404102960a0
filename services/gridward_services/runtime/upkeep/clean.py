"""Removing the files that nothing needs, while the services run."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import sqlalchemy as sql

from gridward_services.runtime import ledger
from gridward_services.runtime.artifacts import KEPT, PARTIAL, SCRATCH, Artifacts, Blob, Blobs
from gridward_services.runtime.database import Database, clock_s
from gridward_services.runtime.queue import JOBS, State, forget_shards
from gridward_services.runtime.upkeep.references import named_in

_STOPPED = (State.FAILED, State.CANCELLED)


class Litter(StrEnum):
    """Why a file is not needed."""

    UNREFERENCED = "unreferenced"
    SHARD = "shard"
    PARTIAL = "partial"
    STRAY = "stray"
    """This database never stored it. It may be another's, reached by a wrong setting."""


@dataclass(frozen=True)
class Finding:
    """A file that is not needed, and whether it goes."""

    blob: Blob
    kind: Litter
    removed: bool = True


@dataclass(frozen=True)
class Cleaner:
    """`min_age_s` must exceed the time that an RPC takes between storing a file and naming it."""

    database: Database
    blobs: Blobs
    min_age_s: float
    dry_run: bool = False
    strays: bool = False
    stopped_jobs: bool = False

    def run(self) -> Iterator[Finding]:
        """Remove each file as it is found."""
        yield from self._artifacts()
        yield from self._shards()
        for blob in filter(self._is_old, self.blobs.list_under(PARTIAL)):
            yield self._remove(blob, Litter.PARTIAL)

    def _artifacts(self) -> Iterator[Finding]:
        before_s = self._settled_before_s()  # first: what is newer may be named after the search
        stored = Artifacts(self.blobs).listing()
        with self.database.snapshot() as connection:
            entries = ledger.entries(connection)
            known = stored.keys() | entries.keys()
            unnamed = known - named_in(connection, known)
        for artifact_id in sorted(unnamed):
            blob = stored.get(artifact_id)  # an entry has no file if its writer died first
            kind = Litter.UNREFERENCED if artifact_id in entries else Litter.STRAY
            if blob and kind is Litter.STRAY and not (self.strays and self._is_old(blob)):
                yield Finding(blob, kind, removed=False)
            elif entries.get(artifact_id, 0) < before_s and self._strike(artifact_id, before_s):
                yield from [Finding(blob, kind)] if blob else []

    def _settled_before_s(self) -> float:
        """Whoever stored a file before this time has named it by now, or never will."""
        running = sql.select(sql.func.min(JOBS.c.created_at_s)).where(JOBS.c.state == State.RUNNING)
        with self.database.read() as connection:
            before_s = clock_s(connection) - self.min_age_s
            return min(before_s, connection.scalar(running) or before_s)

    def _strike(self, artifact_id: str, before_s: float) -> bool:
        if self.dry_run:
            return True
        with self.database.write() as connection:
            if struck := ledger.strike(connection, artifact_id, before_s):
                self.blobs.delete(f"{KEPT}/{artifact_id}")
        return struck

    def _shards(self) -> Iterator[Finding]:
        by_job: dict[str, list[Blob]] = {}
        for blob in self.blobs.list_under(SCRATCH):
            job = blob.key.removeprefix(f"{SCRATCH}/").rpartition("/")[0]
            by_job.setdefault(job, []).append(blob)
        for job, shards in by_job.items():
            yield from self._shards_of(job, shards)

    def _shards_of(self, job: str, shards: list[Blob]) -> list[Finding]:
        query = sql.select(JOBS.c.state).where(JOBS.c.name == job)
        with self.database.read() as connection:
            state = connection.scalar(query)
        if state is None:
            return [
                self._remove(it, Litter.STRAY)
                if self.strays and self._is_old(it)
                else Finding(it, Litter.STRAY, removed=False)
                for it in shards
            ]
        if state in _STOPPED and self.stopped_jobs:
            with self.database.write() as connection:  # the lock holds off a resumption
                if connection.scalar(query.with_for_update()) not in _STOPPED:
                    return []
                if not self.dry_run:
                    forget_shards(connection, job)
                return self._clear(job, shards)
        return self._clear(job, shards) if state == State.SUCCEEDED else []

    def _clear(self, job: str, shards: list[Blob]) -> list[Finding]:
        if not self.dry_run:
            self.blobs.delete_under(f"{SCRATCH}/{job}")
        return [Finding(blob, Litter.SHARD) for blob in shards]

    def _remove(self, blob: Blob, kind: Litter) -> Finding:
        if not self.dry_run:
            self.blobs.delete(blob.key)
        return Finding(blob, kind)

    def _is_old(self, blob: Blob) -> bool:
        return blob.written_at_s < time.time() - self.min_age_s
