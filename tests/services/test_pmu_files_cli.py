import numpy as np
import pytest

from gridward import stored
from gridward.errors import InvalidInputError
from gridward.longterm.model import Model
from gridward.longterm.recordings import Recordings
from gridward.pmu.channel_map import ChannelMap, read_channel_map
from gridward.pmu.files import read_recording
from gridward.pmu.readings import Role
from gridward.pmu.ties import Tie
from gridward_services.cli.session import open_session
from tests.support.commands import run, run_json
from tests.support.exports import HALVES, wide
from tests.support.samples import sample

NAMES = ["Bus 4 V mag", "Bus 4 V ang", "Bus 5 V mag", "Bus 5 V ang"]
MAP = ChannelMap(tuple(Tie(Role.VOLTAGE, it, channel=f"bus_{it}_v", unit="pu") for it in (4, 5)))


def export(path, frames, rate_hz=50, start_s=1.7e9, scale=1.0):
    """Of two buses of case9, in per unit."""
    noise = np.random.default_rng(0).normal(0, 0.002, (len(frames), 4))
    values = (np.array([1.0, 20, 0.98, 15]) + noise) * [scale, 1, scale, 1]
    path.write_text(wide(NAMES, values, Time=start_s + np.asarray(frames) / rate_hz))
    return path


@pytest.mark.parametrize(
    ("name", "frames", "rate_hz", "gaps", "longest_s", "phasors", "dead"),
    [
        ("one_pmu_tcp.c37", 252, 50, 0, 0, 4, set()),
        ("one_pmu_udp.c37", 356, 50, 0, 0, 3, set()),
        ("four_pmus_three_dead.c37", 1342, 50, 1, 3.56, 45, {"PMU2", "PMU3", "PMU4"}),
        ("alset_sample_format_A.csv", 11_173, 30, 14, 16.233, 2, set()),
        ("lbnl_2017-01-10_B90_raw.csv", 197, 120, 0, 0, 6, set()),
        ("sample_ascii.cfg", 40, 1200, 0, 0, 0, set()),
        ("sample_iso8859-1_bin.cfg", 40, 1200, 0, 0, 0, set()),
        ("sample_float32.cff", 301, 100, 0, 0, 0, set()),
    ],
)
def test_real_files(name, frames, rate_hz, gaps, longest_s, phasors, dead):
    found = run_json("pmu", "inspect", sample(f"pmu/{name}"))
    assert (found["frames"], found["rate_hz"], found["gaps"]) == (frames, rate_hz, gaps)
    assert found["longest_gap_s"] == pytest.approx(longest_s, abs=1e-3)
    assert len(found["channels"]) == phasors
    assert found["dead_channels"] == [
        it["name"] for it in found["channels"] if it["station"] in dead
    ]
    assert f"{frames:,} frames" in run("pmu", "inspect", sample(f"pmu/{name}")).stdout


def test_three_real_phases_give_the_pmus_own_positive_sequence():
    recording = read_recording(sample("pmu/one_pmu_tcp.c37"))
    positive, *phases = (it.name for it in recording.channels)
    ties = (
        Tie(Role.VOLTAGE, 1, channel=positive, base_kv=173.2),
        Tie(Role.VOLTAGE, 2, phases=tuple(phases), base_kv=173.2),
    )
    own, ours = ChannelMap(ties).apply(recording).values_pu.T
    assert ours == pytest.approx(own, abs=1e-5)


def test_real_phases_give_the_power_that_their_file_states():
    path = sample("pmu/lbnl_2017-01-10_B90_raw.csv")
    ties = (
        Tie(Role.VOLTAGE, 1, phases=("L1", "L2", "L3"), base_kv=0.48),
        Tie(Role.LOAD, 1, phases=("C1", "C2", "C3")),
    )
    voltage, current = ChannelMap(ties).apply(read_recording(path)).values_pu.T
    stated_w = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(13, 16, 19)).sum(axis=1)
    # Before the event, the other sequences carry almost no power.
    assert (voltage * current.conj()).real[:50] * 1e8 == pytest.approx(stated_w[:50], rel=0.01)


