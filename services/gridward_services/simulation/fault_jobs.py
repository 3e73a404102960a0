"""The jobs behind ScreenFaults and CreateFaultDataset."""

from gridward.dynamics.data import Dynamics
from gridward.dynamics.screening import ScreeningPlan
from gridward.dynamics.spec import ScreeningSpec
from gridward.shortterm.dataset import FaultDatasetSpec
from gridward.shortterm.simulation import FaultPlan
from gridward.v1 import faults_pb2
from gridward.v1 import simulation_pb2 as pb
from gridward.wire.messages import from_message, to_message
from gridward_services.runtime.job_run import JobRun
from gridward_services.simulation.catalog import FAULT_DATASETS, grid_of
from gridward_services.simulation.dynamics import dynamics_of


def screen(job: JobRun) -> None:
    """The job's input is its request, with every default filled in and without its DYR file."""
    request = pb.ScreenFaultsRequest.FromString(job.input)
    grid, spec = grid_of(job, request.grid), from_message(ScreeningSpec, request.spec)
    dynamics = dynamics_of(pb.ScreenFaultsRequest.FromString(job.request), grid, spec.simulation)
    plan = ScreeningPlan(grid, spec, dynamics)
    with job.shards(plan.runner_factory) as run_tasks:
        screening = to_message(faults_pb2.Screening, plan.carry_out(run_tasks))
    job.succeed(lambda connection: screening)


def create_dataset(job: JobRun) -> None:
    """The job's input is its `FaultDataset` message, less what only the simulation can tell."""
    described = pb.FaultDataset.FromString(job.input)
    spec, stored_id = from_message(FaultDatasetSpec, described.spec), described.dynamics_artifact_id
    dynamics = job.artifacts.load(Dynamics, stored_id) if stored_id else None
    plan = FaultPlan(grid_of(job, described.grid), spec, dynamics)
    with job.shards(plan.runner_factory) as run_tasks:
        dataset = plan.carry_out(run_tasks)
    unstable = int(dataset.events.unstable.sum())
    outcome = pb.FaultDataset(
        name=job.name.replace("operations/", "fault_datasets/"),
        artifact_id=job.artifacts.save(dataset),
        stable_count=len(dataset.events) - unstable,
        unstable_count=unstable,
        failed_count=len(dataset.failures),
        audit=to_message(faults_pb2.Audit, dataset.audit),
        dynamics_assumed=dataset.dynamics_assumed,
        notes=dataset.notes,
    )
    described.MergeFrom(outcome)
    job.succeed(lambda connection: FAULT_DATASETS.add(connection, described))
