"""`simulate`, `train` and `assess`: the long-term study."""

from pathlib import Path
from typing import Annotated

import typer

from gridward.errors import InvalidInputError
from gridward_services.cli.options import (
    DatasetArgument,
    GridArgument,
    Json,
    ModelArgument,
    Promote,
    QLimits,
    Server,
    Version,
    choice,
    given,
    joined_numbers,
    with_changes,
)
from gridward_services.cli.output import command

app = typer.Typer()

_Count = int | None
_Number = float | None


@app.command()
def simulate(
    grid: GridArgument,
    directions: Annotated[_Count, typer.Option(help="Growth directions. Default 300.")] = None,
    windows_per_direction: Annotated[_Count, typer.Option(help="Default 20.")] = None,
    pattern: Annotated[
        list[str] | None, typer.Option(help="random_loads, one_load or one_area. Repeatable.")
    ] = None,
    window_frames: Annotated[_Count, typer.Option(help="Default: the paper's, or 25.")] = None,
    pmu_count: Annotated[_Count, typer.Option(help="Place this many PMUs.")] = None,
    pmu_bus: Annotated[list[int] | None, typer.Option(help="A bus with a PMU. Repeatable.")] = None,
    area_count: Annotated[_Count, typer.Option(help="Cut the grid into this many areas.")] = None,
    noise_percent: Annotated[_Number, typer.Option(help="Of each phasor. Default 0.")] = None,
    fluctuation_percent: Annotated[_Number, typer.Option(help="Of each load. Default 0.5.")] = None,
    insecure_below: Annotated[
        _Number, typer.Option(help="Of the base margin. Default 0.07.")
    ] = None,
    q_limits: QLimits = True,
    seed: Annotated[_Count, typer.Option(help="Default 0.")] = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Simulate PMU windows under load growth, and store them as a dataset."""
    from gridward.longterm.dataset import DatasetSpec, Pattern
    from gridward_services.cli import longterm_output as study

    with command(server, as_json, "simulation") as (session, output):
        settings = given(
            directions=directions,
            windows_per_direction=windows_per_direction,
            patterns=pattern and [choice(Pattern, each, "pattern") for each in pattern],
            window_frames=window_frames,
            pmu_count=pmu_count,
            pmu_buses=pmu_bus,
            area_count=area_count,
            noise_percent=noise_percent,
            fluctuation_percent=fluctuation_percent,
            insecure_below=insecure_below,
            q_limits=q_limits,
            seed=seed,
        )
        output.fields |= study.simulate(session, output, grid, DatasetSpec(**settings))


@app.command()
def train(
    model: ModelArgument,
    dataset: DatasetArgument,
    preset: Annotated[
        str,
        typer.Option(help="default, paper-case30, paper-case57, paper-case118 or paper-case1354."),
    ] = "default",
    epochs: _Count = None,
    tuning_epochs: Annotated[_Count, typer.Option(help="With feature moving.")] = None,
    false_alarm_rate: Annotated[_Number, typer.Option(help="Sets the threshold.")] = None,
    floor_mw: Annotated[
        _Number, typer.Option(help="The least secure margin. Default 0.5% of load.")
    ] = None,
    direction: Annotated[
        list[str] | None,
        typer.Option(metavar="BUS+BUS", help="Also grow just these loads. Repeatable."),
    ] = None,
    setting: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Such as miss_rate=0.02. Repeatable."),
    ] = None,
    seed: _Count = None,
    promote: Promote = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Train the long-term detectors on a dataset, as the model's next version."""
    from gridward.longterm import config
    from gridward.longterm.criteria import MarginCriteria
    from gridward.powerflow.growth import Growth
    from gridward_services.cli import longterm_output as study

    with command(server, as_json, "simulation", "training") as (session, output):
        changes = given(
            epochs=epochs, tuning_epochs=tuning_epochs, false_alarm_rate=false_alarm_rate, seed=seed
        )
        settings = with_changes(config.preset(preset), setting, **changes)
        named = [
            Growth(dict.fromkeys(joined_numbers(it, "a direction"), 1.0)) for it in direction or ()
        ]
        criteria = MarginCriteria((Growth(), *named), floor_mw)
        output.fields |= study.train(
            session, output, model, dataset, settings, criteria, promote=promote
        )


@app.command()
def assess(
    model: ModelArgument,
    dataset: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A datasets/ID, or a recording.")
    ],
    channel_map: Annotated[Path | None, typer.Option("--map", help="Of a recording.")] = None,
    detector: Annotated[
        str | None, typer.Option(help="continuation, regressor or autoencoder.")
    ] = None,
    version: Version = 0,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Show a model's verdicts on a dataset's trajectory or, for either study, on a recording."""
    from gridward.longterm.verdicts import DetectorKind
    from gridward_services.cli import longterm_output as study

    with command(server, as_json, "simulation", "training", "inference") as (session, output):
        if channel_map or not dataset.startswith("datasets/"):
            from gridward_services.cli.recording_output import assess_file

            if detector:
                raise InvalidInputError("a recording gets the best detector that it supports")
            assess_file(session, output, model, version, Path(dataset), channel_map)
            return
        trained_on = session.client.training.get_version(model, version).grid
        grid = session.client.simulation.get_dataset(dataset).grid
        if not grid:
            raise InvalidInputError(f"{dataset} holds recordings, and no trajectory")
        if trained_on and grid != trained_on:
            raise InvalidInputError(
                f"{dataset} is not of {trained_on}, the grid that '{model}' knows"
            )
        simulated = session.client.simulation.download_dataset(dataset)
        answers = study.stream(
            session,
            model,
            version,
            simulated,
            choice(DetectorKind, detector, "detector") if detector else None,
        )
        output.fields |= study.show_verdicts(output, simulated, answers)
