from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridward.errors import GridwardError, InvalidInputError
from gridward.grid import Branches, Buses, Generators, Grid
from gridward.pmu.channel_map import ChannelMap, as_recording, read_channel_map
from gridward.pmu.readings import Point, Readings, Role
from gridward.pmu.recording import Channel, Phase, Recording
from gridward.pmu.ties import Tie

GRID = Grid(
    buses=Buses(id=[1, 2], is_slack=[True, False], base_kv=[230, np.nan]),
    branches=Branches(id=[7], from_bus=[1], to_bus=[2], x_pu=0.1),
    generators=Generators(bus=[1]),
)
TO_NEUTRAL_V = 132_790.56
BASE_A = 251.022
ABC = np.exp(-2j * np.pi / 3 * np.arange(3))
MAP = """
[file]
date_order = "day-first"

[[point]]
role = "voltage"
bus = 1
phases = ["a", "b", "c"]
unit = "kv"

[[point]]
role = "Branch"
bus = 1
branch = 7
channel = "i"
reversed = true
"""


def recorded(unit="V", file="", **columns):
    phasors = np.column_stack(list(columns.values())).astype(np.complex64)
    channels = tuple(Channel(it, unit=unit) for it in columns)
    return Recording(channels, np.arange(len(phasors)) / 30, phasors, file)


def voltage_map(**keys):
    return ChannelMap((Tie(Role.VOLTAGE, 1, **keys),))


def read(tmp_path, text):
    (tmp_path / "map.toml").write_text(text)
    return read_channel_map(tmp_path / "map.toml")


def test_a_written_map_scales_phases_and_currents(tmp_path):
    channel_map = read(tmp_path, "\ufeff" + MAP.replace("\n", "\r\n"))
    a, b, c = ABC * TO_NEUTRAL_V / 1e3 * [1.0, 1.0, 0.7]
    readings = channel_map.apply(recorded("A", a=[a], b=[b], c=[c], i=[2j * BASE_A]), GRID)
    assert readings.points == (Point(Role.VOLTAGE, 1), Point(Role.BRANCH, 1, 7))
    assert readings.values_pu[0] == pytest.approx([0.9, -2j], abs=1e-5)
    assert read(tmp_path, channel_map.to_text()) == channel_map


def test_line_to_line_phases_and_a_lone_phase_give_the_angle_of_phase_a():
    a, b, c = ABC * TO_NEUTRAL_V
    between = voltage_map(phases=("ab", "bc", "ca"), line_to_line=True)
    lines = recorded(ab=[a - b], bc=[b - c], ca=[c - a])
    assert between.apply(lines, GRID).values_pu[0, 0] == pytest.approx(1, abs=1e-5)
    lone = replace(recorded(b=[b]), channels=(Channel("b", phase=Phase.B, unit="V"),))
    assert voltage_map(channel="b").apply(lone, GRID).values_pu[0, 0] == pytest.approx(1, abs=1e-5)


def test_the_feeders_of_a_load_add_up():
    ties = tuple(Tie(Role.LOAD, 1, channel=it) for it in "xy")
    readings = ChannelMap(ties).apply(recorded("A", x=[BASE_A], y=[2 * BASE_A]), GRID)
    assert readings.values_pu[0] == pytest.approx([3], abs=1e-4)


@pytest.mark.parametrize("lost", [np.nan, 0, np.inf])
def test_a_lost_phase_is_never_a_lower_voltage(lost):
    a, b, c = ABC * TO_NEUTRAL_V
    readings = voltage_map(phases=tuple("abc")).apply(
        recorded(a=[a, a], b=[b, lost], c=[c, c]), GRID
    )
    assert np.isnan(readings.values_pu[:, 0]).tolist() == [False, True]


def test_an_absent_channel_is_nan_on_a_stream_and_an_error_in_a_file():
    channel_map = voltage_map(channel="North")
    assert np.isnan(channel_map.apply(recorded(Norht=[TO_NEUTRAL_V]), GRID).values_pu).all()
    assert channel_map.apply(recorded(North=[TO_NEUTRAL_V]), GRID).values_pu == pytest.approx(1)
    with pytest.raises(InvalidInputError, match="no phasor 'North'; is it 'Norht'"):
        channel_map.apply(recorded(file="x.csv", Norht=[TO_NEUTRAL_V]), GRID)


@pytest.mark.parametrize(
    ("factor", "advice"),
    [(3**0.5, "line_to_line = true"), (3**-0.5, "take out"), (1e3, "large"), (1e-3, "small")],
)
def test_a_wrong_base_never_reads_as_a_voltage(factor, advice):
    collapse = factor * TO_NEUTRAL_V * np.repeat([1.0, 0.58, 0.001], [5, 300, 5])
    live = voltage_map(channel="v")
    frames = [live.apply(recorded(v=[it]), GRID) for it in collapse]
    assert np.isnan([it.values_pu for it in frames]).all()
    assert advice in frames[-1].problems[0]
    with pytest.raises(InvalidInputError, match=advice):
        live.apply(recorded(file="x.csv", v=collapse), GRID)


