import json
import subprocess
import sys

import pytest

from gridward import stored
from gridward.longterm.dataset import Dataset
from gridward_services import suite
from tests.grid.test_matpower import CASE
from tests.support.commands import run, run_json
from tests.support.servers import eventually

SMALL = ["--directions", 10, "--windows-per-direction", 8, "--window-frames", 4]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRIDWARD_HOME", str(tmp_path / "home"))


@pytest.fixture(params=["in process", "on a server"])
def place(request, tmp_path, monkeypatch):
    if request.param == "in process":
        yield
        return
    settings = suite.Settings(home=tmp_path / "server")
    with (
        suite.run_services(settings, suite.SERVICES, "127.0.0.1:0") as at,
        suite.worker_thread(settings),
    ):
        monkeypatch.setenv("GRIDWARD_SERVER", at.address)
        yield
    assert not (tmp_path / "home").exists()


def test_powerflow_and_margin(place):
    flow = run_json("powerflow", "case33bw")
    assert (flow["converged"], flow["total_load_mw"]) == (True, pytest.approx(3.715))
    assert flow["buses"][17]["id"] == 18
    assert flow["buses"][17]["vm_pu"] == pytest.approx(0.9131, abs=1e-4)
    found = run_json("margin", "case57", "--no-q-limits")
    assert found["lambda_max"] == pytest.approx(0.8920912, abs=1e-6)
    assert found["margin_mw"] == pytest.approx(0.8920912 * 1250.8, abs=1e-2)
    assert (found["stop_reason"], found["weak_buses"][0]) == ("nose", 31)
    assert "Margin: 771.55 MW" in run("margin", "case57").stdout
    assert "load at bus 31" in run("margin", "case57", "--load", "31=1").stdout


def test_the_study_from_a_file_to_its_report(place, tmp_path):
    (tmp_path / "three.m").write_text(CASE)
    grid = run_json("grids", "import", "three.m")["name"]
    assert run_json("powerflow", grid) == run_json("powerflow", "three.m")
    assert grid in run("grids", "list").stdout
    dataset = run_json("simulate", "case39", *SMALL, "--pattern", "one_area", "--area-count", 1)[
        "name"
    ]
    assert dataset in run("datasets", "list").stdout
    run_json("download", dataset, "--output", "data.safetensors")
    frames = stored.from_bytes(
        Dataset, (tmp_path / "data.safetensors").read_bytes()
    ).trajectory.frames
    for _ in range(2):
        trained = run_json("train", "small", dataset, "--epochs", 2, "--promote")
    assert run_json("models", "show", "small") == trained
    assert run_json("models", "rollback", "small")["version"] == 1
    assert "yes" in run("models", "list").stdout.splitlines()[2]
    assert run_json("models", "promote", "small", 2)["promoted"]
    assert sum(run_json("assess", "small", dataset)["verdict_counts"].values()) == len(frames)
    assert run_json("snapshot", "case39", "--out", 5, "--out", "generator:3")["revision"] == 1
    assert "in_service of branches 5" in run("snapshot", "case39").stdout
    eventually(lambda: "secure" not in run_json("assess", "small", dataset)["verdict_counts"])
    run_json("report", "small", "--output", "small.html")
    assert "small, version 2" in (tmp_path / "small.html").read_text()
    assert run("jobs", "list").stdout.count("succeeded") == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("powerflow missing.m", "neither a file nor a MATPOWER case"),
        ("margin case57 --load 31", "not of the form BUS=K"),
        ("margin case57 --load 31=0", "stresses nothing"),
        ("simulate case14 --pattern all", "no pattern is called 'all'"),
        ("train m datasets/none", "there is no 'datasets/none'"),
        ("snapshot case9 --out 99", "the grid has no branch 99"),
        ("snapshot case9 --out line", "not of the form 12"),
        ("models show absent", "no model 'absent'"),
        ("jobs cancel operations/none", "no job"),
        ("serve --host 0.0.0.0", "not a loopback address"),
    ],
)
def test_bad_input_exits_with_its_cause(arguments, cause):
    result = run(*arguments.split(), "--json")
    assert result.exit_code == 1
    assert cause in result.stderr
    assert cause in json.loads(result.stdout)["error"]["message"]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "numba", "grpc", "sqlalchemy", "ray", "torch"}),
        (["margin", "case9"], {"grpc", "sqlalchemy", "ray", "torch", "matplotlib"}),
        (["contingencies", "case9"], {"grpc", "sqlalchemy", "ray", "torch", "matplotlib"}),
    ],
)
def test_quick_commands_load_nothing_heavy(arguments, unwanted):
    program = (
        "import sys; from gridward_services.cli.main import app;"
        f"app({arguments}, standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()[-1]
    assert not unwanted & set(loaded.split())
