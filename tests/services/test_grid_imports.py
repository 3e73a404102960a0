"""A grid that lacks part of its file gives a power flow, and no verdict unless that is accepted."""

import pytest

from gridward.errors import InvalidInputError, WrongStateError
from gridward.grid.sources import parse_grid
from gridward.v1 import simulation_pb2
from tests.support import cgmes
from tests.support.commands import run, run_json
from tests.support.raw import raw_file
from tests.support.small import SMALL_SPEC

USER_MODEL = "'X','MODEL',1,3,1,0,0\n1,1,3\n0"


@pytest.fixture
def lacking(tmp_path, monkeypatch):
    monkeypatch.setenv("GRIDWARD_HOME", str(tmp_path / "home"))
    path = tmp_path / "lacking.raw"
    path.write_bytes(raw_file(gne=[USER_MODEL]))
    return path


@pytest.mark.parametrize(
    "command",
    [
        "margin",
        "margin --n-1",
        "contingencies",
        "fault --bus 3 --duration 0.1",
        "screen",
        "cascade --trials 5",
    ],
)
def test_no_study_gives_a_verdict(lacking, command):
    name, *options = command.split()
    result = run(name, lacking, *options)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "not represented faithfully: the user-written (GNE) device" in result.stderr


def test_the_power_flow_and_the_inspection_say_what_is_lacking(lacking):
    flow, found = run_json("powerflow", lacking), run_json("grids", "inspect", lacking)
    assert flow["notes"] == [f"APPROXIMATE: {found['unrepresented'][0]}"]
    for row in (flow["branches"][2], found["branches"][2]):
        assert (row["id"], row["name"], row["from_bus"], row["to_bus"]) == (3, "2-3 B", 2, 3)
    assert (found["load_mw"], found["stores_solution"], found["mismatch_bus"]) == (170, False, 3)
    shown = run("grids", "inspect", lacking, "--tables").stdout
    assert "2-3 B" in shown
    assert "Not represented: the user-written" in shown


def test_an_accepted_approximation_is_studied_and_stays_marked(lacking):
    refused = run_json("grids", "import", lacking)
    assert run("margin", refused["name"]).exit_code == 1
    accepted = run_json("grids", "import", refused["name"], "--accept-approximation")
    assert (len(refused["unrepresented"]), accepted["unrepresented"]) == (1, [])
    assert run_json("margin", accepted["name"])["notes"][0].startswith("APPROXIMATE")


def test_the_service_refuses_datasets_and_snapshots(client, lacking):
    simulation = client.simulation
    whole = simulation.import_grid(parse_grid("whole.raw", raw_file())).name
    name = simulation.import_grid(lacking).name
    for call in (
        lambda: simulation.margin(name),
        lambda: simulation.create_dataset(name, SMALL_SPEC),
        lambda: simulation.create_fault_dataset(name).result(),
        lambda: simulation.update_snapshot(whole, state=name),
    ):
        with pytest.raises(WrongStateError, match="GNE"):
            call()


def test_a_model_and_its_boundary_set_go_up_as_two_files(client, tmp_path):
    files = {"model.xml": cgmes.xml(cgmes.model()), "set.xml": cgmes.xml(cgmes.BOUNDARY)}
    requests = [
        simulation_pb2.UploadGridRequest(filename=name, data=it) for name, it in files.items()
    ]
    assert client.simulation._stub.UploadGrid(iter(requests)).bus_count == 4
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(InvalidInputError, match="boundary set is missing"):
        client.simulation.import_grid(tmp_path / "model.xml")
    found = run_json("grids", "inspect", tmp_path / "model.xml", "--boundary", tmp_path / "set.xml")
    assert found["bus_count"] == 4
