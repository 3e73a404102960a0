"""The settings of a cascade study, and the paper's presets."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from gridward.cascade.codes import Control
from gridward.errors import InvalidInputError, require_between, require_each

MAX_TRIALS = 5_000_000
MAX_LAYERS = 100
_MAX_UPGRADES = 100


@dataclass(frozen=True)
class ChainRules:
    """How a chain goes on. The defaults are the paper's scenario S1."""

    max_layers: int = 7
    """The initial outage is the first, so this is one more than the paper's limit."""
    overloads_per_layer: int = 1
    hidden_per_layer: int = 1
    overload_from: float = 1.0
    """L0, as a ratio of flow to rating."""
    severe_overload_from: float = 1.2
    """L1."""
    overload_step: float = 0.2
    severe_overload_step: float = 0.4
    hidden_cap: float = 0.5
    """Phm."""
    least_flow_mw: float = 1.0
    """The floor under the divisor of a flow shift."""
    control: Control = Control.DFI
    round_shares: tuple[float, ...] = (0.5, 0.3, 0.2)
    least_step: float = 0.05
    """No step sheds less than this share of a bus's load. It is also the uniform step."""
    dfi_threshold: float = 0.1
    dfi_interval: float = 0.2
    undervoltage_pu: float = 0.9
    lowest_voltage_pu: float = 0.7
    """A solution with a voltage under this is not an operating point."""
    blackout_share: float = 0.95
    """The paper's is 1, by which a few MW left beside one plant would hide a blackout."""
    q_limits: bool = True

    def __post_init__(self) -> None:
        for name, low, high in (
            ("max_layers", 1, MAX_LAYERS),
            ("overloads_per_layer", 0, 1000),
            ("hidden_per_layer", 0, 1000),
            ("overload_from", 0.1, 100),
            ("severe_overload_from", self.overload_from, 100),
            ("overload_step", 0.001, 1),
            ("severe_overload_step", self.overload_step, 1),
            ("hidden_cap", 0, 1),
            ("least_flow_mw", 1e-6, 1e6),
            ("least_step", 0.005, 0.5),
            ("dfi_threshold", 0, 1),
            ("dfi_interval", 0.01, 1),
            ("undervoltage_pu", 0.1, 1.1),
            ("lowest_voltage_pu", 0.1, 1),
            ("blackout_share", 0.001, 1),
        ):
            require_between(name, getattr(self, name), low, high)
        require_each("round_shares", self.round_shares, 0.001, 1, 20)


DEFAULT_PRESET = "S1"
PRESETS = {
    "S1": ChainRules(),
    "S2": ChainRules(max_layers=6, overloads_per_layer=3, hidden_per_layer=3),
}


def preset(name: str, **changes: object) -> ChainRules:
    """The rules of that name, in either letter case."""
    if name.upper() not in PRESETS:
        raise InvalidInputError(f"no preset is called '{name}'; try {', '.join(PRESETS)}", "preset")
    return replace(PRESETS[name.upper()], **changes)  # type: ignore[arg-type]


class Start(StrEnum):
    """Where the initial outages come from."""

    RANDOM_SINGLE = "random_single"
    RANDOM_DOUBLE = "random_double"
    ALL_SINGLE = "all_single"
    ALL_DOUBLE = "all_double"
    LISTED = "listed"


@dataclass(frozen=True)
class Outage:
    """Branches that open together."""

    branches: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if not self.branches or len(set(self.branches)) < len(self.branches):
            raise InvalidInputError("an outage names one or more branches, each once", "branches")


@dataclass(frozen=True)
class Upgrade:
    """A what-if: higher ratings, and relays that no longer have hidden failures."""

    ratings_mva: Mapping[int, float] = field(default_factory=dict)
    repaired_relays: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if not (self.ratings_mva or self.repaired_relays):
            raise InvalidInputError("an upgrade names a rating or a relay", "upgrades")

    @property
    def name(self) -> str:
        """In a few words."""
        ratings = [
            f"rate branch {it} at {mva:,.0f} MVA" for it, mva in sorted(self.ratings_mva.items())
        ]
        return ", ".join(
            [*ratings, *(f"repair the relay of branch {it}" for it in self.repaired_relays)]
        )


@dataclass(frozen=True)
class StudySpec:
    """Which chains to run."""

    trials: int = 10_000
    """Listed and exhaustive starts take turns, so this is rounded up to whole passes."""
    seed: int = 0
    start: Start = Start.RANDOM_SINGLE
    outages: tuple[Outage, ...] = ()
    """For `Start.LISTED`."""
    rules: ChainRules = field(default_factory=ChainRules)
    derive_ratings: bool = False
    """Rate each unrated branch from its greatest flow under any single outage."""
    precision: float | None = None
    """Stop once the expected loss's 95% interval is within this share of it."""
    upgrades: tuple[Upgrade, ...] = ()
    suggestions: int = 5
    """How many ratings, and how many relays, the study picks and tries by itself."""

    def __post_init__(self) -> None:
        require_between("trials", self.trials, 1, MAX_TRIALS)
        require_between("seed", self.seed, 0, 2**63 - 1)
        require_between("suggestions", self.suggestions, 0, _MAX_UPGRADES)
        require_between("the number of upgrades", len(self.upgrades), 0, _MAX_UPGRADES)
        if self.precision is not None:
            require_between("precision", self.precision, 0.0001, 1)
        if bool(self.outages) != (self.start == Start.LISTED):
            raise InvalidInputError("give outages if, and only if, start is listed", "outages")
