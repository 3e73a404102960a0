"""The failures that a user can act on. Each crosses gRPC under its stable `reason`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, TypeVar

_MOST_ITEMS_NAMED = 8

Preset = TypeVar("Preset")


class GridwardError(Exception):
    """A failure whose message names the cause. `field` is the input at fault, if one is."""

    reason: ClassVar[str] = "INTERNAL"

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


class InvalidInputError(GridwardError):
    """The input is malformed, or a value is out of range."""

    reason = "INVALID_INPUT"


class TooLargeError(GridwardError):
    """The input is past a stated limit."""

    reason = "TOO_LARGE"


class NotFoundError(GridwardError):
    """No case, grid, dataset, model, job or artifact has that name."""

    reason = "NOT_FOUND"


class WrongStateError(GridwardError):
    """The request is well formed, but what it acts on is not in a state that allows it."""

    reason = "WRONG_STATE"


class UnsolvableError(GridwardError):
    """No operating point was found for the grid."""

    reason = "UNSOLVABLE"


class NumericalError(GridwardError):
    """A numerical method broke down. This says nothing about the grid's stability."""

    reason = "NUMERICAL_FAILURE"


class CorruptDataError(GridwardError):
    """Stored bytes are damaged, or in a format that this release does not read."""

    reason = "CORRUPT_DATA"


class UnavailableError(GridwardError):
    """A service or store cannot be reached. Trying again may succeed."""

    reason = "UNAVAILABLE"


class BusyError(UnavailableError):
    """A server has as many calls or queued jobs as it takes. Trying again later may succeed."""

    reason = "BUSY"


class UnauthenticatedError(GridwardError):
    """The caller gave no credential, or one that the server does not know."""

    reason = "UNAUTHENTICATED"


class PermissionDeniedError(GridwardError):
    """The caller lacks a role."""

    reason = "PERMISSION_DENIED"


class CancelledError(GridwardError):
    """The job or call was cancelled."""

    reason = "CANCELLED"


def some_of(items: Iterable[object]) -> str:
    """Name the first few items, and count the rest."""
    names = [str(item) for item in items]
    rest = len(names) - _MOST_ITEMS_NAMED
    return ", ".join(names[:_MOST_ITEMS_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def require_between(field: str, value: float, low: float, high: float = math.inf) -> None:
    """Refuse a value outside [low, high], and NaN."""
    if not low <= value <= high:
        bounds = f"at least {low:,}" if high == math.inf else f"between {low:,} and {high:,}"
        raise InvalidInputError(f"{field} must be {bounds}, not {value:,}", field)


def require_each(
    field: str, values: Sequence[float], low: float, high: float, most: int = 1000
) -> None:
    """Refuse a list that is empty or long, or has a value outside [low, high]."""
    require_between(f"the number of {field}", len(values), 1, most)
    for value in values:
        require_between(field, value, low, high)


def preset_named(presets: Mapping[str, Preset], name: str) -> Preset:
    """Refuse an unknown name, and list the known ones."""
    if name not in presets:
        raise InvalidInputError(f"no preset is called '{name}'; try {', '.join(presets)}", "preset")
    return presets[name]
