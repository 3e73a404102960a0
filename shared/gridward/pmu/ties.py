"""One entry of a channel map: the channels that measure a point, and how to scale them."""

import math
from dataclasses import dataclass

from gridward.errors import InvalidInputError, require_between
from gridward.pmu.readings import Point, Role

VOLTS = {"V": 1.0, "kV": 1e3}
AMPERES = {"A": 1.0, "kA": 1e3}
PER_UNIT = "pu"
_MOST_ID = 2**63 - 1


@dataclass(frozen=True)
class Tie:
    """Several ties to one bus's load, or to its generation, add up."""

    role: Role
    bus: int
    branch: int | None = None
    channel: str | None = None
    """A positive-sequence phasor, or one phase that stands for all three."""
    phases: tuple[str, str, str] | None = None
    """In the order that they peak. With `line_to_line`, they are AB, BC and CA."""
    unit: str | None = None
    """By default, the one that the source states."""
    base_kv: float | None = None
    """Line to line. By default, that of the bus's voltage in the map, or else the grid's."""
    line_to_line: bool = False
    reversed: bool = False
    """Whether the polarity is the opposite of the role's."""
    shift_deg: float = 0.0

    def __post_init__(self) -> None:
        if (self.channel is None) == (self.phases is None):
            raise InvalidInputError("give either `channel` or three `phases`", "channel")
        if len(set(self.names)) != len(self.names):
            raise InvalidInputError("`phases` names a channel twice", "phases")
        if (self.branch is None) == (self.role is Role.BRANCH):
            raise InvalidInputError('`branch` and role = "branch" go together', "branch")
        if self.line_to_line and self.role is not Role.VOLTAGE:
            raise InvalidInputError("only a voltage can be `line_to_line`", "line_to_line")
        require_between("bus", self.bus, 0, _MOST_ID)
        require_between("branch", self.branch or 0, -_MOST_ID, _MOST_ID)
        require_between("shift_deg", self.shift_deg, -360, 360)
        if self.base_kv is not None:
            require_between("base_kv", self.base_kv, 0.001, 2000)
        if self.unit is not None:
            vars(self)["unit"] = self.known_unit(self.unit)

    @property
    def point(self) -> Point:
        """Where it measures."""
        return Point(self.role, self.bus, self.branch)

    @property
    def names(self) -> tuple[str, ...]:
        """Of its one or three channels."""
        return self.phases or (self.channel or "",)

    def known_unit(self, unit: str) -> str:
        """The unit's usual spelling, if it is one for this role."""
        known = [*(VOLTS if self.role is Role.VOLTAGE else AMPERES), PER_UNIT]
        for name in known:
            if name.lower() == unit.lower():
                return name
        said = f"is in '{unit}'" if unit else "has no stated unit"
        raise InvalidInputError(
            f"'{self.names[0]}' {said}; as {self.point} it needs a `unit` of {', '.join(known)}",
            "unit",
        )

    def to_per_unit(self, unit: str, base_kv: float, base_mva: float) -> float:
        """What a value in that unit is multiplied by."""
        if unit == PER_UNIT:
            return 1.0
        if math.isnan(base_kv):
            raise InvalidInputError(
                f"'{self.names[0]}' is in {unit}, and no grid gives bus {self.bus} a base voltage; "
                "set `base_kv` in the channel map",
                "base_kv",
            )
        if self.role is Role.VOLTAGE:
            return VOLTS[unit] * (1 if self.line_to_line else math.sqrt(3)) / (1e3 * base_kv)
        return AMPERES[unit] * math.sqrt(3) * base_kv / (1e3 * base_mva)
