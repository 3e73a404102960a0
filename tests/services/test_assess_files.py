import numpy as np
import pytest

from gridward.dynamics.spec import Fault
from gridward.grid import load_case
from gridward.monitoring import rehearsal
from gridward.pmu.channel_map import as_recording
from tests.support.commands import run, run_json
from tests.support.streams import pmus_of

GRID = load_case("case14")


def exported(folder, readings):
    """As a historian would, in volts, amperes and degrees. Gives the arguments that name it."""
    recording, channel_map = as_recording(readings, GRID)
    names = [f"{it.name} {part}" for it in recording.channels for part in ("Magnitude", "Angle")]
    polar = np.stack([abs(recording.phasors), np.angle(recording.phasors, deg=True)], axis=2)
    table = np.column_stack([1.8e9 + recording.time_s, polar.reshape(len(recording), -1)])
    np.savetxt(
        folder / "export.csv", table, "%.14g", ",", header=",".join(["Time", *names]), comments=""
    )
    (folder / "map.toml").write_text(channel_map.to_text())
    return folder / "export.csv", "--map", folder / "map.toml"


def test_an_exported_collapse_is_assessed(both_models, model, tmp_path):
    file = exported(tmp_path, rehearsal.collapse(GRID, 30, pmus_of(model)))
    found = run_json("assess", "margin", *file)
    assert [it["verdict"] for it in found["frames"][:: len(found["frames"]) - 1]] == [
        "secure",
        "insecure",
    ]
    assert "insecure" in {it["kind"] for it in found["alarms"]}
    assert "critical insecure" in run("assess", "margin", *file).stdout
    assert "--map" in run("assess", "margin", file[0]).stderr


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [(Fault(bus=9, duration_s=0.06), "stable"), (Fault(branch=3, duration_s=0.12), "unstable")],
)
def test_an_exported_fault_is_assessed(both_models, tmp_path, fault, verdict):
    file = exported(tmp_path, rehearsal.fault(GRID, fault)[0])
    assert run_json("assess", "recovery", *file)["verdict_counts"] == {verdict: 1}
