"""Small contents for the stores."""

from gridward.v1 import simulation_pb2
from gridward_services.runtime.artifacts import KEPT, PARTIAL, SCRATCH
from gridward_services.simulation.catalog import GRIDS


def add_grid(stores, data):
    """A row that names these bytes."""
    artifact_id = stores.artifacts.put(data)
    described = simulation_pb2.Grid(name=f"grids/{artifact_id[:16]}", artifact_id=artifact_id)
    with stores.database.write() as connection:
        return GRIDS.add(connection, described)


def keys_in(stores):
    blobs = stores.artifacts.blobs
    return {blob.key for prefix in (KEPT, SCRATCH, PARTIAL) for blob in blobs.list_under(prefix)}
