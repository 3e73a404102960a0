"""A detector with its threshold, test scores and origin, and how one is made from a dataset."""

from dataclasses import dataclass
from typing import ClassVar

from gridward.arrays import Floats
from gridward.grid.model import Grid
from gridward.longterm.config import TrainingConfig
from gridward.longterm.dataset import Dataset, DatasetSpec, Split
from gridward.longterm.detector import Detector
from gridward.longterm.features import Familiar, Scaler
from gridward.longterm.scores import Evaluation, Scores
from gridward.longterm.training import Checkpoint, Trainer
from gridward.pmu.phasors import Phasors
from gridward.thresholds import threshold_for


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that assessing a window needs."""

    FORMAT: ClassVar[str] = "long-term model"
    FORMAT_VERSION: ClassVar[int] = 1

    detector: Detector
    threshold: float
    """A window whose residual is above this is insecure."""
    familiar: Familiar
    evaluation: Evaluation
    losses: tuple[float, ...]
    device: str
    grid: Grid
    dataset_spec: DatasetSpec


def train_model(dataset: Dataset, config: TrainingConfig | None = None) -> Model:
    """Train, set the threshold and test, in this process."""
    run = TrainingRun(dataset, config or TrainingConfig())
    return run.finish(Trainer(run.inputs, run.config).train(run.config.total_epochs))


class TrainingRun:
    """Keeps the splits apart: training fits, validation sets the threshold, test only scores."""

    def __init__(self, dataset: Dataset, config: TrainingConfig) -> None:
        self.config, self._dataset = config, dataset
        windows = dataset.split(Split.TRAINING).windows
        self._scaler = Scaler.fit(windows)
        self._familiar = Familiar.of(windows)
        self.inputs = self._scaler(windows)
        """What a `Trainer` learns from."""

    def finish(self, checkpoint: Checkpoint) -> Model:
        """The model that a fully trained checkpoint gives."""
        dataset, rate = self._dataset, self.config.false_alarm_rate
        secure, test = dataset.split(Split.VALIDATION).windows, dataset.split(Split.TEST)
        frames = secure.vm_pu.shape[1]
        detector = Detector(secure.bus_ids, frames, self.config, self._scaler, checkpoint.weights)
        threshold = threshold_for(detector.reconstruct(secure).residual, rate)
        evaluation = Evaluation(
            windows=len(test.insecure),
            insecure_windows=int(test.insecure.sum()),
            detector=Scores.of(
                detector.reconstruct(test.windows).residual, threshold, test.insecure
            ),
            lowest_voltage=Scores.of(
                _voltage_sag(test.windows), threshold_for(_voltage_sag(secure), rate), test.insecure
            ),
        )
        return Model(
            detector,
            threshold,
            self._familiar,
            evaluation,
            checkpoint.losses,
            checkpoint.device,
            dataset.grid,
            dataset.spec,
        )


def _voltage_sag(windows: Phasors) -> Floats:
    """The baseline's alarm level: the lowest PMU voltage, averaged over the window, negated."""
    lowest_pu: Floats = windows.vm_pu.mean(axis=1, dtype=float).min(axis=-1)
    return -lowest_pu
