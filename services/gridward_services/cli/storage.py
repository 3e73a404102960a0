"""`migrate`, `backup`, `restore` and `clean`, which reach the stores that the settings name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from gridward_services.cli.options import Json
from gridward_services.cli.output import Output, command_output

if TYPE_CHECKING:
    from gridward_services.runtime.resources import Resources

app = typer.Typer()


@app.command()
def migrate(as_json: Json = False) -> None:
    """Bring the database's schema up to date, and make the bucket."""
    with _stores(as_json) as (stores, output):
        revision, _ = stores.database.revision(), stores.artifacts
        output.fields["revision"] = revision
        output.line(f"The stores are ready, at schema revision {revision}")


@contextmanager
def _stores(as_json: bool) -> Iterator[tuple["Resources", Output]]:
    from gridward_services.runtime.resources import Resources
    from gridward_services.runtime.settings import Settings

    with command_output(as_json) as output, Resources(Settings.from_environment()) as stores:
        yield stores, output
