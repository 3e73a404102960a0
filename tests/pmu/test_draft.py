import re

import numpy as np
import pytest

from gridward.errors import InvalidInputError
from gridward.grid import Branches, Buses, Generators, Grid
from gridward.pmu.channel_map import as_recording, read_channel_map
from gridward.pmu.draft import draft_map
from gridward.pmu.files.labels import channel_of, label_of
from gridward.pmu.inspection import timing
from gridward.pmu.readings import Point, Readings, Role
from gridward.pmu.recording import Recording

GRID = Grid(
    buses=Buses(
        id=[1, 2, 3, 14],
        name=["OAK HILL", "ELM", "ELM", ""],
        base_kv=[345, 345, 115, 115],
        is_slack=[True, False, False, False],
    ),
    branches=Branches(id=[5, 6, 7], from_bus=[1, 2, 3], to_bus=[2, 3, 14], x_pu=0.1),
    generators=Generators(bus=[1]),
)
A, B, C = np.exp(-2j * np.pi / 3 * np.arange(3))
HIGH_V, LOW_V = 199_186, 66_395


def recorded(values):
    channels = tuple(channel_of(it, label_of(it)) for it in values)
    phasors = np.tile(np.array(list(values.values()), np.complex64), (5, 1))
    return Recording(channels, np.arange(5) / 30, phasors, "a.csv")


def written(folder, text):
    (folder / "map.toml").write_text(text)
    return read_channel_map(folder / "map.toml")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"Oak_Hill:V": HIGH_V}, {1: 1}),
        ({"OakHill:V": 345}, {1: 1}),
        ({"ELM:V1": LOW_V, "ELM:V0": 9, "ELM:V2": 9}, {3: 1}),
        ({"Bus 14 voltage": 0.98, "V_bus2": 1.02}, {14: 0.98, 2: 1.02}),
        ({"V_14": LOW_V}, {14: 1}),
        ({"Bus1:VB": HIGH_V * B}, {1: 1}),
        (
            {"Bus1:V1": HIGH_V, "Bus1:VA": HIGH_V, "Bus1:VB": HIGH_V * B, "Bus1:VC": HIGH_V * C},
            {1: 1},
        ),
        ({"Bus1:L1": HIGH_V, "Bus1:L2": HIGH_V * C, "Bus1:L3": HIGH_V * B}, {1: 1}),
        (
            {
                "Bus1:VAB": HIGH_V * (A - B),
                "Bus1:VBC": HIGH_V * (B - C),
                "Bus1:VCA": HIGH_V * (C - A),
            },
            {1: 1},
        ),
    ],
    ids=str,
)
def test_names_and_values_settle_a_voltage(tmp_path, values, expected):
    recording = recorded(values)
    readings = written(tmp_path, draft_map(recording, GRID).text).apply(recording, GRID)
    found = {
        it.bus: value for it, value in zip(readings.points, readings.values_pu[0], strict=True)
    }
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "values",
    [
        {"PMU1:V": HIGH_V},
        {"1:V": HIGH_V},
        {"V1": 1.0},
        {"Bus 9:V": 1.0},
        {"ELM:V": 1.0},
        {"Bus1:V": 50_000},
        {"Bus1:North V": HIGH_V, "Bus1:South V": HIGH_V},
    ],
    ids=str,
)
def test_what_is_in_doubt_is_left_to_fill_in(tmp_path, values):
    draft = draft_map(recorded(values), GRID)
    assert (draft.ties, draft.left) == ((), len(values))
    with pytest.raises(InvalidInputError, match="filled in"):
        written(tmp_path, draft.text)


def test_a_draft_that_is_filled_in_is_a_map(tmp_path):
    recording = recorded({"PMU1:V": HIGH_V})
    head, _, point = draft_map(recording).text.partition("##")
    point = re.sub("(?m)^# ", "", "##" + point).replace('"?"', '"V"')
    for key, value in {"bus": 8, "line_to_line": "false", "base_kv": 345}.items():
        point = point.replace(f"{key} = ?", f"{key} = {value}")
    assert written(tmp_path, head + point).apply(recording).values_pu == pytest.approx(1, abs=1e-4)


def test_currents_are_placed_by_their_far_end_or_their_role():
    values = {
        "ELM:V": HIGH_V,
        "ELM:I Oak Hill": 90,
        "ELM:I load": 50,
        "ELM:I1": 70,
        "ELM:I dead": 0,
    }
    draft = draft_map(recorded(values), GRID)
    assert [(it.point, it.unit) for it in draft.ties[1:]] == [
        (Point(Role.BRANCH, 2, 5), "A"),
        (Point(Role.LOAD, 2), "A"),
    ]
    assert draft.left == 1
    assert "5 to bus 1, 6 to bus 3" in draft.text


def test_a_replayed_simulation_maps_itself():
    points = (Point(Role.VOLTAGE, 3), Point(Role.BRANCH, 3, 7), Point(Role.GENERATION, 1))
    recording, _ = as_recording(Readings(points, np.zeros(1), np.ones((1, 3), complex)), GRID)
    assert tuple(it.point for it in draft_map(recording, GRID).ties) == points


@pytest.mark.parametrize("rate_hz", [30, 60])
def test_rate_from_a_few_times_in_hundredths(rate_hz):
    found = timing(np.round(np.arange(45) / rate_hz, 2))
    assert (found.rate_hz, len(found.gaps_s)) == (rate_hz, 0)


@pytest.mark.parametrize("rate_hz", [1, 25, 30, 120, 240, 29.97, 0.5])
def test_rate_and_gaps_from_times_in_milliseconds(rate_hz):
    frames = np.delete(np.arange(3000), [7, *range(100, 150)])
    found = timing(np.round(1.7e9 + frames / rate_hz, 3))
    assert found.rate_hz == pytest.approx(rate_hz, rel=0 if rate_hz % 1 == 0 else 1e-4)
    assert frames[found.after_gaps].tolist() == [8, 150]
