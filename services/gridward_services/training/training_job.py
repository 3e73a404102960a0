"""The job behind TrainModel. Each step trains some epochs and returns a checkpoint."""

from functools import partial

import torch

from gridward import stored
from gridward.arrays import Singles
from gridward.longterm.building import TrainingRun
from gridward.longterm.config import TrainingConfig
from gridward.longterm.criteria import MarginCriteria
from gridward.longterm.dataset import Dataset
from gridward.longterm.recordings import Recordings
from gridward.longterm.training import Checkpoint, Trainer
from gridward.v1 import training_pb2 as pb
from gridward.wire.messages import from_message, to_message
from gridward_services.runtime.job_run import JobRun
from gridward_services.training import registry

_MOST_STEPS = 20


class StepRunner:
    """Trains up to a given epoch, from the checkpoint before."""

    def __init__(self, inputs: Singles, config: TrainingConfig) -> None:
        torch.set_num_threads(1)
        self._trainer = Trainer(inputs, config)

    def __call__(self, task: tuple[int, bytes]) -> bytes:
        until_epoch, previous = task
        checkpoint = stored.from_bytes(Checkpoint, previous) if previous else None
        return stored.to_bytes(self._trainer.train(until_epoch, checkpoint))


def run(job: JobRun) -> None:
    """The job's input is its `ModelVersion` message, less what only training can tell."""
    torch.set_num_threads(1)
    described = pb.ModelVersion.FromString(job.input)
    config = from_message(TrainingConfig, described.config)
    load, artifact_id = job.artifacts.load, described.dataset_artifact_id
    data = load(Dataset, artifact_id) if described.grid else load(Recordings, artifact_id)
    training = TrainingRun(data, config, from_message(MarginCriteria, described.criteria))
    stride = -(-config.total_epochs // _MOST_STEPS)
    steps = [*range(stride, config.total_epochs, stride), config.total_epochs]
    last = job.run_steps(partial(StepRunner, training.inputs, config), steps)
    model = training.finish(stored.from_bytes(Checkpoint, last))
    outcome = pb.ModelVersion(
        pmu_buses=model.detector.pmu_buses,
        window_frames=model.detector.window_frames,
        threshold=model.threshold,
        evaluation=to_message(pb.Evaluation, model.evaluation) if model.evaluation else None,
        operation=job.name,
        device=model.device,
        artifact_id=job.artifacts.save(model),
    )
    described.MergeFrom(outcome)
    job.succeed(lambda connection: registry.register(connection, described))
