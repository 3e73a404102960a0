"""Fitting a `DatasetSpec` to a grid: its PMUs, window length, directions and splits."""

import dataclasses
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from gridward.arrays import Floats, Ints
from gridward.errors import InvalidInputError, TooLargeError, some_of
from gridward.grid.areas import areas_of
from gridward.grid.model import Grid
from gridward.grid.topology import Topology
from gridward.longterm.dataset import DatasetSpec, Pattern, Split
from gridward.pmu.placement import place_pmus

MAX_DATASET_BYTES = 3 * 2**30
_BYTES_PER_PHASOR = 8
_RANDOM_SHARE = 0.3
_SPLIT_CYCLE = (Split.TRAINING, Split.TRAINING, Split.VALIDATION, Split.TRAINING, Split.TEST)
_DEFAULT_WINDOW_FRAMES = 25
# The paper's PMU count and window length for the grids that it studies.
_PUBLISHED = {
    "case30": (10, 25),
    "case57": (17, 25),
    "case118": (32, 32),
    "case1354pegase": (478, 64),
}


class Stream(IntEnum):
    """Independent random streams, so that one setting does not disturb another's draws."""

    PLAN = 0
    DIRECTION = 1
    LOAD = 2
    NOISE = 3


def random_stream(seed: int, stream: Stream, index: int = 0) -> np.random.Generator:
    """A generator that depends only on its arguments."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(int(stream), index)))


@dataclass(frozen=True, eq=False)
class Plan:
    """Every direction of a dataset. The one after the last of the spec's is the trajectory's."""

    grid: Grid
    spec: DatasetSpec
    load_buses: Ints
    """Those that can stress the grid, in order of id."""
    load_areas: Ints
    patterns: tuple[Pattern, ...]
    single_buses: dict[int, int]
    """By direction. No two share a bus, or a test direction could repeat a training one."""

    @classmethod
    def of(cls, grid: Grid, spec: DatasetSpec) -> "Plan":
        """Check the spec against the grid, and fill in what it leaves open."""
        topology, rng = Topology.of(grid), random_stream(spec.seed, Stream.PLAN)
        has_load = grid.sum_by_bus(grid.loads, grid.loads.p_mw) > 0
        load_buses = np.sort(grid.buses.id[has_load & topology.energized & ~topology.is_slack])
        if len(load_buses) < 2:
            raise InvalidInputError("a dataset needs load at two buses besides the slack", "grid")
        load_areas = areas_of(grid, spec.area_count, rng)[grid.bus_rows(load_buses)]
        patterns = _patterns(spec, len(load_buses))
        singles = [index for index, pattern in enumerate(patterns) if pattern is Pattern.ONE_LOAD]
        single_buses = dict(zip(singles, rng.permutation(load_buses).tolist(), strict=False))
        return cls(
            grid, _filled_in(spec, grid, topology), load_buses, load_areas, patterns, single_buses
        )

    @property
    def window_frames(self) -> int:
        """The length of each window."""
        return self.spec.window_frames or _DEFAULT_WINDOW_FRAMES

    def split(self, index: int) -> Split:
        """Three directions in five train, one sets the threshold, and one tests."""
        return _SPLIT_CYCLE[index % len(_SPLIT_CYCLE)]

    def growing_loads(self, index: int) -> tuple[Ints, Floats]:
        """The buses of one direction, and the factor k of each."""
        if self.patterns[index] is Pattern.ONE_LOAD:
            return np.array([self.single_buses[index]]), np.ones(1)
        rng = random_stream(self.spec.seed, Stream.DIRECTION, index)
        areas, loads = np.unique(self.load_areas, return_counts=True)
        # An area with one load would repeat a one-load direction.
        if self.patterns[index] is Pattern.RANDOM_LOADS or loads.max() < 2:
            count = max(2, round(_RANDOM_SHARE * len(self.load_buses)))
            buses = np.sort(rng.choice(self.load_buses, count, replace=False))
        else:
            buses = self.load_buses[self.load_areas == rng.choice(areas[loads > 1])]
        return buses, rng.uniform(size=len(buses))


def _patterns(spec: DatasetSpec, load_count: int) -> tuple[Pattern, ...]:
    """The patterns take turns, until one-load growth has used every load."""
    wanted = [pattern for pattern in Pattern if pattern in spec.patterns]
    several = [pattern for pattern in wanted if pattern is not Pattern.ONE_LOAD]
    if not several:
        if spec.directions >= load_count:
            raise InvalidInputError(
                f"one-load growth gives this grid at most {load_count - 1} directions", "directions"
            )
        return (Pattern.ONE_LOAD,) * (spec.directions + 1)
    in_turn = wanted * min(load_count, spec.directions) + several * spec.directions
    return (*in_turn[: spec.directions], several[0])


def _filled_in(spec: DatasetSpec, grid: Grid, topology: Topology) -> DatasetSpec:
    published_count, published_frames = _PUBLISHED.get(grid.name, (0, _DEFAULT_WINDOW_FRAMES))
    pmu_buses = np.array(spec.pmu_buses, np.int64)
    if not spec.pmu_buses:
        pmu_buses = place_pmus(grid, spec.pmu_count or published_count)
        if spec.pmu_count not in (None, len(pmu_buses)):
            raise InvalidInputError(
                f"pmu_count cannot be {spec.pmu_count}: the nearest count that this grid has buses "
                f"for, and that observes it, is {len(pmu_buses)}. To use fewer, list pmu_buses",
                "pmu_count",
            )
    if (dead := pmu_buses[~topology.energized[grid.bus_rows(pmu_buses, "pmu_buses")]]).size:
        raise InvalidInputError(f"bus {some_of(dead)} is not energised", "pmu_buses")
    frames = spec.window_frames or published_frames
    windows = spec.directions * spec.windows_per_direction
    currents = np.isin([grid.branches.from_bus, grid.branches.to_bus], pmu_buses).sum()
    phasors = len(pmu_buses) + currents * _SPLIT_CYCLE.count(Split.TEST) / len(_SPLIT_CYCLE)
    size_bytes = windows * frames * phasors * _BYTES_PER_PHASOR
    if size_bytes > MAX_DATASET_BYTES:
        raise TooLargeError(
            f"{windows:,} windows of {frames} frames from {len(pmu_buses):,} PMUs take "
            f"{size_bytes / 2**30:.1f} GiB, and the limit is {MAX_DATASET_BYTES // 2**30} GiB: "
            "ask for fewer directions or windows",
            "directions",
        )
    return dataclasses.replace(
        spec, pmu_buses=tuple(pmu_buses.tolist()), pmu_count=len(pmu_buses), window_frames=frames
    )
