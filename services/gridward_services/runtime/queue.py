"""The job queue: a table of jobs, claimed under a lease.

Each claim raises the job's attempt number, and every later write names it. A worker that has lost
its lease, or whose job was cancelled, can therefore change nothing.

A lease runs out in two halves, and the second starts only when another worker sees that the first
has ended. Time in which nobody could reach the database is then not held against a job.
"""

import logging
import os
import socket
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import sqlalchemy as sql
from google.protobuf import any_pb2
from google.protobuf.message import Message
from google.rpc import status_pb2
from sqlalchemy import Connection

from gridward.errors import (
    BusyError,
    CancelledError,
    GridwardError,
    InvalidInputError,
    NotFoundError,
    WrongStateError,
)
from gridward.wire.status import to_status
from gridward_services.runtime.database import Database, clock_s, limit_idling, lock
from gridward_services.runtime.tables import (
    METADATA,
    MessageColumn,
    checked_key,
    page_of,
    sequence_column,
)

_log = logging.getLogger(__name__)
_FIRST_RETRY_DELAY_S = 1.0


class State(StrEnum):
    """Where a job stands."""

    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (State.QUEUED, State.RUNNING)

JOBS = sql.Table(
    "jobs",
    METADATA,
    sequence_column(),
    sql.Column("name", sql.String, nullable=False, unique=True),
    sql.Column("kind", sql.String, nullable=False),
    sql.Column("request_id", sql.String, unique=True),
    sql.Column("request", sql.LargeBinary, nullable=False),
    sql.Column("input", sql.LargeBinary, nullable=False),
    sql.Column("state", sql.String, nullable=False, index=True, default=State.QUEUED),
    sql.Column("attempt", sql.Integer, nullable=False, default=0),
    sql.Column("failures", sql.Integer, nullable=False, default=0),
    # When a queued job may start, or this half of a running one's lease ends.
    sql.Column("available_at_s", sql.Double, nullable=False, default=0.0),
    sql.Column("worker", sql.String, nullable=False, default=""),
    sql.Column("overdue", sql.Boolean, nullable=False, default=False),
    sql.Column("finished_shards", sql.Integer, nullable=False, default=0),
    sql.Column("total_shards", sql.Integer, nullable=False, default=0),
    sql.Column("response", MessageColumn(any_pb2.Any)),
    sql.Column("error", MessageColumn(status_pb2.Status)),
    sql.Column("created_at_s", sql.Double, nullable=False),
)
SHARDS = sql.Table(
    "job_shards",
    METADATA,
    sql.Column("job", sql.String, sql.ForeignKey("jobs.name"), primary_key=True),
    sql.Column("number", sql.Integer, primary_key=True),
    sql.Column("artifact_id", sql.String, nullable=False),
)

JobRow = sql.Row[Any]


class LeaseLostError(Exception):
    """The job was cancelled, or another worker has taken it."""


