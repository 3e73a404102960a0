"""What the long-term assessor answers."""

from dataclasses import dataclass
from enum import StrEnum

from gridward.pmu.obstacles import Obstacle


class Verdict(StrEnum):
    """The long-term voltage stability of a window's last frame."""

    SECURE = "secure"
    INSECURE = "insecure"
    CANNOT_ASSESS = "cannot_assess"


class DetectorKind(StrEnum):
    """From the best to the one that needs least."""

    CONTINUATION = "continuation"
    """Needs the grid's model, and currents that observe every bus."""
    REGRESSOR = "regressor"
    """Needs a simulated dataset, and all but one of its PMUs' voltages."""
    AUTOENCODER = "autoencoder"
    """Needs only secure recordings."""


@dataclass(frozen=True)
class LiveMargin:
    """The margin that is nearest to its criterion. The regressor gives only the percentages."""

    percent: float
    """Of the base case's margin along the same direction."""
    uncertainty_percent: float
    """One standard error."""
    direction: str
    margin_mw: float | None = None
    uncertainty_mw: float | None = None
    weak_buses: tuple[int, ...] = ()
    buses_at_q_max: tuple[int, ...] = ()
    """Whose generators are at their limit now."""
    time_to_collapse_s: float | None = None
    """On a stream, if the margin has been falling."""


@dataclass(frozen=True)
class Assessment:
    """The verdict on one window: with its margin or its residual, or else its obstacle."""

    verdict: Verdict
    detector: DetectorKind | None = None
    margin: LiveMargin | None = None
    residual: float | None = None
    threshold: float | None = None
    """The autoencoder's: a residual above it is insecure."""
    obstacle: Obstacle | None = None
    detail: str = ""
    """The obstacle in words, or why a better detector could not answer."""
    rejected: tuple[str, ...] = ()
    """Measurements that did not fit the rest, and were left out."""

    @classmethod
    def prevented(cls, obstacle: Obstacle, detail: str) -> "Assessment":
        """No verdict, and why."""
        return cls(Verdict.CANNOT_ASSESS, obstacle=obstacle, detail=detail)


@dataclass(frozen=True)
class Answer:
    """An assessment from the inference service, and the model version that gave it."""

    model: str
    version: int
    assessment: Assessment
    time_s: float | None = None
    """On a stream, the time of the frame answered."""
    snapshot_revision: int = 0
    """Of the grid's snapshot that was used; 0 if there is none."""
