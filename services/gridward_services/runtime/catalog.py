"""A table of resources that never change."""

from typing import Any, Generic, TypeVar

import sqlalchemy as sql
from google.protobuf.message import Message
from sqlalchemy import Connection

from gridward.errors import NotFoundError
from gridward_services.runtime.database import lock
from gridward_services.runtime.tables import (
    METADATA,
    MessageColumn,
    checked_key,
    page_of,
    sequence_column,
)

Resource = TypeVar("Resource", bound=Message)


class Catalog(Generic[Resource]):
    """Messages with a `name` and a `create_time`."""

    def __init__(self, collection: str, kind: type[Resource]) -> None:
        self._table = sql.Table(
            collection,
            METADATA,
            sequence_column(),
            sql.Column("name", sql.String, nullable=False, unique=True),
            sql.Column("resource", MessageColumn(kind), nullable=False),
        )

    def add(self, connection: Connection, resource: Resource) -> Resource:
        """Record a resource, or return the one that already has its name."""
        fields: Any = resource
        lock(connection, fields.name)
        if existing := self._find(connection, fields.name):
            return existing
        fields.create_time.GetCurrentTime()
        connection.execute(self._table.insert().values(name=fields.name, resource=resource))
        return resource

    def get(self, connection: Connection, name: str) -> Resource:
        """The resource of that name."""
        if resource := self._find(connection, checked_key(name, "name")):
            return resource
        raise NotFoundError(f"there is no '{name}'; names look like {self._table.name}/ID")

    def page(self, connection: Connection, request: Any) -> tuple[list[Resource], str]:
        """One page of resources."""
        rows, token = page_of(connection, self._table.select(), request)
        return [row.resource for row in rows], token

    def _find(self, connection: Connection, name: str) -> Resource | None:
        query = sql.select(self._table.c.resource).where(self._table.c.name == name)
        return connection.execute(query).scalar()
