"""The job behind CompareDetectors."""

from gridward.grid.model import Grid
from gridward.longterm.comparison import DetectorComparisonSpec
from gridward.longterm.evaluation import DetectorPlan
from gridward.v1 import simulation_pb2
from gridward.v1 import training_pb2 as pb
from gridward.wire.messages import from_message, to_message
from gridward_services.runtime.job_run import JobRun


def run(job: JobRun) -> None:
    """The job's input lists the grids."""
    spec = from_message(
        DetectorComparisonSpec, pb.CompareDetectorsRequest.FromString(job.request).spec
    )
    described = simulation_pb2.ListGridsResponse.FromString(job.input).grids
    plan = DetectorPlan([job.artifacts.load(Grid, it.artifact_id) for it in described], spec)
    with job.shards(plan.runner_factory) as run_tasks:
        table = to_message(pb.DetectorTable, plan.carry_out(run_tasks))
    job.succeed(lambda connection: table)
