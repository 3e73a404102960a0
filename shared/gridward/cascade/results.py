"""A finished study."""

from dataclasses import dataclass
from typing import ClassVar

from gridward.arrays import Floats
from gridward.cascade.assumptions import Assumptions
from gridward.cascade.chains import Chains
from gridward.cascade.risk import Risk
from gridward.cascade.spec import StudySpec, Upgrade
from gridward.estimates import Estimate
from gridward.grid.model import Grid


@dataclass(frozen=True)
class WhatIf:
    """An upgrade, tried on the same random numbers as the study."""

    upgrade: Upgrade
    suggested: bool
    """Picked by the study, not by its user."""
    trials: int
    reduction_mw: Estimate
    """Of the expected loss."""


@dataclass(frozen=True)
class Summary:
    """All that is known without going back to the chains."""

    risk: Risk
    assumptions: Assumptions
    what_ifs: tuple[WhatIf, ...] = ()
    """The greatest reduction first."""


@dataclass(frozen=True, eq=False)
class Study:
    """Chain n is trial n, and can be replayed in full from the rest."""

    FORMAT: ClassVar[str] = "cascade study"
    FORMAT_VERSION: ClassVar[int] = 1

    grid: Grid
    spec: StudySpec
    rating_mva: Floats
    """Of the branches that can fail, in order of id."""
    chains: Chains
    summary: Summary
