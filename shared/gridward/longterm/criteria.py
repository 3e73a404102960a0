"""What a live margin is measured along, and how much of it is enough."""

from dataclasses import dataclass, field

from gridward.errors import require_between
from gridward.powerflow.growth import Growth

DEFAULT_FLOOR_SHARE = 0.005


@dataclass(frozen=True)
class MarginCriteria:
    """A margin is a share of the base case's along the same direction."""

    directions: tuple[Growth, ...] = field(default_factory=lambda: (Growth(),))
    """The way that the grid has moved from its base case is always tried too."""
    floor_mw: float | None = None
    """The least secure margin along those. By default, 0.5% of the base case's load."""
    caution: float = 1.0
    """How many of its standard errors are taken off a margin before it is judged."""

    def __post_init__(self) -> None:
        require_between("the number of directions", len(self.directions), 1, 50)
        require_between("floor_mw", self.floor_mw or 0, 0, 1e9)
        require_between("caution", self.caution, 0, 10)
