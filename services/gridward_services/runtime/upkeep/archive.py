"""A backup's format: a ZIP file of a manifest, each table as lines of JSON, and the artifacts.

An artifact's name ends in its SHA-256. The manifest has each table's.
"""

from typing import Annotated, Any

import sqlalchemy as sql
from pydantic import BaseModel, ConfigDict, StringConstraints, TypeAdapter

from gridward_services.runtime.artifacts import KEPT, SCRATCH

MANIFEST = "manifest.json"
FORMAT, FORMAT_VERSION = "gridward backup", 1

# A restore writes to these keys, so none may lead out of the store.
_KEY = rf"^({KEPT}|{SCRATCH}/operations/[0-9a-f]+)/[0-9a-f]{{64}}$"
_CELLS = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants")


class Header(BaseModel):
    """What the manifest of every version starts with."""

    format: str
    version: int


class SavedTable(BaseModel):
    """One table's entry."""

    columns: list[str]
    rows: int
    sha256: str


class Manifest(Header):
    """All that a backup holds."""

    schema_revision: str
    taken_at_s: float
    tables: dict[str, SavedTable]
    artifacts: list[Annotated[str, StringConstraints(pattern=_KEY)]]
    left_out: list[str]
    """Artifacts that rows name, but that were already missing or damaged."""


def member_of(table: str) -> str:
    """Where a table is in the file."""
    return f"tables/{table}.jsonl"


def row_format(table: sql.Table) -> TypeAdapter[tuple[Any, ...]]:
    """A row as a JSON array, by the types of its columns."""
    cells = tuple(column.type.python_type | None for column in table.columns)
    return TypeAdapter(tuple[cells], config=_CELLS)  # type: ignore[valid-type]