def test_inspect_finds_gaps_and_dead_channels(tmp_path):
    names = ["A\x1b[2J:V mag", "A\x1b[2J:V ang", "B:V mag", "B:V ang"]
    times_s = np.delete(np.arange(50), range(10, 15)) / 25
    (tmp_path / "a.csv").write_text(wide(names, HALVES * [1, 1, 0, 0], t=times_s))
    found = run_json("pmu", "inspect", tmp_path / "a.csv")
    assert [found[it] for it in ("frames", "rate_hz", "gaps", "dead_channels")] == [
        45,
        25,
        1,
        ["B:V"],
    ]
    assert "\x1b" not in run("pmu", "inspect", tmp_path / "a.csv").stdout


def test_inspect_keeps_its_options_in_the_draft_and_spares_an_edited_one(tmp_path):
    (tmp_path / "a.csv").write_text(wide(NAMES, np.tile([1.0, 2.0, 0.9, 1.0], (45, 1))))
    arguments = ["pmu", "inspect", tmp_path / "a.csv", "--grid", "case9"]
    assert "--angle-unit" in run_json(*arguments)["notes"][0]
    arguments += ["--angle-unit", "degrees", "--map-out", tmp_path / "map.toml"]
    assert run_json(*arguments)["mapped_points"] == 2
    assert read_channel_map(tmp_path / "map.toml").file.angle_unit == "degrees"
    assert "there already" in run(*arguments).stderr


def test_the_threshold_is_set_on_every_state_that_was_recorded(tmp_path):
    night = export(tmp_path / "night.csv", range(300), scale=1.04)
    day = export(tmp_path / "day.csv", range(1000, 1300))
    training, held_out = Recordings.read([night, day], MAP, window_frames=5).windows()
    assert (len(training), len(held_out)) == (90, 30)
    assert (held_out.vm_pu[:, 0, 0] > 1.02).mean() == 0.5


def test_files_are_ordered_and_split_at_their_gaps(tmp_path):
    late = export(tmp_path / "late.csv", range(1000, 1040))
    early = export(tmp_path / "early.csv", [*range(30), *range(31, 41), *range(50, 100)])
    found = Recordings.read([late, early], MAP)
    assert (list(map(len, found.parts)), found.rate_hz) == ([30, 50, 40], 50)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rate_hz": 30}, "a.csv has 50, b.csv has 30"),
        ({"scale": 3**0.5}, "does not fit b.csv"),
        ({"scale": 0}, "b.csv never has the voltage at bus 4"),
    ],
)
def test_a_file_that_would_spoil_the_training_is_named(tmp_path, changes, message):
    paths = [
        export(tmp_path / "a.csv", range(50)),
        export(tmp_path / "b.csv", range(50), **changes),
    ]
    with pytest.raises(InvalidInputError, match=message):
        Recordings.read(paths, MAP)


def test_a_file_is_drafted_imported_and_trained_on(tmp_path, monkeypatch):
    monkeypatch.setenv("GRIDWARD_HOME", str(tmp_path))
    path = export(tmp_path / "a.csv", range(1000), scale=199_186)
    run_json("pmu", "inspect", path, "--grid", "case9", "--map-out", tmp_path / "map.toml")
    with open_session(None, "simulation") as session:
        grid = session.grid("case9").name
    dataset = run_json(
        "pmu",
        "import",
        path,
        "--map",
        tmp_path / "map.toml",
        "--window-frames",
        8,
        "--grid",
        grid,
    )
    assert (dataset["window_count"], dataset["spec"]["pmu_buses"]) == (125, [4, 5])
    version = run_json("train", "recorded", dataset["name"], "--epochs", 2)
    with open_session(None, "simulation", "training") as session:
        content = session.client.simulation.download(version["artifact_id"])
    assert stored.from_bytes(Model, content).rate_hz == 50
