"""`pmu replay`: a recording or a simulated event, served as a C37.118 stream."""

import dataclasses
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridward.errors import InvalidInputError, some_of
from gridward_services.cli import faults
from gridward_services.cli.options import Json, given
from gridward_services.cli.output import Output, command_output, progress

if TYPE_CHECKING:
    from gridward.dynamics.dyr import DyrFile
    from gridward.dynamics.spec import Fault
    from gridward.grid import Grid
    from gridward.monitoring.rehearsal import Rehearsal
    from gridward.pmu.readings import Readings
    from gridward.pmu.recording import Recording

app = typer.Typer()


@app.command()
def replay(
    file: Annotated[Path | None, typer.Argument(help="A recording. Or simulate --grid.")] = None,
    grid: Annotated[str | None, typer.Option(help="A grid file, or a case's name.")] = None,
    channel_map: Annotated[
        Path | None, typer.Option("--map", help="Serve just what this map takes from the file.")
    ] = None,
    map_out: Annotated[Path | None, typer.Option(help="Write the stream's channel map.")] = None,
    seconds: Annotated[float, typer.Option(help="Of ordinary operation or load growth.")] = 60.0,
    collapse: Annotated[bool, typer.Option("--collapse", help="Grow load to the nose.")] = False,
    bus: faults.Bus = None,
    branch: faults.Branch = None,
    position: faults.Position = 0.0,
    duration: faults.Duration = 0.1,
    load_scale: faults.LoadScale = 1.0,
    dynamics: faults.Dyr = None,
    unknown_models: faults.Unknown = "refuse",
    replace: faults.Replace = None,
    pmu_bus: Annotated[list[int] | None, typer.Option(help="Repeatable. Default: all.")] = None,
    rate: Annotated[int | None, typer.Option(help="Frames a second. Default 30.")] = None,
    noise_percent: Annotated[float | None, typer.Option(help="Default 0.02.")] = None,
    seed: int = 0,
    host: Annotated[str, typer.Option(help="C37.118 has no authentication.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes a free one.")] = 4712,
    id_code: int = 1,
    transport: Annotated[str, typer.Option(help="tcp or udp.")] = "tcp",
    nominal_hz: Annotated[int | None, typer.Option(help="Default: the grid's, or 60.")] = None,
    speed: Annotated[float, typer.Option(help="Times real time; inf waits for the reader.")] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="Start again at the end.")] = False,
    keep_time: Annotated[bool, typer.Option("--keep-time", help="Do not stamp it now.")] = False,
    as_json: Json = False,
) -> None:
    """Serve a recording, ordinary operation, a collapse or a fault, from when a client asks."""
    from gridward.dynamics.spec import Fault
    from gridward.grid import load_grid
    from gridward.monitoring import rehearsal
    from gridward.pmu.c37.replay import ReplayServer
    from gridward.pmu.channel_map import as_recording, read_channel_map
    from gridward.pmu.files import read_recording

    with command_output(as_json) as output:
        fault = None if bus is None and branch is None else Fault(bus, branch, position, duration)
        if sum(map(bool, (file, fault, collapse))) > 1:
            raise InvalidInputError("replay one of: a file, a fault, or --collapse")
        dyr = faults.dyr_file(dynamics, unknown_models, replace)
        if not fault and (dyr or load_scale != 1):
            raise InvalidInputError("--dynamics and --load-scale are for a fault")
        loaded, readings = load_grid(grid) if grid else None, None
        if file and channel_map:
            ties = read_channel_map(channel_map)
            readings = ties.apply(read_recording(file, ties.file), loaded)
        elif file and map_out:
            raise InvalidInputError("--map-out needs the file's own map; `pmu inspect` drafts one")
        elif file:
            recording = _as_it_is(output, read_recording(file))
        elif loaded:
            choices = given(pmu_buses=pmu_bus, rate_hz=rate, noise_percent=noise_percent)
            setting = rehearsal.Rehearsal(seed=seed, **choices)
            with progress("Simulating"):
                if fault:
                    readings = _fault(output, loaded, fault, setting, load_scale, dyr)
                else:
                    path = rehearsal.collapse if collapse else rehearsal.ordinary
                    readings = path(loaded, seconds, setting)
        else:
            raise InvalidInputError("give a recording, or a --grid to simulate")
        if readings is not None:
            recording, wire_map = as_recording(readings, loaded)
            if map_out:
                output.write_file(map_out, [wire_map.to_text().encode()])
        hz = nominal_hz or round((loaded and loaded.frequency_hz) or 60)
        with (
            ReplayServer(
                recording, host, port, id_code, transport, speed, loop, hz, keep_time
            ) as server,
            suppress(KeyboardInterrupt),
        ):
            output.fields |= {"host": host, "port": server.port, "frames": len(recording)}
            output.line(
                f"Serving {len(recording):,} frames of {len(recording.channels):,} phasors on "
                f"{transport}://{host}:{server.port}/{id_code}"
            )
            output.print_json()
            server.wait()


def _as_it_is(output: Output, recording: "Recording") -> "Recording":
    """C37.118 has only volts and amperes. A map's `unit` still says what other numbers mean."""
    from gridward.pmu.recording import Quantity

    recording.require_phasors()
    labelled = {
        it: dataclasses.replace(it, unit="A" if it.quantity is Quantity.CURRENT else "V")
        for it in recording.channels
        if it.unit in ("", "pu")
    }
    if labelled:
        names = some_of(it.name for it in labelled)
        output.line(f"Not stated in volts or amperes, so sent as the file has them: {names}")
    channels = tuple(labelled.get(it, it) for it in recording.channels)
    return dataclasses.replace(recording, channels=channels)


def _fault(
    output: Output,
    grid: "Grid",
    fault: "Fault",
    setting: "Rehearsal",
    load_scale: float,
    dyr: "DyrFile | None",
) -> "Readings":
    from gridward.dynamics.dyr import read_dyr
    from gridward.monitoring import rehearsal

    dynamics = read_dyr(dyr, grid) if dyr else None
    readings, truth = rehearsal.fault(
        grid, fault, setting, load_scale=load_scale, dynamics=dynamics
    )
    output.fields["simulated"] = truth.outcome
    output.line(f"The fault comes after 3 s, and the simulation finds it {truth.outcome}.")
    return readings
