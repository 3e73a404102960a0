"""Phasors as their source gives them: by the source's own names, and in its own units."""

from dataclasses import dataclass
from enum import StrEnum

from gridward.arrays import Floats, SingleComplexes
from gridward.errors import InvalidInputError, some_of


class Quantity(StrEnum):
    """What a phasor measures."""

    VOLTAGE = "voltage"
    CURRENT = "current"
    UNKNOWN = "unknown"


class Phase(StrEnum):
    """A phase, or a symmetrical component."""

    A = "a"
    B = "b"
    C = "c"
    POSITIVE = "positive"
    NEGATIVE = "negative"
    ZERO = "zero"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Channel:
    """One phasor, with whatever its source says of it."""

    name: str
    """Unique in its recording. On a stream, and in a capture of one, it is `STATION:PHASOR`."""
    station: str = ""
    quantity: Quantity = Quantity.UNKNOWN
    phase: Phase = Phase.UNKNOWN
    unit: str = ""
    """`V`, `kV`, `A`, `kA` or `pu`; empty if the source does not say."""


@dataclass(frozen=True, eq=False)
class Recording:
    """A file's frames, or the latest of a live stream."""

    channels: tuple[Channel, ...]
    time_s: Floats
    """Since 1970 in UTC, if the source gives dates. It rises, and may have gaps."""
    phasors: SingleComplexes
    """Frames by channels, as RMS values. NaN where missing, or marked bad by the source."""
    file: str = ""
    """The name of the file that this is the whole of. Empty for the frames of a stream."""
    other_channels: tuple[str, ...] = ()
    """What a file holds that is not a phasor, such as frequencies or oscillography."""
    notes: tuple[str, ...] = ()
    """What the reader converted or assumed."""

    def __len__(self) -> int:
        return len(self.time_s)

    def require_phasors(self) -> None:
        """Refuse a file that holds none."""
        if not self.channels:
            raise InvalidInputError(
                f"{self.file} holds no phasors, only {some_of(self.other_channels) or 'times'}. "
                "A phasor is a magnitude with an angle; oscillography cannot be assessed",
                "recording",
            )
