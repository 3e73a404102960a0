"""Arguments and options that several commands take."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from gridward.errors import InvalidInputError

Choice = TypeVar("Choice", bound=StrEnum)
Key = TypeVar("Key")
Value = TypeVar("Value")

GridArgument = Annotated[
    str,
    typer.Argument(
        metavar="GRID",
        help="A file (PSS/E .raw, MATPOWER .m or .mat, pandapower .json), a CGMES .zip or folder, "
        "a MATPOWER case such as case57, or a stored grids/ID.",
    ),
]
DatasetArgument = Annotated[str, typer.Argument(metavar="DATASET", help="As datasets/ID.")]
FaultDatasetArgument = Annotated[
    str, typer.Argument(metavar="DATASET", help="As fault_datasets/ID.")
]
Promote = Annotated[bool, typer.Option(help="Make the new version the one that answers.")]
ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help="The model's name.")]
Version = Annotated[
    int, typer.Option(min=0, max=2**31 - 1, help="The version; 0 is the promoted one.")
]
QLimits = Annotated[bool, typer.Option(help="Hold generators within their reactive limits.")]
ReportFile = Annotated[Path, typer.Option("--output", help="The HTML file to write.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Server = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT", envvar="GRIDWARD_SERVER", help="Use a server instead of this process."
    ),
]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, so that the library's defaults stand for the rest."""
    return {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in options.items()
        if value is not None
    }


def is_stored(grid: str) -> bool:
    """Whether a GRID argument names a stored grid. Files have a suffix; these do not."""
    return grid.startswith("grids/") and "." not in grid and not Path(grid).is_dir()


def choice(kind: type[Choice], text: str, what: str) -> Choice:
    """The member that the user named, in either letter case and with hyphens or underscores."""
    try:
        return kind(text.lower().replace("-", "_"))
    except ValueError:
        raise InvalidInputError(f"no {what} is called '{text}'; try {', '.join(kind)}") from None


def pairs(
    texts: list[str] | None, key: Callable[[str], Key], value: Callable[[str], Value], form: str
) -> dict[Key, Value]:
    """A repeated option of the form KEY=VALUE."""
    found: dict[Key, Value] = {}
    for text in texts or ():
        try:
            left, right = text.split("=")
            repeated, found[key(left)] = key(left) in found, value(right)
        except ValueError:
            raise InvalidInputError(f"'{text}' is not of the form {form}") from None
        if repeated:
            raise InvalidInputError(f"{left} is given two values")
    return found


def joined_numbers(text: str, what: str) -> tuple[int, ...]:
    """One number, or several joined by plus signs."""
    try:
        return tuple(map(int, text.split("+")))
    except ValueError:
        raise InvalidInputError(
            f"{what} is a number, or several joined as 9+13; not {text}"
        ) from None


def with_changes(settings: Value, texts: list[str] | None, **changes: Any) -> Value:
    """A settings dataclass after NAME=VALUE options. A list is written with commas."""
    from gridward import stored

    present = vars(settings)
    for name, text in pairs(texts, str, str, "NAME=VALUE").items():
        if name not in present:
            raise InvalidInputError(f"no setting is called '{name}'; try {', '.join(present)}")
        changes[name] = text.split(",") if isinstance(present[name], tuple) else text
    return stored.checked(type(settings), present | changes)
