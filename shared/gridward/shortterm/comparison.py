"""What `gridward evaluate short-term` compares, and its table."""

from dataclasses import dataclass
from enum import StrEnum

from gridward.errors import InvalidInputError, require_between
from gridward.estimates import Estimate
from gridward.shortterm.config import HoldOut


class Method(StrEnum):
    """A way to tell stable from unstable."""

    GRIDWARD = "gridward"
    """CasLightGBM on the summaries: the default preset."""
    PAPER = "paper"
    """CasLightGBM on 201 measurements."""
    LIGHTGBM = "lightgbm"
    LSTM = "lstm"
    CNN = "cnn"
    DECISION_TREE = "decision_tree"
    ANN = "ann"
    GAN = "gan"
    LOWEST_VOLTAGE = "lowest_voltage"


class Part(StrEnum):
    """One table."""

    METHODS = "methods"
    PMUS = "pmus"
    NOISE = "noise"
    IMBALANCE = "imbalance"


@dataclass(frozen=True)
class ComparisonSpec:
    """Each seed has its own split, noise and models."""

    parts: tuple[Part, ...] = tuple(Part)
    methods: tuple[Method, ...] = ()
    """By default, every one in the first table, and the main ones in the rest."""
    seeds: int = 3
    deadline_s: float = 0.2
    pmu_count: int = 32
    """For `Part.PMUS`. If fewer cannot observe the grid, the fewest that can."""

    def __post_init__(self) -> None:
        require_between("seeds", self.seeds, 1, 20)
        require_between("deadline_s", self.deadline_s, 0.033, 2)
        require_between("pmu_count", self.pmu_count, 1)
        if not self.parts:
            raise InvalidInputError("parts must name at least one table", "parts")


@dataclass(frozen=True)
class Condition:
    """What a method is trained and tested under."""

    part: Part
    hold_out: HoldOut = HoldOut.RANDOM
    snr_db: float | None = None
    pmu_count: int | None = None
    training_events: int | None = None
    unstable_training_events: int | None = None

    @property
    def name(self) -> str:
        """In a few words."""
        words = ["unseen locations" if self.hold_out is HoldOut.LOCATIONS else "random split"]
        if self.snr_db is not None:
            words.append(f"{self.snr_db:g} dB")
        if self.pmu_count:
            words.append(f"{self.pmu_count} PMUs")
        if self.training_events:
            words.append(f"{self.unstable_training_events:,} unstable in {self.training_events:,}")
        return ", ".join(words)


@dataclass(frozen=True)
class ComparisonRow:
    """Means over the seeds, with 95% intervals."""

    condition: Condition
    method: Method
    g_mean: Estimate
    unstable_recall: Estimate
    stable_recall: Estimate
    accuracy: Estimate
    training_s: float


@dataclass(frozen=True)
class ComparisonTable:
    """An abstention counts as an error."""

    rows: tuple[ComparisonRow, ...]
