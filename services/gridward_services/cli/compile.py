"""`compile`."""

import typer

from gridward_services.cli.output import progress

app = typer.Typer()

_MOST_PROCESSES = 3


@app.command("compile")
def compile_kernels() -> None:
    """Compile the solvers now, so that the first study does not wait for it."""
    import multiprocessing
    import os
    from concurrent.futures import ProcessPoolExecutor

    from gridward.grid import load_case
    from gridward.powerflow import power_flow

    processes = min(os.cpu_count() or 1, _MOST_PROCESSES)
    with (
        progress("Compiling"),
        ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool,
    ):
        power_flow(load_case("case14"))  # first, because each of the rest needs it
        for work in [pool.submit(it) for it in (_margins, _cascades, _faults)]:
            work.result()


def _margins() -> None:
    from gridward import planning
    from gridward.grid import load_case
    from gridward.longterm.criteria import MarginCriteria
    from gridward.longterm.dataset import DatasetSpec
    from gridward.longterm.live_margin import Base, MarginMeter
    from gridward.longterm.plan import Plan
    from gridward.longterm.simulation import Simulator
    from gridward.powerflow import margin

    grid = load_case("case14")
    margin(grid)
    planning.contingencies(grid)
    planning.curves(grid)
    window = Simulator(Plan.of(grid, DatasetSpec())).windows(4).windows[0]
    MarginMeter(Base(grid, MarginCriteria(), 0.07, True)).measure(window, window.vm_pu[0] > 0)


def _cascades() -> None:
    from gridward.cascade.mining import mine
    from gridward.cascade.spec import StudySpec
    from gridward.cascade.study import run_study
    from gridward.grid import load_case

    mine(run_study(load_case("case39"), StudySpec(trials=100)))


def _faults() -> None:
    """The typical device models. Any other takes a second at its first use."""
    import numpy as np

    from gridward.dynamics.simulator import simulate_fault
    from gridward.dynamics.spec import Fault
    from gridward.grid import load_case
    from gridward.shortterm.kernels.trees import NODE, raw_scores
    from gridward.shortterm.mrmr import rank_features

    simulate_fault(load_case("case14"), Fault(bus=1))
    features, no_trees = np.eye(2, dtype=np.float32), np.zeros(1, np.int64)
    rank_features(features, np.array([True, False]), 1)
    raw_scores(np.zeros(0, NODE), no_trees, no_trees, features)
