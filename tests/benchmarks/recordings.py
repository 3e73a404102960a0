"""Reading CSV exports beside pandas, and mapping a stream's channels."""

import tempfile
import time
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from tests.benchmarks.harness import duration, one_core, peak_memory, print_table, seconds_each

_PMUS = 20
_FRAMES_A_BLOCK = 300
_PHASORS = ["VA", "VB", "VC", "IA"]
_HALVES = [f"{phasor} {half}" for phasor in _PHASORS for half in ("Magnitude", "Angle")]
_HEADERS = {
    "wide": ["Timestamp", *(f"PMU{pmu}:{it}" for pmu in range(_PMUS) for it in _HALVES)],
    "a row for each PMU": ["Timestamp", "PMU", *_HALVES],
    "a row for each signal": ["Timestamp", "Tag", "Value"],
}


def write_export(path, layout, size_bytes):
    """Ten seconds of random values, over and over, under times that go on."""
    rng, header = np.random.default_rng(0), _HEADERS[layout]
    shape = (_FRAMES_A_BLOCK, _PMUS, len(_PHASORS))
    values = np.stack([rng.normal(2e5, 500, shape), rng.uniform(-180, 180, shape)], axis=-1)
    keys = {
        "wide": [""],
        "a row for each PMU": [f"PMU{it}," for it in range(_PMUS)],
        "a row for each signal": [f"{it}," for it in _HEADERS["wide"][1:]],
    }[layout]
    tails = [
        [
            f",{key}{','.join(f'{it:.7g}' for it in row)}\n"
            for key, row in zip(keys, rows, strict=True)
        ]
        for rows in values.reshape(_FRAMES_A_BLOCK, len(keys), -1)
    ]
    with path.open("w") as file:
        file.write(",".join(header) + "\n")
        start = np.datetime64("2024-03-25T00:00:00.000")
        while file.tell() < size_bytes:
            stamps = np.datetime_as_string(start + np.arange(_FRAMES_A_BLOCK) * 1000 // 30).tolist()
            file.writelines(it + it.join(rows) for it, rows in zip(stamps, tails, strict=True))
            start += np.timedelta64(10, "s")


def ours(path):
    import pandas  # noqa: F401  Arrow loads it on first use, and the peer's import is not timed.

    from gridward.pmu.files import exports, read_recording  # noqa: F401

    return partial(read_recording, path)


def peer(path):
    """Only to a table of dates and numbers, with no phasors or frames made."""
    import pandas as pd

    return partial(pd.read_csv, path, parse_dates=["Timestamp"], date_format="ISO8601")


def _cpu_seconds(contestant):
    work = contestant()
    start = time.process_time()
    work()
    return time.process_time() - start


def _row(folder, layout, megabytes):
    path = Path(folder, "export.csv")
    write_export(path, layout, megabytes * 10**6)
    contestants = [partial(it, path) for it in (ours, peer)]
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        own_s, peer_s = (pool.apply(_cpu_seconds, [it]) for it in contestants)
    times = [duration(own_s), duration(peer_s), f"{peer_s / own_s:.1f}x"]
    return [f"{megabytes:,} MB, {layout}", *times, *map(peak_memory, contestants)]


def _mapping_row(frames):
    from gridward.pmu.channel_map import ChannelMap
    from gridward.pmu.readings import Role
    from gridward.pmu.recording import Channel, Recording
    from gridward.pmu.ties import Tie

    ties = tuple(
        Tie(role, bus, phases=tuple(f"{bus}:{unit}{it}" for it in "abc"), unit=unit, base_kv=345)
        for bus in range(500)
        for role, unit in ((Role.VOLTAGE, "V"), (Role.LOAD, "A"))
    )
    channels = tuple(Channel(name) for it in ties for name in it.names)
    frame = np.outer([2e5, 300] * 500, np.exp(-2j * np.pi / 3 * np.arange(3))).astype(np.complex64)
    recording = Recording(channels, np.arange(frames) / 60, np.tile(frame.ravel(), (frames, 1)))
    [each_s] = seconds_each(partial(ChannelMap(ties).apply, recording))
    return [frames, duration(each_s), f"{each_s * 60 / frames:.1%}"]


def main(sizes_mb=(100, 1000)):
    cases = [*(("wide", it) for it in sizes_mb), *((it, sizes_mb[0]) for it in list(_HEADERS)[1:])]
    with one_core(), tempfile.TemporaryDirectory() as folder:
        print_table(
            "Reading a CSV export, in CPU time",
            ["File", "Gridward", "pandas.read_csv", "Ratio", "Gridward's peak", "pandas' peak"],
            (_row(folder, *it) for it in cases),
        )
        print_table(
            "A channel map of 500 PMUs with six phasors each",
            ["Frames a call", "Time", "Of one core, at 60 frames a second"],
            map(_mapping_row, (1, 6)),
        )
