"""What `gridward evaluate long-term` compares, and its table."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from gridward.errors import InvalidInputError, require_between
from gridward.longterm.scores import Scores


class DetectorMethod(StrEnum):
    """A way to tell secure from insecure."""

    ASSESSOR = "assessor"
    """The default: continuation from the estimated state, or else the regressor."""
    REGRESSOR = "regressor"
    SECURE_ONLY = "secure_only"
    """The default autoencoder, with its weighted residual."""
    PROPOSED = "proposed"
    """The paper's: an LSTM autoencoder with feature moving."""
    LSTM_AE = "lstm_ae"
    CNN_AE_MS = "cnn_ae_ms"
    SAE_MS = "sae_ms"
    VAE_MS = "vae_ms"
    OS_SVM = "os_svm"
    CSDT = "csdt"
    CSRF = "csrf"
    LOWEST_VOLTAGE = "lowest_voltage"


class Protocol(StrEnum):
    """How test windows are chosen."""

    UNSEEN = "unseen"
    """Ours: from other directions, with thresholds from validation windows."""
    POOLED = "pooled"
    """The paper's: from the 30 directions that train. Its figure is the best-threshold F1."""


class DetectorPart(StrEnum):
    """One table. All but the first two are for one grid: case57 if it is there, or the first."""

    METHODS = "methods"
    ROBUSTNESS = "robustness"
    """The assessor with noise, with a wrong model, and with a PMU lost."""
    SUPERVISED = "supervised"
    NOISE = "noise"
    CRITERION = "criterion"


class Hardship(StrEnum):
    """What goes wrong after training."""

    IMPEDANCE_ERROR = "impedance_error"
    """Each branch's impedance is off in the model, by 2% RMS."""
    PMU_LOST = "pmu_lost"


@dataclass(frozen=True)
class DetectorComparisonSpec:
    """Every dataset has reactive limits and load fluctuation."""

    parts: tuple[DetectorPart, ...] = tuple(DetectorPart)
    methods: tuple[DetectorMethod, ...] = ()
    """By default, all that a table has."""
    paper_schedule: bool = False
    """Train the paper's networks with its batches and rates, which is ten times slower."""
    windows: int = 6000
    """In each dataset. A grid of over 1,000 buses gets a third as many."""
    seed: int = 0

    def __post_init__(self) -> None:
        require_between("windows", self.windows, 300, 1_000_000)
        require_between("seed", self.seed, 0, 2**63 - 1)
        if not self.parts:
            raise InvalidInputError("parts must name at least one table", "parts")


@dataclass(frozen=True)
class DetectorCondition:
    """What a method is trained and tested under."""

    part: DetectorPart
    grid: str
    protocol: Protocol = Protocol.UNSEEN
    noise_percent: float = 0.0
    hardship: Hardship | None = None

    @property
    def name(self) -> str:
        """In a few words."""
        words = [
            self.grid,
            self.protocol,
            *([f"{self.noise_percent:g}% noise"] if self.noise_percent else []),
        ]
        return ", ".join([*words, *([self.hardship] if self.hardship else [])])


@dataclass(frozen=True)
class DetectorRow:
    """One method's scores. In the criterion sweep, there is a row for each threshold."""

    condition: DetectorCondition
    method: DetectorMethod
    scores: Scores
    threshold: float | None = None


@dataclass(frozen=True)
class DetectorTable:
    """A window with no verdict counts as an alarm."""

    FORMAT: ClassVar[str] = "detector table"
    FORMAT_VERSION: ClassVar[int] = 1

    rows: tuple[DetectorRow, ...] = ()