@dataclass(frozen=True)
class Queue:
    """The side of the queue that the services use, and claiming."""

    database: Database
    lease_s: float
    max_failures: int
    max_queued: int

    def enqueue(self, request: Any, job_input: Message) -> JobRow:
        """Add a job for an RPC's request, unless its `request_id` has been seen before."""
        kind = request.DESCRIPTOR.name.removesuffix("Request")
        request_id = checked_key(request.request_id, "request_id")
        content = request.SerializeToString(deterministic=True)
        with self.database.write() as connection:
            if request_id:
                lock(connection, f"request {request_id}")
                query = JOBS.select().where(JOBS.c.request_id == request_id)
                if earlier := connection.execute(query).first():
                    if (earlier.kind, earlier.request) != (kind, content):
                        raise InvalidInputError(
                            "request_id was used for another request", "request_id"
                        )
                    return earlier
            self._require_room(connection)
            insert = JOBS.insert().values(
                name=f"operations/{uuid.uuid4().hex[:16]}",
                kind=kind,
                request_id=request_id or None,
                request=content,
                input=job_input.SerializeToString(),
                created_at_s=clock_s(connection),
            )
            job = connection.execute(insert.returning(JOBS)).one()
        _log.info("%s (%s): accepted", job.name, kind, extra={"job": job.name})
        return job

    def counts(self) -> dict[State, int]:
        """Of the jobs that are not done."""
        query = sql.select(JOBS.c.state, sql.func.count()).where(JOBS.c.state.in_(UNFINISHED))
        with self.database.read() as connection:
            found = dict(connection.execute(query.group_by(JOBS.c.state)).tuples().all())
        return {state: found.get(state, 0) for state in UNFINISHED}

    def get(self, name: str) -> JobRow:
        """One job."""
        with self.database.read() as connection:
            return _find(connection, name)

    def page(self, request: Any) -> tuple[list[JobRow], str]:
        """One page of jobs."""
        with self.database.read() as connection:
            return page_of(connection, JOBS.select(), request)

    def cancel(self, name: str) -> None:
        """Stop a job, unless it is done. Its worker notices at its next heartbeat."""
        error = to_status(CancelledError(f"{name} was cancelled"))
        with self.database.write() as connection:
            if _find(connection, name, for_update=True).state in UNFINISHED:
                _update(connection, name, state=State.CANCELLED, error=error)

    def resume(self, name: str) -> JobRow:
        """Queue a cancelled or failed job again. One that is unfinished is left as it is."""
        with self.database.write() as connection:
            job = _find(connection, name, for_update=True)
            if job.state == State.SUCCEEDED:
                raise WrongStateError(f"{name} has already succeeded")
            if job.state in UNFINISHED:
                return job
            self._require_room(connection)
            return _update(
                connection, name, state=State.QUEUED, error=None, failures=0, available_at_s=0
            )

    def claim(self, only: str | None = None) -> "Lease | None":
        """Take the oldest job that is due, or whose worker has gone silent."""
        due = JOBS.select().where(JOBS.c.state.in_(UNFINISHED)).order_by(JOBS.c.sequence).limit(1)
        if only:
            due = due.where(JOBS.c.name == only)
        with self.transaction() as connection:
            now_s = clock_s(connection)
            due = due.where(JOBS.c.available_at_s <= now_s).with_for_update(skip_locked=True)
            while job := connection.execute(due).first():
                if job.state == State.RUNNING:
                    job = _update(connection, job.name, **self._after_silence(job, now_s))
                if job.state == State.QUEUED:
                    worker = f"{socket.gethostname()}:{os.getpid()}"
                    taken = self.renewed(now_s) | {"attempt": job.attempt + 1, "worker": worker}
                    return Lease(self, _update(connection, job.name, state=State.RUNNING, **taken))
        return None

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """For a worker, which must not keep a job's row locked if it freezes or is cut off."""
        with self.database.write() as connection:
            limit_idling(connection, self.lease_s)
            yield connection

    def renewed(self, now_s: float) -> dict[str, Any]:
        """The columns of a job whose worker has just been heard from."""
        return {"available_at_s": now_s + self.lease_s / 2, "overdue": False}

    def after_failure(self, job: JobRow, error: GridwardError, now_s: float) -> dict[str, Any]:
        """The columns of a job whose attempt failed: it is retried later, a few times."""
        failures = job.failures + 1
        return {
            "state": State.QUEUED if failures < self.max_failures else State.FAILED,
            "failures": failures,
            "error": to_status(error),
            "available_at_s": now_s + _FIRST_RETRY_DELAY_S * 2**job.failures,
        }

    def _after_silence(self, job: JobRow, now_s: float) -> dict[str, Any]:
        if not job.overdue:
            return self.renewed(now_s) | {"overdue": True}
        silence = GridwardError(
            f"the worker died, or lost touch with the database, after {job.finished_shards} of "
            f"{job.total_shards} shards; it may have run out of memory. See the log of {job.worker}"
        )
        return self.after_failure(job, silence, now_s)

    def _require_room(self, connection: Connection) -> None:
        lock(connection, "queue")
        queued = sql.select(sql.func.count()).where(JOBS.c.state == State.QUEUED)
        if connection.execute(queued).scalar_one() >= self.max_queued:
            raise BusyError(f"the queue holds {self.max_queued:,} jobs at most; try again later")


