"""The commands, gathered."""

import signal

import typer

from gridward_services.cli import (
    access,
    alarms,
    cascade,
    compile,
    demo,
    evaluate,
    faults,
    jobs,
    longterm,
    models,
    monitor,
    planning,
    pmu,
    serve,
    shortterm,
    snapshot,
    steady_state,
    storage,
    stored,
    studies,
)

app = typer.Typer(
    help="Voltage stability studies for transmission grids.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (
    steady_state,
    planning,
    pmu,
    longterm,
    snapshot,
    faults,
    shortterm,
    monitor,
    alarms,
    evaluate,
    cascade,
    stored,
    studies,
    models,
    jobs,
    access,
    serve,
    storage,
    compile,
    demo,
):
    app.add_typer(commands.app)


def main() -> None:
    """The console script."""
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that they too stop things in order
        signal.signal(number, signal.default_int_handler)
    app(prog_name="gridward")
