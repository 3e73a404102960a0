"""`snapshot`."""

from typing import Annotated

import typer

from gridward.errors import InvalidInputError
from gridward_services.cli.options import GridArgument, Json, Server, choice
from gridward_services.cli.output import command

app = typer.Typer()
_Switched = Annotated[
    list[str] | None,
    typer.Option(metavar="[KIND:]ID", help="A branch, or generator:N or shunt:N. Repeatable."),
]


@app.command()
def snapshot(
    grid: GridArgument,
    state: Annotated[
        str | None, typer.Option(help="A GRID with the latest state, to start from.")
    ] = None,
    out: _Switched = None,
    back: _Switched = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Show how a model's base case stands now, or say what has gone out of service or come back."""
    from gridward.grid.snapshots import Equipment, Switching

    def switching(text: str, in_service: bool) -> Switching:
        kind, _, number = text.rpartition(":")
        if not number.isdecimal():
            raise InvalidInputError(f"'{text}' is not of the form 12 or generator:3")
        return Switching(choice(Equipment, kind or "branch", "equipment"), int(number), in_service)

    with command(server, as_json, "simulation") as (session, output):
        simulation, name = session.client.simulation, session.grid(grid).name
        switchings = [
            *(switching(it, False) for it in out or ()),
            *(switching(it, True) for it in back or ()),
        ]
        if state or switchings:
            found = simulation.update_snapshot(
                name, switchings, state=session.grid(state).name if state else ""
            )
        else:
            found = simulation.get_snapshot(name)
        output.add(found)
        output.line(f"{name}, revision {found.revision}")
        for difference in found.differences:
            output.line(f"Differs in {difference}")
