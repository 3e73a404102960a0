"""What a study found missing or amiss in its grid."""

from collections.abc import Iterable
from dataclasses import dataclass

from gridward.errors import some_of

DERIVED_MARGIN = 1.1


@dataclass(frozen=True)
class Overload:
    """A branch whose flow is above the first overload threshold."""

    branch: int
    load_ratio: float


@dataclass(frozen=True)
class Assumptions:
    """What a reader of the results must know about the grid."""

    unrated_branches: tuple[int, ...] = ()
    """They never fail by overload."""
    derived_ratings: tuple[int, ...] = ()
    """Branches whose rating is assumed."""
    base_overloads: tuple[Overload, ...] = ()
    """They can fail in any chain, whatever started it."""
    notes: tuple[str, ...] = ()

    def sentences(self) -> list[str]:
        """All of it in words."""
        overloads = [f"{it.branch} ({it.load_ratio:.0%})" for it in self.base_overloads]
        listed: list[tuple[str, Iterable[object]]] = [
            ("overloaded in the base case, and so can fail in any chain", overloads),
            ("unrated, and so never failing by overload", self.unrated_branches),
            (f"rated by assumption, at {DERIVED_MARGIN} times the N-1 flow", self.derived_ratings),
        ]
        return [*(f"{what}: branch {some_of(ids)}" for what, ids in listed if ids), *self.notes]
