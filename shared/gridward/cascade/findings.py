"""Questions put to a study's chains, and their answers."""

from dataclasses import dataclass
from enum import StrEnum

from gridward.arrays import Floats
from gridward.cascade.assumptions import Assumptions
from gridward.cascade.codes import FAILURE_TYPES, Cause, LossBand
from gridward.errors import InvalidInputError, require_between
from gridward.estimates import Estimate


@dataclass(frozen=True)
class Failure:
    """A branch's failure, of one type or of any."""

    branch: int
    cause: Cause | None = None

    def __post_init__(self) -> None:
        if self.cause not in (None, *FAILURE_TYPES):
            raise InvalidInputError(f"a failure's type is {', '.join(FAILURE_TYPES)}", "cause")

    def __str__(self) -> str:
        return f"{self.branch}({self.cause[0].upper()})" if self.cause else str(self.branch)


@dataclass(frozen=True)
class PatternQuery:
    """Which sequences to look for. A sequence has each failure in a later layer than the last."""

    by_type: bool = False
    """Tell a branch's initial, overload and hidden failures apart."""
    max_length: int = 3
    min_support: float = 0.01
    min_probability: float = 0.5
    include_harmless: bool = False
    """Search class A chains too. The paper does not."""
    given: Failure | None = None
    """Search only the chains that hold this failure, and list frequent single failures too."""
    outcome: LossBand | None = None
    """End each sequence with this result. Class A chains are then searched too."""
    limit: int = 50

    def __post_init__(self) -> None:
        require_between("max_length", self.max_length, 1, 10)
        require_between("min_support", self.min_support, 1e-6, 1)
        require_between("min_probability", self.min_probability, 0, 1)
        require_between("limit", self.limit, 1, 100_000)


@dataclass(frozen=True)
class Pattern:
    """A sequence. Its last item is its last failure, or the query's outcome."""

    failures: tuple[Failure, ...]
    chains: int
    support: float
    """The share of the chains searched that hold it."""
    confidence: float
    """Equation 7: of those that hold all but its last item."""
    probability: float
    """Equation 8: likewise, less those in which the last branch had already failed."""
    load_loss_mw: float
    """The mean, over the chains that hold it."""

    @property
    def name(self) -> str:
        """Such as `44(I) > 22(O)`."""
        return " > ".join(map(str, self.failures))


@dataclass(frozen=True)
class Patterns:
    """The most probable first."""

    chains_searched: int
    patterns: tuple[Pattern, ...] = ()


@dataclass(frozen=True)
class Cluster:
    """The means over its chains, of their highest-loss layer and their final loss."""

    chains: int
    layer_loss_mw: float
    voltage_offset_pu: float
    flow_shift: float
    final_loss_mw: float
    silhouette: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Clustering:
    """Of the chains that lose load. Silhouettes are those of a sample."""

    clusters: tuple[Cluster, ...]
    """By rising final loss."""
    chains_by_worst_layer: tuple[int, ...]
    """From layer 1."""
    silhouette: float
    share_above_0_6: float
    share_above_0_8: float
    sample: Floats
    """One row for each sampled chain: its layer loss, final loss, cluster and silhouette."""


class Source(StrEnum):
    """Where a prediction's chains came from."""

    STUDY = "study"
    FRESH = "fresh"


@dataclass(frozen=True)
class NextFailure:
    """A branch that may fail."""

    branch: int
    next_probability: Estimate
    """In the very next layer."""
    eventual_probability: Estimate


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """What follows some outages."""

    source: Source
    trials: int
    loss_so_far_mw: float
    final_loss_mw: Estimate
    """Including the loss so far."""
    blackout_probability: Estimate
    next_failures: tuple[NextFailure, ...] = ()
    """The likeliest next one first."""
    assumptions: Assumptions


class Table(StrEnum):
    """What an export has one row for."""

    CHAINS = "chains"
    LAYERS = "layers"
    FAILURES = "failures"
    LOSSES = "losses"
    """Every lost element, which takes a replay of the study."""


class FileFormat(StrEnum):
    """Of an export."""

    PARQUET = "parquet"
    CSV = "csv"