@dataclass(frozen=True)
class Lease:
    """One attempt at a job. Each write raises `LeaseLostError` unless the attempt still stands."""

    queue: Queue
    job: JobRow

    def renew(self, **progress: int) -> None:
        """Extend the lease."""
        with self.queue.transaction() as connection:
            self._fenced(connection, **self.queue.renewed(clock_s(connection)), **progress)

    def finished_shards(self) -> dict[int, str]:
        """The artifact of each shard that any attempt has finished."""
        with self.queue.database.read() as connection:
            rows = connection.execute(SHARDS.select().where(SHARDS.c.job == self.job.name))
            return {row.number: row.artifact_id for row in rows}

    def record_shard(self, number: int, artifact_id: str) -> None:
        """Note a shard whose artifact is already stored."""
        with self.queue.transaction() as connection:
            self._fenced(connection, finished_shards=JOBS.c.finished_shards + 1)
            row = {"job": self.job.name, "number": number, "artifact_id": artifact_id}
            connection.execute(SHARDS.insert().values(row))

    def forget_shards(self) -> None:
        """Have the next attempt start from nothing."""
        with self.queue.transaction() as connection:
            self._fenced(connection, finished_shards=0)
            forget_shards(connection, self.job.name)

    def succeed(self, record: Callable[[Connection], Message]) -> None:
        """Finish the job in the same transaction as `record`, which returns its response."""
        with self.queue.transaction() as connection:
            self._fenced(
                connection, state=State.SUCCEEDED, error=None, total_shards=JOBS.c.finished_shards
            )
            response = any_pb2.Any()
            response.Pack(record(connection))
            _update(connection, self.job.name, response=response)
            connection.execute(SHARDS.delete().where(SHARDS.c.job == self.job.name))

    def fail(self, error: GridwardError, *, retry: bool) -> None:
        """End this attempt with an error."""
        with self.queue.transaction() as connection:
            columns = self.queue.after_failure(self.job, error, clock_s(connection))
            self._fenced(connection, **(columns if retry else columns | {"state": State.FAILED}))

    def release(self, cause: GridwardError | None = None) -> None:
        """Hand the job back for another worker, without counting a failure."""
        shown = {"error": to_status(cause)} if cause else {}
        with self.queue.transaction() as connection:
            self._fenced(connection, state=State.QUEUED, available_at_s=0, **shown)

    def _fenced(self, connection: Connection, **columns: Any) -> None:
        update = JOBS.update().where(
            JOBS.c.name == self.job.name,
            JOBS.c.attempt == self.job.attempt,
            JOBS.c.state == State.RUNNING,
        )
        if connection.execute(update.values(columns)).rowcount != 1:
            raise LeaseLostError(self.job.name)


def forget_shards(connection: Connection, name: str) -> None:
    """Drop a job's progress."""
    _update(connection, name, finished_shards=0)
    connection.execute(SHARDS.delete().where(SHARDS.c.job == name))


def _find(connection: Connection, name: str, *, for_update: bool = False) -> JobRow:
    query = JOBS.select().where(JOBS.c.name == checked_key(name, "name"))
    if job := connection.execute(query.with_for_update() if for_update else query).first():
        return job
    raise NotFoundError(f"there is no job '{name}'")


def _update(connection: Connection, name: str, **columns: Any) -> JobRow:
    update = JOBS.update().where(JOBS.c.name == name).values(columns)
    return connection.execute(update.returning(JOBS)).one()
