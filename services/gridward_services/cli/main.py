"""The commands, gathered."""

import typer

from gridward_services.cli import compile, demo, jobs, longterm, models, serve, steady_state, stored

app = typer.Typer(
    help="Voltage stability studies for transmission grids.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (steady_state, longterm, stored, models, jobs, serve, compile, demo):
    app.add_typer(commands.app)


def main() -> None:
    """The console script."""
    app(prog_name="gridward")
