"""`pmu`: recordings of phasors."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridward.pmu.files.options import AngleUnit, DateOrder, ReadOptions, TimeUnit
from gridward_services.cli import replay
from gridward_services.cli.analysis import analyse
from gridward_services.cli.options import Json, Server
from gridward_services.cli.output import as_dict, command, command_output

if TYPE_CHECKING:
    from gridward.grid import Grid

app = typer.Typer(name="pmu", help="Work with recordings of phasors.", no_args_is_help=True)
app.add_typer(replay.app)

_FORMATS = "CSV, Parquet, COMTRADE (.cfg or .cff), a .c37 capture, or a folder of them."
_GridOption = Annotated[
    str | None, typer.Option("--grid", metavar="GRID", help="For its buses and base voltages.")
]


@app.command()
def inspect(
    file: Annotated[Path, typer.Argument(help=_FORMATS)],
    grid: _GridOption = None,
    map_out: Annotated[Path | None, typer.Option(help="Write a draft channel map here.")] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="Of 01/02/2024.")] = None,
    angle_unit: Annotated[AngleUnit | None, typer.Option(help="Where none is stated.")] = None,
    time_unit: Annotated[TimeUnit | None, typer.Option(help="Of times that are numbers.")] = None,
    time_zone: Annotated[str | None, typer.Option(help="Of dates with none. Default UTC.")] = None,
    time_base: Annotated[int | None, typer.Option(help="FRACSEC's counts in a second.")] = None,
    rate_hz: Annotated[float | None, typer.Option(help="Take the rows as evenly spaced.")] = None,
    good_quality: Annotated[str | None, typer.Option(help="The status of good data.")] = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Show a recording's rate, gaps and dead channels, and draft its channel map."""
    from gridward_services.cli import pmu_inspection

    with command_output(as_json) as output:
        options = ReadOptions(
            date_order, angle_unit, time_unit, time_zone, time_base, rate_hz, good_quality
        )
        pmu_inspection.inspect(output, file, options, _load(grid, server), map_out)


@app.command("import")
def import_recordings(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help=_FORMATS)],
    map_file: Annotated[Path, typer.Option("--map", help="The channel map.")],
    grid: _GridOption = None,
    window_frames: Annotated[int, typer.Option(help="The frames that a model sees at once.")] = 25,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Store recordings of secure operation as a dataset, for `train`."""
    from gridward.longterm.recordings import Recordings
    from gridward.pmu.channel_map import read_channel_map

    with command(server, as_json, "simulation") as (session, output):
        channel_map = read_channel_map(map_file)
        found = Recordings.read(files, channel_map, _load(grid, server), window_frames)
        dataset = session.client.simulation.upload_recordings(
            found.parts, window_frames, found.rate_hz or 0.0
        )
        output.fields |= as_dict(dataset) | {"rate_hz": found.rate_hz}
        pmus = dataset.spec.pmu_count
        output.line(
            f"{dataset.name}: {dataset.window_count:,} windows of {window_frames} frames from "
            f"{pmus} PMU{'s' * (pmus != 1)}, at {found.rate_hz:g} frames a second"
        )


def _load(grid: str | None, server: str | None) -> "Grid | None":
    if grid is None:
        return None
    return analyse(
        grid, server, lambda it: it, lambda client, name: client.simulation.download_grid(name)
    )
