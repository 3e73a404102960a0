"""Each grid's latest snapshot."""

import sqlalchemy as sql
from sqlalchemy import Connection

from gridward.errors import InvalidInputError
from gridward.grid.model import Grid
from gridward.grid.snapshots import Switching, check_same_buses, differences, switched
from gridward.v1 import snapshot_pb2 as pb
from gridward.wire.messages import fields_of, from_message
from gridward_services.runtime.artifacts import Artifacts
from gridward_services.runtime.database import lock
from gridward_services.runtime.tables import METADATA, MessageColumn, checked_key, sequence_column
from gridward_services.simulation.catalog import GRIDS

SNAPSHOTS = sql.Table(
    "snapshots",
    METADATA,
    sequence_column(),
    sql.Column("grid", sql.String, nullable=False, index=True),
    sql.Column("request_id", sql.String, unique=True),
    sql.Column("resource", MessageColumn(pb.Snapshot), nullable=False),
)


def latest(connection: Connection, grid: str) -> pb.Snapshot:
    """Before any update, that is the grid itself, as revision 0."""
    query = sql.select(SNAPSHOTS.c.resource).where(SNAPSHOTS.c.grid == checked_key(grid, "grid"))
    found: pb.Snapshot | None = connection.execute(
        query.order_by(SNAPSHOTS.c.sequence.desc()).limit(1)
    ).scalar()
    return found or pb.Snapshot(grid=grid, artifact_id=GRIDS.get(connection, grid).artifact_id)


def update(
    connection: Connection, artifacts: Artifacts, request: pb.UpdateSnapshotRequest
) -> pb.Snapshot:
    """Under the grid's lock, so that changes sent at once through two replicas both count."""
    if not all({"equipment", "in_service"} <= fields_of(it).keys() for it in request.switchings):
        raise InvalidInputError("a switching needs its equipment and in_service", "switchings")
    lock(connection, f"snapshot {checked_key(request.grid, 'grid')}")
    same_request = SNAPSHOTS.c.request_id == checked_key(request.request_id, "request_id")
    if earlier := connection.execute(sql.select(SNAPSHOTS.c.resource).where(same_request)).scalar():
        if earlier.grid != request.grid:
            raise InvalidInputError("request_id was used for another request", "request_id")
        return earlier  # type: ignore[no-any-return]
    present = latest(connection, request.grid)
    start_id = (
        GRIDS.get(connection, request.state).artifact_id if request.state else present.artifact_id
    )
    base, start = (
        artifacts.load(Grid, it)
        for it in (GRIDS.get(connection, request.grid).artifact_id, start_id)
    )
    check_same_buses(base, start)
    start.require_faithful()
    grid = switched(start, [from_message(Switching, it) for it in request.switchings])
    snapshot = pb.Snapshot(
        grid=request.grid,
        revision=present.revision + 1,
        artifact_id=artifacts.save(grid),
        differences=differences(base, grid),
    )
    snapshot.update_time.GetCurrentTime()
    row = {"grid": request.grid, "request_id": request.request_id or None, "resource": snapshot}
    connection.execute(SNAPSHOTS.insert().values(row))
    return snapshot
