import re

import pytest

from gridward import planning
from gridward.errors import InvalidInputError
from gridward.grid import load_case
from gridward.planning.results import MarginRanking
from gridward.wire.messages import from_message
from gridward_services import suite
from tests.support.commands import run, run_json


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = suite.Settings(home=tmp_path_factory.mktemp("server"))
    with (
        suite.run_services(settings, ["simulation"], "127.0.0.1:0") as at,
        suite.worker_thread(settings),
    ):
        yield at.address


def test_contingencies_keep_their_keys():
    found = run_json("contingencies", "case57", "--no-q-limits")
    rows = {
        it["branch"]: (it["status"], it["min_vm_pu"], it["lost_load_mw"]) for it in found["outages"]
    }
    assert list(rows) == list(range(1, 81))
    assert rows[48] == ("no_solution", None, 0)
    assert rows[45] == ("islanded", pytest.approx(0.957, abs=1e-3), pytest.approx(3.8))
    assert not found["secure"]
    assert "80 of 80 branches have no rating" in run("contingencies", "case57").stdout


def test_the_keys_of_an_n_1_margin_describe_the_worst_outage():
    intact, found = run_json("margin", "case39"), run_json("margin", "case39", "--n-1")
    worst = min(found["outages"], key=lambda it: it["lambda_max"])
    for key in ("lambda_max", "margin_mw", "stop_reason", "weak_buses", "case"):
        assert found[key] == worst[key]
    assert (
        found["lambda_max"] < found["intact"]["lambda_max"] == pytest.approx(intact["lambda_max"])
    )
    assert f"The worst case, {found['case']}" in run("margin", "case39", "--n-1").stdout
    assert run_json("margin", "case39", "--transfer", "1:2")["case"] == "intact grid"


@pytest.mark.parametrize(
    "command",
    [
        "contingencies case30 --each-generator --min-vm 0.95 --max-loading 90",
        "contingencies case9 --outage 2+3 --outage g1+g2+g3",
        "margin case14 --n-1 --criterion outage_percent=40",
        "margin case39 --transfer 1,2:3 --outage 5+g1 --no-q-limits",
        "margin case57 --outage 45 --load 33=1",
        "curves case57 --outage 48 --bus 35 --bus 1",
        "curves case57 --outage 45 --load 33=1",
        "remedies case9 --target 190 --kind shunt --kind shed-load --max-shunt 20",
    ],
)
def test_a_server_gives_the_same_answers(server, command):
    assert run_json(*command.split(), "--server", server) == run_json(*command.split())
    assert run(*command.split()).exit_code == 0


def test_the_client(client):
    grid = client.simulation.import_grid("case9").name
    job = client.planning.rank_margins(grid, request_id="once")
    assert from_message(MarginRanking, job.result()) == planning.rank_margins(load_case("case9"))
    assert client.planning.rank_margins(grid, request_id="once").name == job.name
    with pytest.raises(InvalidInputError, match="no branch 99"):
        client.planning.remedies(grid, planning.RemedySpec(outage=planning.Outage((99,))))


def test_the_report_opens_with_its_conclusion(server, tmp_path):
    found = run_json("plan", "case14", "--output", tmp_path / "plan.html", "--server", server)
    html = (tmp_path / "plan.html").read_text()
    assert (found["secure"], found["meets_criteria"]) == (False, False)
    assert html.index("The worst case, branch 1 out, has no solution") < html.index("<img")
    assert "Remedial actions: branch 1 out" in html
    assert all(it.startswith("data:") for it in re.findall(r'(?:src|href)="([^"]*)', html))
    run_json("curves", "case9", "--plot", tmp_path / "curves.html")
    assert (tmp_path / "curves.html").read_text().count("<img") == 3


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("contingencies case9 --outage 10", "no branch 10"),
        ("margin case9 --n-1 --criterion speed=1", "no setting is called 'speed'"),
        ("margin case9 --transfer 1-2", "FROM:TO"),
        ("curves case9 --bus 77", "no bus 77"),
        ("remedies case9 --kind prayer", "no action is called"),
        ("plan case9 --output nowhere/plan.html", "no folder"),
    ],
)
def test_bad_input_exits_with_its_cause(command, cause):
    result = run(*command.split())
    assert result.exit_code == 1
    assert cause in result.stderr
