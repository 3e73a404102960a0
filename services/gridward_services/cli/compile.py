"""`compile`."""

import typer

from gridward_services.cli.output import progress

app = typer.Typer()


@app.command("compile")
def compile_kernels() -> None:
    """Compile the solvers now, so that the first study does not wait for it."""
    from gridward.cascade.mining import mine
    from gridward.cascade.spec import StudySpec
    from gridward.cascade.study import run_study
    from gridward.grid import load_case
    from gridward.longterm.dataset import DatasetSpec
    from gridward.longterm.plan import Plan
    from gridward.longterm.simulation import Simulator
    from gridward.powerflow import margin

    with progress("Compiling"):
        grid = load_case("case14")
        margin(grid)
        Simulator(Plan.of(grid, DatasetSpec())).windows(0)
        mine(run_study(load_case("case39"), StudySpec(trials=100)))
