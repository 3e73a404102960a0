"""What settles a file that could be read in two ways."""

from dataclasses import dataclass
from enum import StrEnum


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
