"""A long-term model: every detector that its data supports."""

from dataclasses import dataclass
from typing import ClassVar

from gridward.longterm.dataset import DatasetSpec
from gridward.longterm.detector import Detector
from gridward.longterm.features import Familiar
from gridward.longterm.live_margin import Base
from gridward.longterm.regressor import Regressor
from gridward.longterm.scores import Evaluation


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """Everything that assessing a window needs. One from recordings has only the autoencoder."""

    FORMAT: ClassVar[str] = "long-term model"
    FORMAT_VERSION: ClassVar[int] = 1

    detector: Detector
    threshold: float
    """A window whose weighted residual is above this is insecure."""
    familiar: Familiar
    losses: tuple[float, ...]
    device: str
    base: Base | None = None
    regressor: Regressor | None = None
    dataset_spec: DatasetSpec | None = None
    evaluation: Evaluation | None = None
    rate_hz: float | None = None
    """Of the recordings that it learnt from. Simulated frames have no clock."""
