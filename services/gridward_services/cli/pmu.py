"""`pmu`: recordings of phasors."""

import typer

app = typer.Typer(name="pmu", help="Work with recordings of phasors.", no_args_is_help=True)
