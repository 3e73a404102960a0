"""What settles a file that could be read in two ways."""

from dataclasses import dataclass
from enum import StrEnum
from zoneinfo import ZoneInfo

from gridward.errors import InvalidInputError, require_between


class DateOrder(StrEnum):
    """Which of 01/02/2024 is the day."""

    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


class AngleUnit(StrEnum):
    """Of a phasor's angle."""

    DEGREES = "degrees"
    RADIANS = "radians"


class TimeUnit(StrEnum):
    """Of times that are plain numbers."""

    SECONDS = "s"
    MILLISECONDS = "ms"
    MICROSECONDS = "us"
    NANOSECONDS = "ns"
    EXCEL_DAYS = "excel"


@dataclass(frozen=True)
class ReadOptions:
    """Each is worked out from the file when it is not given."""

    date_order: DateOrder | None = None
    angle_unit: AngleUnit | None = None
    time_unit: TimeUnit | None = None
    time_zone: str | None = None
    """Of dates that name none, such as `America/Chicago`. UTC by default."""
    time_base: int | None = None
    """The counts of a FRACSEC column in one second."""
    rate_hz: float | None = None
    """Takes the rows as evenly spaced, for a table whose times are absent or too coarse."""
    good_quality: str | None = None
    """What the status and quality columns hold for good data. Anything else is then bad."""

    def __post_init__(self) -> None:
        if self.time_base is not None:
            require_between("time_base", self.time_base, 1, 10**12)
        if self.rate_hz is not None:
            require_between("rate_hz", self.rate_hz, 1e-6, 1e6)
        if self.time_zone is not None:
            try:
                ZoneInfo(self.time_zone)
            except (KeyError, ValueError, OSError):
                raise InvalidInputError(
                    f"no time zone is called '{self.time_zone}'; try one such as Europe/Oslo",
                    "time_zone",
                ) from None


def unsettled(problem: str, option: str, values: str) -> InvalidInputError:
    """The error for a file that needs one of the options."""
    return InvalidInputError(
        f"{problem}. Give --{option.replace('_', '-')} {values}, or `{option}` under [file] in the "
        "channel map",
        option,
    )
