"""Which artifacts the database names.

Tables are found by asking the database, and every cell is searched as bytes, so a table or a
message field that is added later counts without being listed anywhere.
"""

import re
from collections.abc import Container, Iterator
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from gridward_services.runtime.ledger import LEDGER

_ID_DIGITS = 64
_DIGITS = re.compile(rb"[0-9a-f]{%d,}" % _ID_DIGITS)
_ROWS_AT_ONCE = 16  # a job's row holds its request, which can be large


def tables_of(connection: Connection) -> list[sql.Table]:
    """Those with data, each after the tables that it refers to."""
    found = sql.MetaData()
    found.reflect(connection)
    return [table for table in found.sorted_tables if table.name != "alembic_version"]


def rows_of(connection: Connection, table: sql.Table) -> Iterator[sql.Row[Any]]:
    """A few at a time, in the order of the primary key."""
    query = table.select().order_by(*table.primary_key)
    yield from connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE))


def named_in(connection: Connection, known: Container[str]) -> set[str]:
    """Those of the known ids that stand in any row, the ledger's aside."""
    return {
        candidate
        for table in tables_of(connection)
        if table.name != LEDGER.name
        for row in rows_of(connection, table)
        for cell in row
        for candidate in _candidates(cell)
        if candidate in known
    }


def _candidates(cell: object) -> Iterator[str]:
    # The byte next to an id can look like a digit too: in a message, field 6 starts with "2".
    for run in _DIGITS.finditer(cell if isinstance(cell, bytes) else str(cell).encode()):
        digits = run.group().decode()
        for start in range(len(digits) - _ID_DIGITS + 1):
            yield digits[start : start + _ID_DIGITS]
