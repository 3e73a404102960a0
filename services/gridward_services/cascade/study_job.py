"""The job behind CreateStudy, and the table that it fills."""

from gridward.cascade.spec import StudySpec
from gridward.grid.model import Grid
from gridward.v1 import cascade_findings_pb2
from gridward.v1 import cascade_pb2 as pb
from gridward.wire.messages import from_message, to_message
from gridward_services.runtime.catalog import Catalog
from gridward_services.runtime.job_run import JobRun

STUDIES = Catalog("studies", pb.Study)


def run(job: JobRun) -> None:
    """The job's input is its `Study` message, less what only the chains can tell."""
    from gridward.cascade.study import StudyPlan

    described = pb.Study.FromString(job.input)
    grid = job.artifacts.load(Grid, described.grid_artifact_id)
    plan = StudyPlan(grid, from_message(StudySpec, described.spec))
    with job.shards(plan.runner_factory) as run_tasks:
        study = plan.carry_out(run_tasks)
    described.name = job.name.replace("operations/", "studies/")
    described.artifact_id = job.artifacts.save(study)
    described.summary.CopyFrom(to_message(cascade_findings_pb2.Summary, study.summary))
    job.succeed(lambda connection: STUDIES.add(connection, described))
