"""The words of a chain's record. Arrays hold their codes, so members are only ever appended."""

from enum import StrEnum
from typing import Self


class Coded(StrEnum):
    """A name with a small number for arrays."""

    @property
    def code(self) -> int:
        """Its position in the class."""
        return list(type(self)).index(self)

    @classmethod
    def of_code(cls, code: int) -> Self:
        """The member with that position."""
        return list(cls)[code]


class Element(Coded):
    """What was lost. Load and generation are counted by bus."""

    BRANCH = "branch"
    LOAD = "load"
    GENERATION = "generation"


class Cause(Coded):
    """Why it was lost. The first three are a branch's failure types."""

    INITIAL = "initial"
    OVERLOAD = "overload"
    HIDDEN = "hidden"
    ISLANDED = "islanded"
    """Left in an island with no regulating generator, or with no load."""
    IMBALANCE = "imbalance"
    """The island's generators could not go high enough, or low enough."""
    DFI = "dfi"
    UNDERVOLTAGE = "undervoltage"
    UNIFORM = "uniform"
    COLLAPSE = "collapse"
    """Emergency control found no operating point for the island."""


FAILURE_TYPES = (Cause.INITIAL, Cause.OVERLOAD, Cause.HIDDEN)
LOAD_CAUSES = tuple(Cause)[len(FAILURE_TYPES) :]


class Ending(Coded):
    """Why a chain went no further."""

    SETTLED = "settled"
    OVERLOADED = "overloaded"
    """Nothing more failed, but some branch is still overloaded."""
    LAYER_LIMIT = "layer_limit"
    """More would have failed."""
    BLACKOUT = "blackout"


class LossBand(Coded):
    """A chain's loss as a share of all load."""

    NONE = "none"
    UP_TO_10 = "up_to_10"
    UP_TO_30 = "up_to_30"
    UP_TO_50 = "up_to_50"
    OVER_50 = "over_50"
    BLACKOUT = "blackout"


BAND_EDGES = (0.0, 0.1, 0.3, 0.5)


class Control(Coded):
    """What is done when an island has no operating point."""

    DFI = "dfi"
    UNDERVOLTAGE = "undervoltage"
    UNIFORM = "uniform"
