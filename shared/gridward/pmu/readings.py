"""Positive-sequence phasors in per unit, tied to the grid's buses and branches."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from gridward.arrays import Complexes, Floats
from gridward.pmu.phasors import Phasors


class Role(StrEnum):
    """What is measured at a bus."""

    VOLTAGE = "voltage"
    BRANCH = "branch"
    """The current from the bus into a branch."""
    LOAD = "load"
    """The current that all of the bus's load draws."""
    GENERATION = "generation"
    """The current that all of the bus's generators give."""

    @classmethod
    def _missing_(cls, value: object) -> "Role | None":
        """A channel map may have it in any letter case."""
        return cls.__members__.get(str(value).upper())


class Point(NamedTuple):
    """A place of measurement."""

    role: Role
    bus: int
    branch: int | None = None

    def __str__(self) -> str:
        what = f"the current into branch {self.branch}" if self.role is Role.BRANCH else None
        return f"{what or f'the {self.role}'} at bus {self.bus}"


@dataclass(frozen=True, eq=False)
class Readings:
    """Currents are on the grid's base."""

    points: tuple[Point, ...]
    time_s: Floats
    values_pu: Complexes
    """Frames by points. NaN where missing."""
    problems: tuple[str, ...] = ()
    """Why points read NaN though their channels send, such as a wrong base. To show the user."""

    def __len__(self) -> int:
        return len(self.time_s)

    def phasors(self) -> Phasors:
        """The voltages, and any branch currents."""
        voltages, currents = (
            [column for column, it in enumerate(self.points) if it.role is role]
            for role in (Role.VOLTAGE, Role.BRANCH)
        )
        bus_ids = np.array([it.bus for it in self.points], np.int64)
        branch_ids = np.array([self.points[it].branch for it in currents], np.int64)
        terminals = (branch_ids, bus_ids[currents]) if currents else None
        return Phasors.from_complex(
            bus_ids[voltages], self.values_pu[:, voltages + currents], terminals
        )
