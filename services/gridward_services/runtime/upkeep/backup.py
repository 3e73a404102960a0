"""One moment of the database, with every artifact that it names, while the services run."""

import hashlib
import tempfile
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import sqlalchemy as sql
from sqlalchemy import Connection

from gridward.errors import CorruptDataError, InvalidInputError, NotFoundError, some_of
from gridward_services.runtime import ledger
from gridward_services.runtime.artifacts import Artifacts
from gridward_services.runtime.database import Database, clock_s
from gridward_services.runtime.folder import move_into_place
from gridward_services.runtime.queue import SHARDS
from gridward_services.runtime.upkeep import archive
from gridward_services.runtime.upkeep.references import named_in, rows_of, tables_of


def back_up(
    database: Database, artifacts: Artifacts, path: Path, *, skip_damaged: bool = False
) -> archive.Manifest:
    """Write a new file, whole or not at all, that only its owner can read."""
    if path.exists():
        raise InvalidInputError(f"{path} exists, and a backup replaces nothing")
    if not path.parent.is_dir():
        raise InvalidInputError(f"there is no folder {path.parent}")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}-") as folder:
        partial = Path(folder, path.name)
        partial.touch(0o600)
        with ZipFile(partial, "w", ZIP_DEFLATED, compresslevel=1) as file:
            manifest = _fill(file, database, artifacts)
        if manifest.left_out and not skip_damaged:
            raise CorruptDataError(
                f"rows name artifacts that are missing or damaged: {some_of(manifest.left_out)}. "
                "--skip-damaged backs up the rest"
            )
        move_into_place(partial, path)
    return manifest


def _fill(file: ZipFile, database: Database, artifacts: Artifacts) -> archive.Manifest:
    revision = database.revision()
    with database.snapshot() as connection:
        known, taken_at_s = set(ledger.entries(connection)), clock_s(connection)
        known.update(artifacts.listing())
        tables = {it.name: _add_table(file, connection, it) for it in tables_of(connection)}
        named = sorted(named_in(connection, known))
        shards = connection.execute(sql.select(SHARDS.c.job, SHARDS.c.artifact_id).distinct()).all()
    # A shard goes when its job ends, as one may have by now. The restored job computes it again.
    keys = [_add_artifact(file, artifacts.scratch(job), shard) for job, shard in shards]
    kept = {artifact_id: _add_artifact(file, artifacts, artifact_id) for artifact_id in named}
    manifest = archive.Manifest(
        format=archive.FORMAT,
        version=archive.FORMAT_VERSION,
        schema_revision=revision,
        taken_at_s=taken_at_s,
        tables=tables,
        artifacts=[key for key in (*keys, *kept.values()) if key],
        left_out=[artifact_id for artifact_id, key in kept.items() if not key],
    )
    file.writestr(archive.MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


def _add_table(file: ZipFile, connection: Connection, table: sql.Table) -> archive.SavedTable:
    row_format, digest, count = archive.row_format(table), hashlib.sha256(), 0
    with file.open(archive.member_of(table.name), "w", force_zip64=True) as member:
        for row in rows_of(connection, table):
            line = row_format.dump_json(tuple(row)) + b"\n"
            member.write(line)
            digest.update(line)
            count += 1
    return archive.SavedTable(columns=table.columns.keys(), rows=count, sha256=digest.hexdigest())


def _add_artifact(file: ZipFile, artifacts: Artifacts, artifact_id: str) -> str | None:
    """Its key, unless it is missing or damaged."""
    try:
        data = artifacts.get(artifact_id)
    except (NotFoundError, CorruptDataError):
        return None
    key = f"{artifacts.prefix}/{artifact_id}"
    file.writestr(key, data, ZIP_STORED)  # arrays of floats hardly shrink
    return key
