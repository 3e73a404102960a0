"""A backup into empty stores: all of it is checked, then the files go in, and last the rows."""

import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import sqlalchemy as sql
from pydantic import ValidationError
from sqlalchemy import Connection

from gridward.errors import CorruptDataError, WrongStateError, some_of
from gridward_services.runtime.artifacts import KEPT, SCRATCH, Blobs
from gridward_services.runtime.database import Database
from gridward_services.runtime.queue import JOBS, SHARDS, State, forget_shards
from gridward_services.runtime.upkeep import archive
from gridward_services.runtime.upkeep.references import tables_of

_ROWS_AT_ONCE = 100
# What `zipfile` raises on damage. An offset before the file's start is an OSError.
_DAMAGE = (BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError, zlib.error)


def verify(path: Path) -> archive.Manifest:
    """Read all of a backup, and check each part against its SHA-256."""
    with _opened(path) as (_, manifest):
        return manifest


def restore(database: Database, blobs: Blobs, path: Path) -> archive.Manifest:
    """One that is interrupted shows nothing, and can be run again."""
    with _opened(path) as (file, manifest):
        with database.read() as connection:
            tables = tables_of(connection)
            _require_same_schema(manifest, database.revision(), tables)
            _require_no_rows(connection, tables)
        present = {blob.key for prefix in (KEPT, SCRATCH) for blob in blobs.list_under(prefix)}
        if others := present - set(manifest.artifacts):
            raise WrongStateError(f"the artifact store is not empty: it has {min(others)}")
        for key in manifest.artifacts:
            blobs.write(key, file.read(key))
        with database.write() as connection:
            _keep_writers_out(connection, tables)
            _require_no_rows(connection, tables)
            for table in tables:
                with file.open(archive.member_of(table.name)) as lines:
                    _load(connection, table, lines)
            _requeue(connection, set(manifest.artifacts))
    return manifest


@contextmanager
def _opened(path: Path) -> Iterator[tuple[ZipFile, archive.Manifest]]:
    with path.open("rb") as raw:
        try:
            file = ZipFile(raw)
            manifest = _checked_manifest(file)
        except _DAMAGE as error:
            cause = str(error).partition("\n")[0]
            raise CorruptDataError(f"{path} is cut short, damaged or no backup: {cause}") from None
        yield file, manifest


def _checked_manifest(file: ZipFile) -> archive.Manifest:
    if any(it.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for it in file.infolist()):
        raise BadZipFile("unknown compression")
    text = file.read(archive.MANIFEST)
    header = archive.Header.model_validate_json(text)
    if (header.format, header.version) != (archive.FORMAT, archive.FORMAT_VERSION):
        raise CorruptDataError(
            f"expected a {archive.FORMAT} in format version {archive.FORMAT_VERSION}, "
            f"but found a {header.format} in version {header.version}"
        )
    manifest = archive.Manifest.model_validate_json(text)
    digests = {archive.member_of(name): table.sha256 for name, table in manifest.tables.items()}
    digests |= {key: key.rpartition("/")[2] for key in manifest.artifacts}
    for name, expected in digests.items():
        member: Any
        with file.open(name) as member:
            if hashlib.file_digest(member, "sha256").hexdigest() != expected:
                raise BadZipFile(f"the hash of {name} has changed")
    return manifest


def _require_same_schema(
    manifest: archive.Manifest, revision: str, tables: list[sql.Table]
) -> None:
    saved = {(name, *table.columns) for name, table in manifest.tables.items()}
    differing = saved ^ {(table.name, *table.columns.keys()) for table in tables}
    if differing or manifest.schema_revision != revision:
        names = some_of(sorted({name for name, *_ in differing})) or "none"
        raise WrongStateError(
            f"the backup has schema revision {manifest.schema_revision} and the database "
            f"{revision} (tables that differ: {names}); restore it with the release that made it"
        )


def _require_no_rows(connection: Connection, tables: list[sql.Table]) -> None:
    if used := [it.name for it in tables if connection.execute(it.select().limit(1)).first()]:
        raise WrongStateError(f"the database is not empty: it has rows in {some_of(used)}")


def _keep_writers_out(connection: Connection, tables: list[sql.Table]) -> None:
    if connection.dialect.name == "postgresql":
        names = ", ".join(map(connection.dialect.identifier_preparer.format_table, tables))
        connection.exec_driver_sql(f"LOCK TABLE {names} IN EXCLUSIVE MODE")


def _load(connection: Connection, table: sql.Table, lines: IO[bytes]) -> None:
    parse, columns = archive.row_format(table).validate_json, table.columns.keys()
    rows = (dict(zip(columns, parse(line), strict=True)) for line in lines)
    try:
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            connection.execute(table.insert(), batch)
    except (ValidationError, sql.exc.IntegrityError, sql.exc.DataError) as error:
        raise CorruptDataError(f"a row of {table.name} does not fit its table") from error
    # SQLite goes on from the largest key by itself.
    if connection.dialect.name == "postgresql" and (key := table.autoincrement_column) is not None:
        sequence = sql.func.pg_get_serial_sequence(table.name, key.name)
        connection.execute(sql.select(sql.func.setval(sequence, sql.func.max(key))))


def _requeue(connection: Connection, keys: set[str]) -> None:
    """No worker here has the jobs that were running."""
    running = JOBS.update().where(JOBS.c.state == State.RUNNING)
    connection.execute(running.values(state=State.QUEUED, available_at_s=0))
    shards = connection.execute(SHARDS.select()).all()
    for job in {it.job for it in shards if f"{SCRATCH}/{it.job}/{it.artifact_id}" not in keys}:
        forget_shards(connection, job)
