"""A quick analysis. On a file or a named case it loads no SQL, gRPC or Ray."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from gridward_services.cli.options import is_stored
from gridward_services.cli.output import progress

if TYPE_CHECKING:
    from gridward.client import Client
    from gridward.grid import Grid

Result = TypeVar("Result")


def analyse(
    grid: str,
    server: str | None,
    here: "Callable[[Grid], Result]",
    there: "Callable[[Client, str], Result]",
    *services: str,
) -> Result:
    """Call the library with the grid or, for a server or a stored grid, a service with its name."""
    with progress("Solving (the first run also compiles the solver)"):
        if server or is_stored(grid):
            from gridward_services.cli.session import open_session

            with open_session(server, "simulation", *services) as session:
                return there(session.client, session.grid(grid).name)
        from gridward.grid import load_grid

        return here(load_grid(grid))
