"""The simulation service's tables."""

from gridward.grid.model import Grid
from gridward.v1 import simulation_pb2 as pb
from gridward_services.runtime.catalog import Catalog
from gridward_services.runtime.job_run import JobRun

GRIDS = Catalog("grids", pb.Grid)
DATASETS = Catalog("datasets", pb.Dataset)
FAULT_DATASETS = Catalog("fault_datasets", pb.FaultDataset)


def grid_of(job: JobRun, name: str) -> Grid:
    """A stored grid, for a job."""
    with job.database.read() as connection:
        artifact_id = GRIDS.get(connection, name).artifact_id
    return job.artifacts.load(Grid, artifact_id)
