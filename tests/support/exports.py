"""A small recording, and the files that tools would export it as."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from gridward.pmu.files import read_recording
from gridward.pmu.files.options import ReadOptions

START = datetime(2024, 3, 25, 13, 59, 59, tzinfo=UTC)
ELAPSED_S = np.round(np.arange(45) / 30, 3)
TIME_S = START.timestamp() + ELAPSED_S
STAMPS = [START + timedelta(seconds=it) for it in ELAPSED_S]
SIZES = np.round([132_790.5, 250.25] + np.arange(45)[:, None] * [1.5, -0.125], 3)
ANGLES_DEG = (np.array([170.0, 140.5]) + np.arange(45)[:, None] * 0.5 + 180) % 360 - 180
PHASORS = SIZES * np.exp(1j * np.radians(ANGLES_DEG))
HALVES = np.stack([SIZES, ANGLES_DEG], axis=-1).reshape(-1, 4)
NAMES = ["V Mag", "V Ang", "I Mag", "I Ang"]


def spelt(pattern, hours=0):
    return [(it + timedelta(hours=hours)).strftime(pattern) for it in STAMPS]


ISO = spelt("%Y-%m-%d %H:%M:%S.%f")


def table(header, rows):
    return "".join(",".join(map(str, it)) + "\n" for it in [header, *rows])


def wide(names=NAMES, values=HALVES, **columns):
    columns = columns or {"Time": ISO}
    return table([*columns, *names], zip(*columns.values(), *values.T, strict=True))


def read(folder, content, name="export.csv", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_recording(folder / name, ReadOptions(**options))


def assert_is_the_recording(recording, time_s=TIME_S, phasors=PHASORS):
    assert recording.time_s - time_s == pytest.approx(0, abs=1e-4)
    assert recording.phasors == pytest.approx(phasors, rel=1e-5, nan_ok=True)
