"""From a dataset, or from recordings, to a model."""

from dataclasses import replace

import numpy as np

from gridward.arrays import Floats
from gridward.errors import InvalidInputError
from gridward.longterm.assessment import Assessor
from gridward.longterm.config import TrainingConfig
from gridward.longterm.criteria import MarginCriteria
from gridward.longterm.dataset import Dataset, LabelledWindows, Split
from gridward.longterm.detector import Detector
from gridward.longterm.features import Familiar, Scaler
from gridward.longterm.live_margin import Base, MarginMeter
from gridward.longterm.model import Model
from gridward.longterm.recordings import Recordings
from gridward.longterm.regressor import Regressor
from gridward.longterm.scores import Evaluation, Scores
from gridward.longterm.strain import Strain
from gridward.longterm.training import Checkpoint, Trainer
from gridward.longterm.verdicts import Assessment, DetectorKind, Verdict
from gridward.pmu.phasors import Phasors
from gridward.thresholds import threshold_for


def train_model(
    data: Dataset | Recordings,
    config: TrainingConfig | None = None,
    criteria: MarginCriteria | None = None,
) -> Model:
    """Train, set the thresholds and test, in this process."""
    run = TrainingRun(data, config or TrainingConfig(), criteria)
    return run.finish(Trainer(run.inputs, run.config).train(run.config.total_epochs))


class TrainingRun:
    """Keeps the splits apart: training fits, validation sets the thresholds, test only scores."""

    def __init__(
        self,
        data: Dataset | Recordings,
        config: TrainingConfig,
        criteria: MarginCriteria | None = None,
    ) -> None:
        self.config, self._data, self._base = config, data, None
        if isinstance(data, Recordings):
            self._training, self._validation = data.windows()
        else:
            self._training, self._validation = (
                data.split(it, secure_only=True).windows
                for it in (Split.TRAINING, Split.VALIDATION)
            )
            self._base = Base(
                data.grid,
                criteria or MarginCriteria(),
                data.spec.insecure_below,
                data.spec.q_limits,
            )
            MarginMeter(
                self._base
            )  # a direction that the grid cannot take is refused before training
        self._scaler = Scaler.fit(self._training)
        self.inputs = self._scaler(self._training)
        """What a `Trainer` learns from."""

    def secure_only(self, checkpoint: Checkpoint) -> Model:
        """The model with just its autoencoder."""
        windows, config = self._training, self.config
        plain = Detector(
            windows.bus_ids, windows.vm_pu.shape[1], config, self._scaler, checkpoint.weights
        )
        strain = Strain.fit(windows.vm_pu, plain.reconstruct(windows).residual, config)
        detector = replace(plain, strain=strain)
        return Model(
            detector=detector,
            threshold=threshold_for(
                detector.reconstruct(self._validation).residual, config.false_alarm_rate
            ),
            familiar=Familiar.of(windows),
            losses=checkpoint.losses,
            device=checkpoint.device,
        )

    def finish(self, checkpoint: Checkpoint) -> Model:
        """The model that a fully trained checkpoint gives."""
        model, dataset = self.secure_only(checkpoint), self._data
        if isinstance(dataset, Recordings):
            return replace(model, rate_hz=dataset.rate_hz)
        model = replace(
            model,
            base=self._base,
            regressor=fit_regressor(dataset, self.config),
            dataset_spec=dataset.spec,
        )
        test, assessor = dataset.split(Split.TEST), Assessor(model)
        evaluation = Evaluation(
            windows=len(test.insecure),
            insecure_windows=int(test.insecure.sum()),
            detector=Scores.of(
                model.detector.reconstruct(test.windows).residual, model.threshold, test.insecure
            ),
            lowest_voltage=lowest_voltage_scores(
                self._validation, test, self.config.false_alarm_rate
            ),
            regressor=verdict_scores(
                assessor.assess_batch(test.windows, DetectorKind.REGRESSOR), test
            ),
            assessor=verdict_scores(assessor.assess_batch(test.windows), test),
        )
        return replace(model, evaluation=evaluation)


def fit_regressor(dataset: Dataset, config: TrainingConfig) -> Regressor:
    """On the training directions, with its threshold from the validation ones."""
    training, validation = dataset.split(Split.TRAINING), dataset.split(Split.VALIDATION)
    if not validation.insecure.any():
        raise InvalidInputError("the dataset has no insecure validation window", "dataset")
    return Regressor.fit(training, validation, config.miss_rate, config.seed)


def verdict_scores(assessments: list[Assessment], test: LabelledWindows) -> Scores:
    """Any verdict but "secure" is an alarm. Margins order the windows for the best threshold."""
    alarm = np.array([it.verdict is not Verdict.SECURE for it in assessments])
    percent = np.array([it.margin.percent if it.margin else 0.0 for it in assessments])
    return Scores.of(alarm - np.clip(percent, 0, 400) / 1000, 0.5, test.insecure)


def lowest_voltage_scores(
    secure: Phasors, test: LabelledWindows, false_alarm_rate: float
) -> Scores:
    """The baseline: an alarm on the lowest PMU voltage, averaged over the window."""

    def sag(windows: Phasors) -> Floats:
        return np.asarray(-windows.vm_pu.mean(axis=1, dtype=float).min(axis=-1))

    return Scores.of(sag(test.windows), threshold_for(sag(secure), false_alarm_rate), test.insecure)
