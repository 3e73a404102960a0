"""What a planning study is asked. Each value is checked when it is made."""

from dataclasses import dataclass, field
from enum import StrEnum

from gridward.errors import InvalidInputError, require_between, some_of
from gridward.powerflow.growth import Growth

MAX_OUTAGES = 100_000
MAX_CURVE_BUSES = 20
_MAX_ID = 2**63 - 1


def _require_ids(name: str, ids: tuple[int, ...]) -> None:
    for value in ids:
        require_between(name, value, -_MAX_ID, _MAX_ID)
    if len(set(ids)) < len(ids):
        raise InvalidInputError(f"{name} must all differ, not {some_of(ids)}", name)


@dataclass(frozen=True)
class Outage:
    """Elements that go out together. With none, the intact grid."""

    branches: tuple[int, ...] = ()
    """By id."""
    generators: tuple[int, ...] = ()
    """By 1-based row."""

    def __post_init__(self) -> None:
        for name, ids in vars(self).items():
            _require_ids(name, ids)

    @classmethod
    def parse(cls, text: str) -> "Outage":
        """From a form such as `9`, `9+13` or `9+g2`."""
        parts = [part.strip() for part in text.lower().split("+")]
        try:
            branches = tuple(int(part) for part in parts if not part.startswith("g"))
            generators = tuple(int(part[1:]) for part in parts if part.startswith("g"))
        except ValueError:
            raise InvalidInputError(
                f"'{text}' is not an outage: give a branch as 9, a generator as g2, "
                "or several as 9+13+g2",
                "outage",
            ) from None
        return cls(branches, generators)

    @property
    def is_intact(self) -> bool:
        """Whether nothing is out."""
        return not (self.branches or self.generators)

    @property
    def lone_branch(self) -> int | None:
        """The branch, if it is all that is out."""
        return self.branches[0] if len(self.branches) == 1 and not self.generators else None

    @property
    def name(self) -> str:
        """The case in a few words."""
        kinds = (("branch", self.branches), ("generator", self.generators))
        named = [f"{kind} {'+'.join(map(str, ids))}" for kind, ids in kinds if ids]
        return f"{' and '.join(named)} out" if named else "intact grid"


@dataclass(frozen=True)
class Outages:
    """Which outages to study."""

    listed: tuple[Outage, ...] = ()
    every_branch: bool | None = None
    """Each branch in service alone, or three windings together. By default, if none is listed."""
    every_generator: bool = False

    def __post_init__(self) -> None:
        if any(it.is_intact for it in self.listed):
            raise InvalidInputError("a listed outage names no branch and no generator", "listed")


@dataclass(frozen=True)
class Limits:
    """What must hold after an outage."""

    min_vm_pu: float = 0.9
    max_vm_pu: float = 1.1
    max_loading_percent: float = 100.0
    """Of a branch's rating."""

    def __post_init__(self) -> None:
        require_between("min_vm_pu", self.min_vm_pu, 0, 3)
        require_between("max_vm_pu", self.max_vm_pu, self.min_vm_pu, 3)
        require_between("max_loading_percent", self.max_loading_percent, 1, 10_000)


@dataclass(frozen=True)
class Direction:
    """How the grid is stressed: by a `Growth`, or by a transfer between areas."""

    growth: Growth = field(default_factory=Growth)
    from_areas: tuple[int, ...] = ()
    """Their generators supply the transfer, in proportion to their output."""
    to_areas: tuple[int, ...] = ()
    """Their loads take it, in proportion to their size."""

    def __post_init__(self) -> None:
        _require_ids("the transfer's areas", (*self.from_areas, *self.to_areas))
        if bool(self.from_areas) != bool(self.to_areas):
            raise InvalidInputError("a transfer needs both from_areas and to_areas", "direction")
        if self.to_areas and self.growth != Growth():
            raise InvalidInputError("give a transfer or growth factors, not both", "direction")

    @property
    def name(self) -> str:
        """The direction in a few words."""
        if not self.to_areas:
            return self.growth.name
        return f"transfer from area {some_of(self.from_areas)} to area {some_of(self.to_areas)}"


@dataclass(frozen=True)
class Criteria:
    """The least margins that are acceptable. Percentages are of the load that grows."""

    intact_percent: float = 5.0
    outage_percent: float = 5.0
    least_mw: float = 0.0
    """In every case."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require_between(name, value, 0, 1_000_000)

    def least_percent(self, outage: Outage) -> float:
        """For one case."""
        return self.intact_percent if outage.is_intact else self.outage_percent


@dataclass(frozen=True)
class ContingencySpec:
    """A power flow after each outage."""

    outages: Outages = Outages()
    limits: Limits = Limits()
    q_limits: bool = True


@dataclass(frozen=True)
class MarginSpec:
    """A trace to the limit after each outage."""

    outages: Outages = Outages()
    direction: Direction = field(default_factory=Direction)
    criteria: Criteria = Criteria()
    q_limits: bool = True


@dataclass(frozen=True)
class CurveSpec:
    """P-V and Q-V curves of one case."""

    buses: tuple[int, ...] = ()
    """By default, the three weakest."""
    outage: Outage = Outage()
    direction: Direction = field(default_factory=Direction)
    q_limits: bool = True

    def __post_init__(self) -> None:
        _require_ids("buses", self.buses)
        require_between("the number of buses", len(self.buses), 0, MAX_CURVE_BUSES)


class ActionKind(StrEnum):
    """What an operator can do, from the least costly to the most."""

    SETPOINT = "setpoint"
    SHUNT = "shunt"
    SHED_LOAD = "shed_load"

    @property
    def unit(self) -> str:
        """Of an action's amount."""
        return {"setpoint": "pu", "shunt": "Mvar", "shed_load": "MW"}[self]


@dataclass(frozen=True)
class RemedySpec:
    """Actions that bring one case to a target margin."""

    target_percent: float = Criteria.outage_percent
    outage: Outage = Outage()
    direction: Direction = field(default_factory=Direction)
    kinds: tuple[ActionKind, ...] = tuple(ActionKind)
    candidates: int = 3
    """Of each kind: how many are tried alone, and how many may be combined."""
    max_shunt_mvar: float = 100.0
    """At one bus."""
    max_shed_percent: float = 100.0
    """Of one bus's load."""
    max_vm_pu: float = Limits.max_vm_pu
    """No action may raise a voltage past this, at the scheduled load."""
    q_limits: bool = True

    def __post_init__(self) -> None:
        require_between("target_percent", self.target_percent, 0, 1_000_000)
        require_between("the number of kinds", len(self.kinds), 1)
        require_between("candidates", self.candidates, 1, 50)
        require_between("max_shunt_mvar", self.max_shunt_mvar, 0, 100_000)
        require_between("max_shed_percent", self.max_shed_percent, 0, 100)
        require_between("max_vm_pu", self.max_vm_pu, 0.5, 3)
