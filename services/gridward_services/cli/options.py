"""Arguments and options that several commands take."""

from typing import Annotated, Any

import typer

GridArgument = Annotated[
    str,
    typer.Argument(
        metavar="GRID", help="A .m file, a MATPOWER case such as case57, or a stored grids/ID."
    ),
]
DatasetArgument = Annotated[str, typer.Argument(metavar="DATASET", help="As datasets/ID.")]
ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help="The model's name.")]
Version = Annotated[
    int, typer.Option(min=0, max=2**31 - 1, help="The version; 0 is the promoted one.")
]
QLimits = Annotated[bool, typer.Option(help="Hold generators within their reactive limits.")]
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
    return grid.startswith("grids/") and "." not in grid
