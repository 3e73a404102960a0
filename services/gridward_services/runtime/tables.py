"""What every service's tables have in common: messages as columns, and paging."""

import base64
from typing import Any

import sqlalchemy as sql
from google.protobuf.message import Message
from sqlalchemy import Connection

from gridward.errors import InvalidInputError

METADATA = sql.MetaData()
MAX_KEY_CHARS = 128
_DEFAULT_PAGE_SIZE = 100
_MAX_PAGE_SIZE = 1000


class MessageColumn(sql.TypeDecorator[Any]):
    """A protobuf message in its wire form, which `buf breaking` keeps readable."""

    impl = sql.LargeBinary
    cache_ok = True

    def __init__(self, kind: type[Message]) -> None:
        super().__init__()
        self.kind = kind

    def process_bind_param(self, value: Message | None, dialect: sql.Dialect) -> bytes | None:
        return None if value is None else value.SerializeToString()

    def process_result_value(self, value: bytes | None, dialect: sql.Dialect) -> Message | None:
        return None if value is None else self.kind.FromString(value)


def sequence_column() -> sql.Column[int]:
    """The primary key, which gives the order of creation."""
    return sql.Column("sequence", sql.Integer, primary_key=True, autoincrement=True)


def checked_key(value: str, field: str) -> str:
    """A caller's text that is fit to store or look up. Postgres refuses NUL."""
    if len(value) > MAX_KEY_CHARS or not value.isprintable():
        raise InvalidInputError(
            f"{field} may have at most {MAX_KEY_CHARS} printable characters", field
        )
    return value


def page_of(connection: Connection, query: sql.Select[Any], request: Any) -> tuple[list[Any], str]:
    """The rows that a List request asks for, newest first, and the next page's token."""
    if request.page_size < 0:
        raise InvalidInputError("page_size cannot be negative", "page_size")
    size = min(request.page_size or _DEFAULT_PAGE_SIZE, _MAX_PAGE_SIZE)
    sequence = query.selected_columns.sequence
    if request.page_token:
        query = query.where(sequence < _sequence_in(request.page_token))
    rows = list(connection.execute(query.order_by(sequence.desc()).limit(size + 1)))
    if len(rows) <= size:
        return rows, ""
    return rows[:size], base64.urlsafe_b64encode(str(rows[size - 1].sequence).encode()).decode()


def _sequence_in(token: str) -> int:
    try:
        sequence = int(base64.urlsafe_b64decode(token))
    except ValueError:
        sequence = 0
    if not 0 < sequence < 2**31:
        raise InvalidInputError("page_token did not come from this list", "page_token")
    return sequence
