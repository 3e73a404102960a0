"""The planning studies for a command: in this process, with no SQL, gRPC or Ray, or as jobs."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from gridward import planning
from gridward_services.cli.options import is_stored
from gridward_services.cli.output import progress

if TYPE_CHECKING:
    from gridward.client import Client, Job
    from gridward.grid import Grid
    from gridward.planning.results import Contingencies, Curves, MarginRanking, Remedies

Result = TypeVar("Result")
_Progress = Callable[[int, int], None]


def contingencies(
    grid: str, server: str | None, spec: "planning.ContingencySpec"
) -> "Contingencies":
    """The power flow after each outage."""
    from gridward.planning.results import Contingencies

    return _study(
        grid,
        server,
        "Solving each outage",
        Contingencies,
        lambda loaded, show: planning.contingencies(loaded, spec, on_progress=show),
        lambda client, name: client.planning.contingencies(name, spec),
    )


def rank_margins(grid: str, server: str | None, spec: "planning.MarginSpec") -> "MarginRanking":
    """The margin after each outage."""
    from gridward.planning.results import MarginRanking

    return _study(
        grid,
        server,
        "Tracing each outage",
        MarginRanking,
        lambda loaded, show: planning.rank_margins(loaded, spec, on_progress=show),
        lambda client, name: client.planning.rank_margins(name, spec),
    )


def curves(grid: str, server: str | None, spec: "planning.CurveSpec") -> "Curves":
    """One case in detail."""
    from gridward.planning.results import Curves

    return _study(
        grid,
        server,
        "Tracing curves",
        Curves,
        lambda loaded, show: planning.curves(loaded, spec),
        lambda client, name: client.planning.curves(name, spec),
    )


def remedies(grid: str, server: str | None, spec: "planning.RemedySpec") -> "Remedies":
    """Ways to a target margin."""
    from gridward.planning.results import Remedies

    return _study(
        grid,
        server,
        "Trying remedial actions",
        Remedies,
        lambda loaded, show: planning.remedies(loaded, spec),
        lambda client, name: client.planning.remedies(name, spec),
    )


def _study(
    grid: str,
    server: str | None,
    description: str,
    kind: type[Result],
    here: "Callable[[Grid, _Progress], Result]",
    there: "Callable[[Client, str], Job[Any]]",
) -> Result:
    if server or is_stored(grid):
        from gridward.wire.messages import from_message
        from gridward_services.cli.session import open_session

        with open_session(server, "simulation") as session:
            job = there(session.client, session.grid(grid).name)
            return from_message(kind, session.finish(job, description))
    from gridward.grid import load_grid

    with progress(description) as show:
        return here(load_grid(grid), lambda done, total: show("running", done, total))
