"""The largest recordings that are read."""

from gridward.errors import TooLargeError

MAX_FILE_BYTES = 8 * 2**30
MAX_COMTRADE_BYTES = 2**30
MAX_LINE_BYTES = 8 * 2**20
MAX_SIGNALS = 100_000
MAX_NAME_LENGTH = 500
MAX_VALUES = 10**9
MAX_DATES = 50_000


def require_at_most(count: int, most: int, what: str) -> None:
    """Refuse a file past a limit."""
    if count > most:
        raise TooLargeError(f"it has {count:,} {what}; the limit is {most:,}", "recording")
