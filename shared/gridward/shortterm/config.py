"""Settings for training a short-term model, and the named presets."""

from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

from gridward.errors import InvalidInputError, preset_named, require_between, require_each

FRAME_RATE_HZ = 30
_MOST_OPTIONS = 20


class FeatureSet(StrEnum):
    """What mRMR chooses from."""

    SUMMARIES = "summaries"
    """How the worst loads are doing, wherever they are."""
    MEASUREMENTS = "measurements"
    """The paper's: each channel's latest value."""


class HoldOut(StrEnum):
    """How events are kept apart, for testing and in the folds."""

    RANDOM = "random"
    LOCATIONS = "locations"
    """All the faults on a line, or at a bus, stay together."""


@dataclass(frozen=True)
class Choice:
    """What the search settles."""

    feature_count: int
    unstable_weight: float
    gamma: float


@dataclass(frozen=True)
class RecoveryConfig:
    """The search tries each of several values, and starts from the first of each."""

    checkpoints_s: tuple[float, ...] = (0.1, 0.2, 0.3)
    """After clearing. Each has its own cascade; the last is the deadline."""
    miss_rate: float = 0.02
    """The most that thresholds may let through of the unstable validation events."""
    features: FeatureSet = FeatureSet.SUMMARIES
    pmu_buses: tuple[int, ...] = ()
    """By default, those of the dataset."""
    snr_db: float = 50.0
    """Of the noise added to training and test events alike. Infinity adds none."""
    feature_counts: tuple[int, ...] = (128, 64)
    unstable_weights: tuple[float, ...] = (0.75, 0.5)
    gammas: tuple[float, ...] = (2.0, 0.0, 4.0)
    max_layers: int = 3
    trees: int = 100
    folds: int = 4
    hold_out: HoldOut = HoldOut.RANDOM
    seed: int = 0

    def __post_init__(self) -> None:
        require_each("checkpoints_s", self.checkpoints_s, 0.033, 2, _MOST_OPTIONS)
        require_each("feature_counts", self.feature_counts, 1, 10_000, _MOST_OPTIONS)
        require_each("unstable_weights", self.unstable_weights, 0.01, 0.99, _MOST_OPTIONS)
        require_each("gammas", self.gammas, 0, 10, _MOST_OPTIONS)
        if any(later <= earlier for earlier, later in pairwise(self.checkpoint_frames)):
            raise InvalidInputError("checkpoints_s must rise by a frame or more", "checkpoints_s")
        require_between("miss_rate", self.miss_rate, 0.0001, 0.5)
        require_between("snr_db", self.snr_db, 0)
        require_between("max_layers", self.max_layers, 1, 10)
        require_between("trees", self.trees, 1, 5000)
        require_between("folds", self.folds, 2, 10)
        require_between("seed", self.seed, 0, 2**63 - 1)

    @property
    def checkpoint_frames(self) -> tuple[int, ...]:
        """How many frames after clearing each checkpoint has."""
        return tuple(round(it * FRAME_RATE_HZ) for it in self.checkpoints_s)


DEFAULT_PRESET = "default"
PRESETS = {
    DEFAULT_PRESET: RecoveryConfig(),
    "paper": RecoveryConfig(
        checkpoints_s=(0.2,),
        features=FeatureSet.MEASUREMENTS,
        feature_counts=(201,),
        unstable_weights=(0.75,),
        gammas=(4.0,),
    ),
}


def preset(name: str) -> RecoveryConfig:
    """The configuration of that name."""
    return preset_named(PRESETS, name)
