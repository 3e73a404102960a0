"""The jobs behind TrainRecoveryModel, UpdateRecoveryModel and CompareRecoveryMethods."""

from sqlalchemy import Connection

from gridward.shortterm.comparison import ComparisonSpec
from gridward.shortterm.config import RecoveryConfig
from gridward.shortterm.dataset import FaultDataset, LabelledEvents
from gridward.shortterm.model import RecoveryModel
from gridward.shortterm.splits import Split
from gridward.shortterm.training import RecoveryTraining
from gridward.shortterm.update import Update
from gridward.v1 import recovery_training_pb2, simulation_pb2
from gridward.v1 import training_pb2 as pb
from gridward.wire.messages import from_message, to_message
from gridward_services.runtime.job_run import JobRun
from gridward_services.training import registry


def train(job: JobRun) -> None:
    """The job's input is its `ModelVersion` message, less what only training can tell."""
    described = pb.ModelVersion.FromString(job.input)
    config = from_message(RecoveryConfig, described.recovery.config)
    dataset = job.artifacts.load(FaultDataset, described.dataset_artifact_id)
    training = RecoveryTraining(dataset, config, Split.of(dataset, config))
    with job.shards(training.runner_factory) as run_tasks:
        _store(job, described, training.carry_out(run_tasks))
    job.succeed(lambda connection: registry.register(connection, described))


def update(job: JobRun) -> None:
    """Likewise. The new version takes over only from the parent that it was compared with."""
    described, load = pb.ModelVersion.FromString(job.input), job.artifacts.load
    details = described.recovery
    retraining = Update(
        load(RecoveryModel, details.parent_artifact_id),
        load(FaultDataset, described.dataset_artifact_id),
        load(LabelledEvents, details.feedback_artifact_id),
    )
    with job.shards(retraining.runner_factory) as run_tasks:
        model, comparison = retraining.carry_out(run_tasks)
    _store(job, described, model)
    details.comparison.CopyFrom(to_message(recovery_training_pb2.Comparison, comparison))

    def record(connection: Connection) -> pb.ModelVersion:
        registry.lock_model(connection, described.model)
        still_parent = registry.get(connection, described.model).version == details.parent_version
        described.promoted = comparison.is_no_worse and still_parent
        return registry.register(connection, described)

    job.succeed(record)


def compare(job: JobRun) -> None:
    """The job's input is the dataset's description."""
    from gridward.shortterm.evaluation import ComparisonPlan

    spec = from_message(
        ComparisonSpec, pb.CompareRecoveryMethodsRequest.FromString(job.request).spec
    )
    artifact_id = simulation_pb2.FaultDataset.FromString(job.input).artifact_id
    plan = ComparisonPlan(job.artifacts.load(FaultDataset, artifact_id), spec)
    with job.shards(plan.runner_factory) as run_tasks:
        table = to_message(recovery_training_pb2.ComparisonTable, plan.carry_out(run_tasks))
    job.succeed(lambda connection: table)


def _store(job: JobRun, described: pb.ModelVersion, model: RecoveryModel) -> None:
    described.operation, described.device = job.name, "cpu"
    described.artifact_id = job.artifacts.save(model)
    described.recovery.channels[:] = model.channels
    described.recovery.dynamics_assumed = model.dynamics_assumed
    evaluation = to_message(recovery_training_pb2.RecoveryEvaluation, model.evaluation)
    described.recovery.evaluation.CopyFrom(evaluation)
