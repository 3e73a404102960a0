"""Frozen dataclasses from TOML that people edit, and back."""

import dataclasses
import difflib
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import tomli_w

from gridward.errors import InvalidInputError, NotFoundError, TooLargeError, some_of
from gridward.stored import checked

MAX_TOML_BYTES = 16 * 2**20

Built = TypeVar("Built")


def read_toml(path: Path) -> dict[str, Any]:
    """The file's tables."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TOML_BYTES + 1)
    except OSError as error:
        raise NotFoundError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_TOML_BYTES:
        raise TooLargeError(f"{path.name} is past the limit of {MAX_TOML_BYTES >> 20} MiB")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{path.name} is not TOML in UTF-8: {error}") from None


def from_table(kind: type[Built], table: object, where: str) -> Built:
    """Refuse a misspelt key, and say where any mistake is."""
    try:
        if not isinstance(table, dict):
            raise InvalidInputError("this must be a table of keys and values")
        refuse_unknown_keys(table, [it.name for it in dataclasses.fields(kind)])  # type: ignore[arg-type]
        return checked(kind, table)
    except InvalidInputError as error:
        raise InvalidInputError(f"{where}: {error}", error.field) from None


def refuse_unknown_keys(table: dict[str, Any], known: list[str]) -> None:
    """Name the first key that is not known."""
    for key in table:
        if key not in known:
            raise InvalidInputError(f"there is no key '{key}'; {nearest(key, known)}", key)


def nearest(name: str, known: Iterable[str]) -> str:
    """A hint at what a misspelt name should be."""
    by_lower = {it.lower(): it for it in known}
    close = difflib.get_close_matches(name.lower(), by_lower, 1)
    return f"is it '{by_lower[close[0]]}'?" if close else f"there are {some_of(by_lower.values())}"


def to_table(value: Any) -> str:
    """A dataclass's lines of TOML, less those that are defaults."""
    defaults = {it.name: it.default for it in dataclasses.fields(value)}
    given = {it: getattr(value, it) for it in defaults}
    return tomli_w.dumps({key: it for key, it in given.items() if it != defaults[key]})
