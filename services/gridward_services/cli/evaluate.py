"""`evaluate`: a study's methods side by side."""

from itertools import groupby
from typing import Annotated

import typer

from gridward_services.cli.options import FaultDatasetArgument, Json, Server, choice, given
from gridward_services.cli.output import command, plain

app = typer.Typer(name="evaluate", help="Compare a study's methods.", no_args_is_help=True)
_PAPER_CASES = ("case30", "case57", "case118", "case1354pegase")


@app.command("short-term")
def short_term(
    dataset: FaultDatasetArgument,
    part: Annotated[
        list[str] | None, typer.Option(help="methods, pmus, noise or imbalance. Repeatable.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            help="gridward, paper, lightgbm, lstm, cnn, decision_tree, ann, gan or lowest_voltage. "
            "Repeatable."
        ),
    ] = None,
    seeds: Annotated[int | None, typer.Option(help="How many. Default 3.")] = None,
    deadline: Annotated[float | None, typer.Option(help="After clearing. Default 0.2 s.")] = None,
    pmu_count: Annotated[int | None, typer.Option(help="For the pmus part. Default 32.")] = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Train and test each method on a dataset of faults, with few PMUs, noise and imbalance."""
    from gridward.shortterm.comparison import ComparisonSpec, ComparisonTable, Method, Part
    from gridward.wire.messages import from_message

    with command(server, as_json, "simulation", "training") as (session, output):
        settings = given(
            parts=part and [choice(Part, it, "part") for it in part],
            methods=method and [choice(Method, it, "method") for it in method],
            seeds=seeds,
            deadline_s=deadline,
            pmu_count=pmu_count,
        )
        job = session.client.training.compare_recovery_methods(dataset, ComparisonSpec(**settings))
        table = from_message(ComparisonTable, session.finish(job, "Comparing"))
        output.fields |= plain(table)
        output.line("Means over the seeds, with 95% intervals. An abstention counts as an error.")
        output.table(
            ["condition", "method", "G-mean", "unstable recall", "accuracy", "training (s)"],
            (
                [
                    it.condition.name,
                    it.method,
                    *(f"{score:.3f}" for score in (it.g_mean, it.unstable_recall)),
                    f"{it.accuracy.value:.3f}",
                    f"{it.training_s:.1f}",
                ]
                for it in table.rows
            ),
        )


@app.command("long-term")
def long_term(
    grids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[GRID]...", help="Default: the paper's four cases."),
    ] = None,
    part: Annotated[
        list[str] | None,
        typer.Option(help="methods, robustness, supervised, noise or criterion. Repeatable."),
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(help="Such as assessor or proposed. Repeatable.")
    ] = None,
    paper_schedule: Annotated[
        bool, typer.Option("--paper-schedule", help="Train as slowly as the paper does.")
    ] = False,
    windows: Annotated[int | None, typer.Option(help="In each dataset. Default 6,000.")] = None,
    seed: int = 0,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Simulate, train and test each detector, under the paper's protocol and under ours."""
    from gridward.longterm import comparison
    from gridward.wire.messages import from_message

    with command(server, as_json, "simulation", "training") as (session, output):
        settings = given(
            parts=part and [choice(comparison.DetectorPart, it, "part") for it in part],
            methods=method and [choice(comparison.DetectorMethod, it, "method") for it in method],
            windows=windows,
        )
        spec = comparison.DetectorComparisonSpec(
            paper_schedule=paper_schedule, seed=seed, **settings
        )
        job = session.client.training.compare_detectors(
            [session.grid(it).name for it in grids or _PAPER_CASES], spec
        )
        table = from_message(comparison.DetectorTable, session.finish(job, "Comparing"))
        output.fields |= plain(table)
        for name, rows in groupby(table.rows, lambda it: it.condition.part):
            output.heading(name)
            output.table(
                [
                    "condition",
                    "method",
                    "weighted F1",
                    "called secure",
                    "false alarms",
                    "best-threshold F1",
                ],
                (
                    [
                        it.condition.name
                        + (f", threshold {it.threshold:.3f}" if it.threshold else ""),
                        it.method,
                        f"{it.scores.f1:.4f}",
                        f"{it.scores.miss_rate:.1%}",
                        f"{it.scores.false_alarm_rate:.1%}",
                        f"{it.scores.best_threshold_f1:.4f}",
                    ]
                    for it in rows
                ),
            )
