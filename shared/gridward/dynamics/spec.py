"""A fault, and the settings of its simulation."""

from dataclasses import dataclass, field
from enum import StrEnum

from gridward.errors import InvalidInputError, require_between, require_each

FAULT_AT_S = 1.0
FRAME_RATE_HZ = 60
MAX_DURATION_S = 2.0
MAX_LOAD_SCALE = 10.0


@dataclass(frozen=True)
class Fault:
    """A three-phase fault, at a bus or along a branch."""

    bus: int | None = None
    branch: int | None = None
    position: float = 0.0
    """The share of the branch's impedance between its from bus and the fault."""
    duration_s: float = 0.1
    trip: bool = True
    """Whether the branch opens to clear it, and stays open. Beside a `bus`, it is optional."""
    reactance_pu: float = 0.001

    def __post_init__(self) -> None:
        if self.bus is None and self.branch is None:
            raise InvalidInputError("a fault needs a bus or a branch", "fault")
        if self.bus is not None and self.position:
            raise InvalidInputError("a fault at a bus has no position", "position")
        require_between("position", self.position, 0, 1)
        require_between("duration_s", self.duration_s, 0, MAX_DURATION_S)
        require_between("reactance_pu", self.reactance_pu, 1e-6, 1e6)

    @property
    def tripped_branch(self) -> int | None:
        """The one that opens, if any does."""
        return self.branch if self.trip else None

    @property
    def name(self) -> str:
        """In a few words."""
        at_bus = self.bus is not None
        place = f"bus {self.bus}" if at_bus else f"branch {self.branch} at {self.position:.0%}"
        if self.tripped_branch is None:
            return f"{place}, {self.duration_s:g} s{'' if at_bus else ', no trip'}"
        return f"{place}, {self.duration_s:g} s{f', tripping {self.branch}' if at_bus else ''}"


@dataclass(frozen=True)
class Floor:
    """A level that every voltage must hold, from some time after clearing."""

    after_s: float
    level_pu: float

    def __post_init__(self) -> None:
        require_between("after_s", self.after_s, 0, 60)
        require_between("level_pu", self.level_pu, 0.01, 1.2)


@dataclass(frozen=True)
class Criteria:
    """What counts as a recovery. The defaults are the paper's: 0.9 pu in the last second of ten."""

    level_pu: float = 0.9
    deadline_s: float = 8.0
    """From the start of the fault. Every energised bus must hold the level from then on."""
    hold_s: float = 1.0
    """How long the run goes on after the deadline."""
    envelope: tuple[Floor, ...] = ()
    require_synchronism: bool = False
    """Count a loss of synchronism as unstable even if the voltages recover."""

    def __post_init__(self) -> None:
        require_between("level_pu", self.level_pu, 0.01, 1.2)
        require_between("deadline_s", self.deadline_s, 0.05, 60)
        require_between("hold_s", self.hold_s, 0.05, 60)
        require_between("the number of floors", len(self.envelope), 0, 100)

    @property
    def end_s(self) -> float:
        """On the run's clock."""
        return FAULT_AT_S + self.deadline_s + self.hold_s


class Engine(StrEnum):
    """What integrates the equations."""

    COMPILED = "compiled"
    ANDES = "andes"


@dataclass(frozen=True)
class Simulation:
    """How faults are run and judged."""

    criteria: Criteria = field(default_factory=Criteria)
    q_limits: bool = True
    """In the power flow before the fault."""
    engine: Engine = Engine.COMPILED
    step_s: float = 1 / 120
    """The longest step. Fast devices, and a whole number of steps to a frame, can shorten it."""

    def __post_init__(self) -> None:
        require_between("step_s", self.step_s, 1e-4, 1 / FRAME_RATE_HZ)


@dataclass(frozen=True)
class ScreeningSpec:
    """A fault at every bus, and at each position along every branch, for each duration."""

    load_scale: float = 1.0
    positions: tuple[float, ...] = (0.0, 0.5, 1.0)
    durations_s: tuple[float, ...] = (0.1, 0.2)
    simulation: Simulation = field(default_factory=Simulation)

    def __post_init__(self) -> None:
        require_each("positions", self.positions, 0, 1)
        require_each("durations_s", self.durations_s, 0.001, MAX_DURATION_S)
