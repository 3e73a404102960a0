"""Audit records. A service keeps its own table, and only ever adds to it."""

import sqlalchemy as sql
from sqlalchemy import Connection

from gridward.v1 import access_pb2 as pb
from gridward_services.runtime.database import clock_s
from gridward_services.runtime.tables import METADATA, MessageColumn, page_of, sequence_column


class AuditLog:
    """One service's."""

    def __init__(self, table: str) -> None:
        self._table = sql.Table(
            table,
            METADATA,
            sequence_column(),
            sql.Column("resource", MessageColumn(pb.AuditRecord), nullable=False),
        )

    def record(
        self, connection: Connection, principal: str, action: str, subject: str, detail: str
    ) -> None:
        """In the transaction that makes the change."""
        record = pb.AuditRecord(principal=principal, action=action, subject=subject, detail=detail)
        record.time.FromMicroseconds(round(clock_s(connection) * 1e6))
        connection.execute(self._table.insert().values(resource=record))

    def page(
        self, connection: Connection, request: pb.ListAuditRecordsRequest
    ) -> pb.ListAuditRecordsResponse:
        """Newest first."""
        rows, token = page_of(connection, self._table.select(), request)
        return pb.ListAuditRecordsResponse(
            records=[row.resource for row in rows], next_page_token=token
        )
