"""The job behind CreateDataset."""

from functools import partial

from gridward.longterm.dataset import DatasetSpec, Split
from gridward.longterm.plan import Plan
from gridward.longterm.shards import ShardRunner, join_shards, shard_tasks
from gridward.v1 import simulation_pb2 as pb
from gridward.wire.messages import from_message
from gridward_services.runtime.job_run import JobRun
from gridward_services.simulation.catalog import DATASETS, grid_of


def run(job: JobRun) -> None:
    """The job's input is its `Dataset` message, less what only the simulation can tell."""
    described = pb.Dataset.FromString(job.input)
    plan = Plan.of(grid_of(job, described.grid), from_message(DatasetSpec, described.spec))
    with job.shards(partial(ShardRunner, plan)) as run_tasks:
        dataset = join_shards(plan, run_tasks(shard_tasks(plan)))
    described.name = job.name.replace("operations/", "datasets/")
    described.artifact_id = job.artifacts.save(dataset)
    described.window_count = sum(len(part.windows) for part in dataset.parts)
    described.insecure_count = int(dataset.split(Split.TEST).insecure.sum())
    described.trajectory_frames = len(dataset.trajectory.frames)
    job.succeed(lambda connection: DATASETS.add(connection, described))
