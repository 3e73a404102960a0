"""`compile`."""

from typing import TYPE_CHECKING

import typer

from gridward_services.cli.output import progress

if TYPE_CHECKING:
    from gridward.grid import Grid

app = typer.Typer()


@app.command("compile")
def compile_kernels() -> None:
    """Compile the solvers now, so that the first study does not wait for it."""
    from gridward import planning
    from gridward.cascade.mining import mine
    from gridward.cascade.spec import StudySpec
    from gridward.cascade.study import run_study
    from gridward.grid import load_case
    from gridward.longterm.criteria import MarginCriteria
    from gridward.longterm.dataset import DatasetSpec
    from gridward.longterm.live_margin import Base, MarginMeter
    from gridward.longterm.plan import Plan
    from gridward.longterm.simulation import Simulator
    from gridward.powerflow import margin

    with progress("Compiling"):
        grid = load_case("case14")
        margin(grid)
        planning.contingencies(grid)
        planning.curves(grid)
        window = Simulator(Plan.of(grid, DatasetSpec())).windows(4).windows[0]
        MarginMeter(Base(grid, MarginCriteria(), 0.07, True)).measure(window, window.vm_pu[0] > 0)
        _compile_short_term(grid)
        mine(run_study(load_case("case39"), StudySpec(trials=100)))


def _compile_short_term(grid: "Grid") -> None:
    """The typical device models. Any other takes a second at its first use."""
    import numpy as np

    from gridward.dynamics.simulator import simulate_fault
    from gridward.dynamics.spec import Fault
    from gridward.shortterm.kernels.trees import NODE, raw_scores
    from gridward.shortterm.mrmr import rank_features

    simulate_fault(grid, Fault(bus=1))
    features, no_trees = np.eye(2, dtype=np.float32), np.zeros(1, np.int64)
    rank_features(features, np.array([True, False]), 1)
    raw_scores(np.zeros(0, NODE), no_trees, no_trees, features)
