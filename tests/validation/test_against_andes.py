import csv
from pathlib import Path

import numpy as np
import pytest

from gridward.dynamics.simulator import FaultSimulator
from gridward.dynamics.spec import Fault, Simulation
from gridward.grid import load_case

FOLDER = Path(__file__).with_name("andes")
FAULTS = list(csv.DictReader((FOLDER / "case118_faults.csv").read_text().splitlines()))
SENSITIVE = {"20", "27", "31", "33", "34"}


def simulate(row):
    simulator = FaultSimulator(
        load_case("case118"), Simulation(q_limits=False), float(row["load_scale"])
    )
    fault = Fault(None, int(row["branch"]), float(row["position"]), float(row["duration_s"]))
    return simulator, simulator.run(fault)


@pytest.mark.parametrize("row", FAULTS, ids=lambda row: row["id"])
def test_outcomes(row):
    found = simulate(row)[1].recovery
    assert found.outcome == row["outcome"]
    assert (found.worst_bus, len(found.stalled_motor_buses)) == (
        int(row["worst_bus"]),
        int(row["stalled_motors"]),
    )
    tolerance_pu = 0.005 if row["id"] in SENSITIVE else 2e-4  # the table has four decimals
    assert found.min_vm_last_second_pu == pytest.approx(
        float(row["min_vm_last_second_pu"]), abs=tolerance_pu
    )
    if row["recovery_s"] and row["id"] not in SENSITIVE:  # to a frame, and the table's rounding
        assert found.recovery_s == pytest.approx(float(row["recovery_s"]), abs=0.025)


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("case118_fault_*.csv")), ids=lambda path: path.stem
)
def test_trajectories(path):
    row = FAULTS[int(path.stem.rpartition("_")[2])]
    simulator, run = simulate(row)
    expected = np.loadtxt(path, delimiter=",", skiprows=1)
    buses = [int(it) for it in path.read_text().splitlines()[0].split(",")[1:]]
    frames = np.maximum(np.searchsorted(run.timeline.time_s, expected[:, 0] + 2e-4) - 1, 0)
    vm_pu = abs(run.waveforms.voltage_pu)[frames][:, simulator.case.schedule.positions(buses)]
    np.testing.assert_allclose(
        vm_pu, expected[:, 1:], atol=0.02 if row["id"] in SENSITIVE else 0.002
    )
