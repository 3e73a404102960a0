"""When each artifact was last stored, which is how a writer and a clean-up take turns.

A writer enters an id here before it writes the file, and a clean-up deletes a file only while it
holds the id's lock and sees an old entry. So either the entry saves the file, or the write comes
after the deletion. A file's own time would not do: S3 cannot check it and delete in one step.
"""

import sqlalchemy as sql
from sqlalchemy import Connection

from gridward_services.runtime.database import Database, clock_s, lock
from gridward_services.runtime.tables import METADATA

LEDGER = sql.Table(
    "artifacts",
    METADATA,
    sql.Column("id", sql.String, primary_key=True),
    sql.Column("stored_at_s", sql.Double, nullable=False),
)


def enter(database: Database, artifact_id: str) -> None:
    """Note that an artifact is about to be stored, for the first time or again."""
    with database.write() as connection:
        _take_turn(connection, artifact_id)
        connection.execute(LEDGER.delete().where(LEDGER.c.id == artifact_id))
        connection.execute(LEDGER.insert().values(id=artifact_id, stored_at_s=clock_s(connection)))


def entries(connection: Connection) -> dict[str, float]:
    """Each id, and when it was last stored."""
    return {row.id: row.stored_at_s for row in connection.execute(LEDGER.select())}


def strike(connection: Connection, artifact_id: str, before_s: float) -> bool:
    """Drop an entry unless it is as new as that. If so, the file may go until the commit."""
    _take_turn(connection, artifact_id)
    entry = LEDGER.c.id == artifact_id
    if connection.execute(LEDGER.select().where(entry, LEDGER.c.stored_at_s >= before_s)).first():
        return False
    connection.execute(LEDGER.delete().where(entry))
    return True


def _take_turn(connection: Connection, artifact_id: str) -> None:
    lock(connection, f"artifact {artifact_id}")