def test_a_real_collapse_passes_and_a_glitch_is_only_left_out():
    size_pu = np.array([1.0, 1.8, 1.0, 0.58, 0.58, 0.05])
    readings = voltage_map(channel="v").apply(recorded(file="x", v=size_pu * TO_NEUTRAL_V), GRID)
    size_pu[1] = np.nan
    assert abs(readings.values_pu[:, 0]) == pytest.approx(size_pu, nan_ok=True)
    assert not readings.problems


@pytest.mark.parametrize(("role", "unit"), [(Role.VOLTAGE, "V"), (Role.LOAD, "A")])
def test_phases_in_the_wrong_order_are_named(role, unit):
    a, b, c = ABC * (TO_NEUTRAL_V if unit == "V" else BASE_A)
    channel_map = ChannelMap((Tie(role, 1, phases=tuple("acb")),))
    assert np.isnan(channel_map.apply(recorded(unit, a=[a], b=[b], c=[c]), GRID).values_pu).all()
    with pytest.raises(InvalidInputError, match="swap the last two"):
        channel_map.apply(recorded(unit, "x.csv", a=[a], b=[b], c=[c]), GRID)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("reversed", "reverse", "point 2: there is no key 'reverse'; is it 'reversed'"),
        ("[file]", "[files]", "no key 'files'"),
        ("day-first", "dmy", "date_order"),
        ('"kv"', '"A"', "needs a `unit` of V, kV, pu"),
        ("reversed = true", 'unit = "kA"', "in A by its source, and in kA by the map"),
        ("branch = 7", "", "go together"),
        ("branch = 7", "branch = 8", "no branch 8 at bus 1"),
        ("bus = 1\nphases", "bus = 3\nphases", "no bus 3"),
        ("bus = 1\nphases", "bus = 2\nphases", "set `base_kv`"),
        ("bus = 1\nphases", 'bus = "?"\nphases', "point 1: bus"),
        (', "c"', "", "phases"),
        ('"b"', '"a"', "twice"),
        ("bus = 1\nphases", "bus = \nphases", "line 7"),
    ],
)
def test_a_mistake_in_a_map_is_named(tmp_path, old, new, message):
    with pytest.raises(InvalidInputError, match=message):
        read(tmp_path, MAP.replace(old, new)).apply(recorded("A", a=[1], b=[1], c=[1], i=[1]), GRID)


@given(
    st.integers(0, len(MAP)), st.integers(0, 12), st.text('[]="\n.,0123456789aefin-{}', max_size=8)
)
def test_any_edit_gives_a_map_or_a_message(tmp_path_factory, start, length, typed):
    with suppress(GridwardError):
        channel_map = read(
            tmp_path_factory.getbasetemp(), MAP[:start] + typed + MAP[start + length :]
        )
        readings = channel_map.apply(recorded("A", a=[1], b=[1], c=[1], i=[1]), GRID)
        assert readings.values_pu.shape == (1, len(channel_map.points))


def test_readings_become_a_recording_and_come_back(tmp_path):
    points = (
        Point(Role.VOLTAGE, 1),
        Point(Role.VOLTAGE, 2),
        Point(Role.BRANCH, 1, 7),
        Point(Role.LOAD, 2),
    )
    readings = Readings(points, np.zeros(1), np.array([[1.0, 0.9j, 2.0, 1 - 1j]]))
    recording, channel_map = as_recording(readings, GRID)
    assert [it.name for it in recording.channels] == ["BUS1:V", "BUS1:I7", "BUS2:V", "BUS2:ILOAD"]
    assert recording.phasors[0, :2] == pytest.approx([TO_NEUTRAL_V, 2 * BASE_A], rel=1e-5)
    back = read(tmp_path, channel_map.to_text()).apply(recording, GRID)
    assert back.points == points
    assert back.values_pu == pytest.approx(readings.values_pu)


@pytest.mark.parametrize("batches", [1, 60])
def test_a_lost_phase_is_missing_but_a_fault_to_ground_is_not(batches):
    size = np.ones((60, 3))
    size[10:15, 0], size[30:50, 1] = 0.1, 0.002
    a, b, c = (size * ABC * TO_NEUTRAL_V).T
    whole, channel_map = recorded(a=a, b=b, c=c), voltage_map(phases=("a", "b", "c"))
    parts = [
        channel_map.apply(replace(whole, time_s=whole.time_s[it], phasors=whole.phasors[it]), GRID)
        for it in np.split(np.arange(60), batches)
    ]
    vm_pu = abs(np.concatenate([it.values_pu[:, 0] for it in parts]))
    assert vm_pu[10:15] == pytest.approx(0.7)
    assert np.flatnonzero(np.isnan(vm_pu)).tolist() == list(range(37, 50))
    assert batches == 1 or "as if one were lost" in parts[40].problems[0]
