"""What a dataset of PMU windows holds, and the settings that make one."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

import numpy as np

from gridward.arrays import Bools, Floats, Ints
from gridward.errors import InvalidInputError, require_between
from gridward.grid.model import Grid
from gridward.pmu.phasors import Phasors

MAX_WINDOW_FRAMES = 256


class Pattern(StrEnum):
    """Which loads grow."""

    RANDOM_LOADS = "random_loads"
    ONE_LOAD = "one_load"
    ONE_AREA = "one_area"


class Split(StrEnum):
    """What a direction's windows are for. Only test directions keep their currents."""

    TRAINING = "training"
    VALIDATION = "validation"
    TEST = "test"


@dataclass(frozen=True)
class DatasetSpec:
    """Settings for a dataset. Those left as None depend on the grid."""

    directions: int = 300
    windows_per_direction: int = 20
    patterns: tuple[Pattern, ...] = tuple(Pattern)
    window_frames: int | None = None
    pmu_count: int | None = None
    pmu_buses: tuple[int, ...] = ()
    """The user's own PMUs, instead of a computed placement."""
    area_count: int | None = None
    noise_percent: float = 0.0
    fluctuation_percent: float = 0.5
    """The standard deviation of each load about its trend, as a percentage of its base value."""
    insecure_below: float = 0.07
    """A window is insecure if its last frame has less than this share of the base margin."""
    q_limits: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        require_between("directions", self.directions, 5, 100_000)
        require_between("windows_per_direction", self.windows_per_direction, 4, 10_000)
        require_between("noise_percent", self.noise_percent, 0, 20)
        require_between("fluctuation_percent", self.fluctuation_percent, 0, 10)
        require_between("insecure_below", self.insecure_below, 0.001, 0.9)
        require_between("seed", self.seed, 0, 2**63 - 1)
        if self.window_frames is not None:
            require_between("window_frames", self.window_frames, 2, MAX_WINDOW_FRAMES)
        if self.area_count is not None:
            require_between("area_count", self.area_count, 1, 1000)
        if not self.patterns:
            raise InvalidInputError("patterns must name at least one growth pattern", "patterns")
        if self.pmu_buses and self.pmu_count not in (None, len(self.pmu_buses)):
            raise InvalidInputError("give pmu_count or pmu_buses, not both", "pmu_count")
        if len(set(self.pmu_buses)) != len(self.pmu_buses):
            raise InvalidInputError("pmu_buses names a bus twice", "pmu_buses")


@dataclass(frozen=True, eq=False)
class Direction:
    """One growth direction, and its margin from the base case."""

    pattern: Pattern
    load_buses: Ints
    load_factors: Floats
    lambda_max: float
    margin_mw: float


@dataclass(frozen=True, eq=False)
class DirectionWindows:
    """The windows simulated along one direction."""

    direction: Direction
    split: Split
    windows: Phasors
    margin_ratio: Floats
    """For each window: the margin at its last frame, over the direction's base margin."""


@dataclass(frozen=True, eq=False)
class Trajectory:
    """An unbroken run of frames that ends in collapse."""

    direction: Direction
    frames: Phasors
    load_mw: Floats
    margin_ratio: Floats


@dataclass(frozen=True, eq=False)
class LabelledWindows:
    """Windows with their true margins."""

    windows: Phasors
    margin_ratio: Floats
    insecure: Bools

    def take(self, rows: Ints | Bools) -> "LabelledWindows":
        """Some of them."""
        return LabelledWindows(self.windows[rows], self.margin_ratio[rows], self.insecure[rows])


@dataclass(frozen=True, eq=False)
class Dataset:
    """Windows split by growth direction, and one whole trajectory along a further direction."""

    FORMAT: ClassVar[str] = "long-term dataset"
    FORMAT_VERSION: ClassVar[int] = 1

    grid: Grid
    spec: DatasetSpec
    """With the PMU buses and the window length filled in."""
    parts: tuple[DirectionWindows, ...]
    trajectory: Trajectory

    def split(self, split: Split, *, secure_only: bool = False) -> LabelledWindows:
        """The windows of one split."""
        parts = [part for part in self.parts if part.split is split]
        margin_ratio = np.concatenate([part.margin_ratio for part in parts])
        insecure = margin_ratio < self.spec.insecure_below
        every = LabelledWindows(Phasors.join([it.windows for it in parts]), margin_ratio, insecure)
        return every.take(~insecure) if secure_only else every
