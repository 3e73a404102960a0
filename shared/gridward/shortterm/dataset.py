"""What a dataset of faults holds, and the settings that make one."""

from dataclasses import dataclass, field
from typing import ClassVar

from gridward.arrays import Bools, Ints, Singles
from gridward.dynamics.results import Recovery
from gridward.dynamics.spec import MAX_DURATION_S, MAX_LOAD_SCALE, Simulation
from gridward.errors import require_between, require_each
from gridward.grid.model import Grid
from gridward.shortterm.config import FRAME_RATE_HZ
from gridward.shortterm.event import Event, LabelledEvent

MAX_FAULTS = 1_000_000


@dataclass(frozen=True)
class FaultDatasetSpec:
    """The defaults are the paper's."""

    faults: int = 7445
    """Drawn without repeats from every combination of the next three; all, if there are fewer."""
    load_scales: tuple[float, ...] = tuple(percent / 100 for percent in range(75, 126, 5))
    positions: tuple[float, ...] = (0.0, 0.25, 0.5, 0.7)
    durations_s: tuple[float, ...] = (0.1, 0.2)
    simulation: Simulation = field(default_factory=Simulation)
    horizon_s: float = 0.3
    """How long after clearing the measurements go on."""
    pmu_buses: tuple[int, ...] = ()
    """By default, every bus. Naming fewer makes a large grid's dataset smaller."""
    audits: int = 0
    """How many of the faults ANDES runs again."""
    seed: int = 0

    def __post_init__(self) -> None:
        require_between("faults", self.faults, 1, MAX_FAULTS)
        require_each("load_scales", self.load_scales, 0.01, MAX_LOAD_SCALE)
        require_each("positions", self.positions, 0, 1)
        require_each("durations_s", self.durations_s, 0.001, MAX_DURATION_S)
        criteria = self.simulation.criteria
        left_s = criteria.deadline_s + criteria.hold_s - max(self.durations_s)
        require_between("horizon_s", self.horizon_s, 0.033, min(2, left_s - 1 / FRAME_RATE_HZ))
        require_between("audits", self.audits, 0, 1000)
        require_between("seed", self.seed, 0, 2**63 - 1)

    @property
    def frames(self) -> int:
        """After clearing."""
        return round(self.horizon_s * FRAME_RATE_HZ)


@dataclass(frozen=True, eq=False)
class LabelledEvents:
    """Frame 0 is before the fault. Frame n is n / `FRAME_RATE_HZ` after clearing."""

    FORMAT: ClassVar[str] = "labelled events"
    FORMAT_VERSION: ClassVar[int] = 1

    channels: tuple[str, ...]
    values: Singles
    """Events by frames by channels."""
    unstable: Bools

    def __len__(self) -> int:
        return len(self.unstable)

    def each(self) -> list[LabelledEvent]:
        """One by one, as a model takes them."""
        pairs = zip(self.values, self.unstable.tolist(), strict=True)
        return [
            LabelledEvent(Event.of_frames(self.channels, frames), label) for frames, label in pairs
        ]

    def take(
        self, rows: Ints | Bools, columns: Ints | None = None, frames: int | None = None
    ) -> "LabelledEvents":
        """Some events, with some of the channels and that many frames after clearing."""
        values = self.values[rows, : frames and frames + 1]
        if columns is None:
            return LabelledEvents(self.channels, values, self.unstable[rows])
        channels = tuple(self.channels[it] for it in columns)
        return LabelledEvents(channels, values.take(columns, axis=2), self.unstable[rows])


@dataclass(frozen=True)
class Audit:
    """How ANDES's runs of a sample compare."""

    faults: int = 0
    failed: int = 0
    """In ANDES, and so not compared."""
    disagreements: tuple[str, ...] = ()
    """The faults whose labels differ."""
    largest_difference_pu: float = 0.0
    """In the lowest voltage of the last second."""


@dataclass(frozen=True)
class Scenario:
    """One run of a dataset."""

    load_scale: float
    recovery: Recovery


@dataclass(frozen=True, eq=False)
class FaultDataset:
    """Simulated events. A failed run has no event and no label."""

    FORMAT: ClassVar[str] = "fault dataset"
    FORMAT_VERSION: ClassVar[int] = 1

    grid: Grid
    spec: FaultDatasetSpec
    events: LabelledEvents
    scenarios: tuple[Scenario, ...]
    """One for each event."""
    failures: tuple[Scenario, ...]
    audit: Audit
    dynamics_assumed: bool
    notes: tuple[str, ...]
