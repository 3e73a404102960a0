"""The direction in which a grid is stressed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from gridward.errors import InvalidInputError, some_of


@dataclass(frozen=True)
class Growth:
    """Factors k by bus id.

    At loading lambda, P = P0 (1 + lambda k_p), Q = Q0 (1 + lambda k_q), G = G0 (1 + lambda k_g).
    With no bus named, every load and generator has k = 1. Otherwise the loads at other buses keep
    their schedule. The slack supplies the losses and whatever the generators do not.
    """

    load_p: Mapping[int, float] = field(default_factory=dict)
    load_q: Mapping[int, float] = field(default_factory=dict)
    """A bus left out here takes its `load_p` factor, and so keeps its power factor."""
    generator_p: Mapping[int, float] = field(default_factory=dict)
    other_generators: float | None = None
    """The factor of generators not in `generator_p`.

    By default 0 if `generator_p` names any; if not, they match the load added in their island.
    """

    def __post_init__(self) -> None:
        named = (*self.load_p.values(), *self.load_q.values(), *self.generator_p.values())
        if not all(map(math.isfinite, (*named, self.other_generators or 0.0))):
            raise InvalidInputError("growth factors must be finite numbers", "growth")

    @property
    def is_uniform(self) -> bool:
        """Whether every load grows alike."""
        return not (self.load_p or self.load_q or self.generator_p)

    @property
    def name(self) -> str:
        """The direction in a few words."""
        if self.is_uniform:
            generators = self.other_generators
            return "uniform" if generators is None else f"uniform load, generators k={generators:g}"
        if self.load_p or self.load_q:
            return f"load at bus {some_of(sorted({*self.load_p, *self.load_q}))}"
        return f"generation at bus {some_of(sorted(self.generator_p))}"
