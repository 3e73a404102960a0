"""What `pmu inspect` shows of a recording."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gridward.errors import InvalidInputError, WrongStateError, some_of
from gridward.grid.model import Grid
from gridward.pmu.draft import draft_map
from gridward.pmu.files import read_recording
from gridward.pmu.files.options import AngleUnit, ReadOptions
from gridward.pmu.inspection import instant, live_frames, sample_frames, timing, usual_size
from gridward.pmu.recording import Recording
from gridward_services.cli.output import Output, plain

_MOST_ROWS_SHOWN = 60
_MOST_GAPS_LISTED = 1000


def inspect(
    output: Output, file: Path, options: ReadOptions, grid: Grid | None, map_out: Path | None
) -> None:
    """Show the timing and the channels, and draft a map."""
    if map_out and map_out.exists():
        raise WrongStateError(f"{map_out} is there already, and a draft would lose its edits")
    recording = _read(file, options)
    _show_timing(output, recording)
    _show_channels(output, recording)
    output.fields["notes"] = list(recording.notes)
    for note in recording.notes:
        output.line(f"Note: {note}.")
    if not recording.channels and not map_out:
        return
    draft = draft_map(recording, grid, options)
    output.fields |= {
        "map": draft.text,
        "mapped_points": len(draft.ties),
        "open_points": draft.left,
    }
    output.line(
        f"A draft of the channel map has {len(draft.ties):,} points filled in and {draft.left:,} "
        f"to fill in.{'' if map_out else ' Write it with --map-out FILE.'}"
    )
    if map_out:
        output.write_file(map_out, [draft.text.encode()])


def _read(file: Path, options: ReadOptions) -> Recording:
    """Nothing that is shown depends on the angles' unit, so doubt about it is only a note."""
    try:
        return read_recording(file, options)
    except InvalidInputError as error:
        if error.field != "angle_unit":
            raise
        note = f"it cannot be assessed as it is. {error}"
    recording = read_recording(file, replace(options, angle_unit=AngleUnit.DEGREES))
    return replace(recording, notes=(*recording.notes, note))


def _show_timing(output: Output, recording: Recording) -> None:
    found, time_s = timing(recording.time_s), recording.time_s
    longest_s = round(float(found.gaps_s.max(initial=0)), 6)
    gaps = list(zip(time_s[found.after_gaps - 1].tolist(), found.gaps_s.tolist(), strict=True))
    output.fields |= {
        "frames": len(recording),
        "rate_hz": found.rate_hz,
        "start_s": float(time_s[0]),
        "duration_s": round(float(time_s[-1] - time_s[0]), 6),
        "gaps": len(gaps),
        "longest_gap_s": longest_s,
        "first_gaps": [
            {"after_s": at, "length_s": round(length, 6)} for at, length in gaps[:_MOST_GAPS_LISTED]
        ],
    }
    rate = f" at {found.rate_hz:g} a second" if found.rate_hz else ""
    output.line(
        f"{len(recording):,} frames{rate}, from {instant(time_s[0])} to {instant(time_s[-1])}"
    )
    if gaps:
        longest = f"{longest_s:.3g} s after {instant(gaps[found.gaps_s.argmax()][0])}"
        output.line(f"Gaps: {len(gaps):,}. The longest is {longest}.")
    else:
        output.line("No gaps.")


def _show_channels(output: Output, recording: Recording) -> None:
    live, sample = live_frames(recording), sample_frames(recording)
    channels = [
        vars(it)
        | {
            "magnitude": float(f"{usual_size(sample[:, at]):.6g}"),
            "missing_percent": round(100 * (1 - int(live[at]) / len(recording)), 3),
        }
        for at, it in enumerate(recording.channels)
    ]
    dead = [recording.channels[it].name for it in np.flatnonzero(live == 0).tolist()]
    output.fields |= plain(
        {"channels": channels, "dead_channels": dead, "other_channels": recording.other_channels}
    )
    if channels:
        output.table(
            ["phasor", "quantity", "magnitude", "unit", "missing"],
            (
                [
                    it["name"],
                    it["quantity"],
                    f"{it['magnitude']:,.6g}" if count else "dead",
                    it["unit"],
                    f"{it['missing_percent']:.3g}%",
                ]
                for it, count in zip(channels[:_MOST_ROWS_SHOWN], live, strict=False)
            ),
        )
    if len(channels) > _MOST_ROWS_SHOWN:
        output.line(f"and {len(channels) - _MOST_ROWS_SHOWN:,} more, which --json lists")
    output.line(f"Dead: {some_of(dead) or 'none'}." if channels else "It holds no phasors.")
    if recording.other_channels:
        output.line(f"Not phasors: {some_of(recording.other_channels)}.")
