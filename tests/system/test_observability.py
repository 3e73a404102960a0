"""A real Prometheus scrapes a server, and runs the shipped rules and the dashboard's queries."""

import json
import re
import subprocess
import urllib.parse
from contextlib import ExitStack
from pathlib import Path

import grpc
import psutil
import pytest

from gridward.client import Client
from gridward.errors import NotFoundError
from gridward.grid import load_case
from gridward.monitoring import rehearsal
from gridward.pmu.channel_map import as_recording
from gridward.v1 import simulation_pb2, simulation_pb2_grpc
from gridward_services.runtime.settings import Settings
from tests.support.commands import GRIDWARD, environment, fetched, scraped
from tests.support.servers import eventually, free_port, tool
from tests.support.small import SMALL_SPEC
from tests.support.streams import monitor_text

SHIPPED = Path(__file__).parents[2] / "infra" / "observability"


def launch(stack, command, **options):
    process = stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
    stack.callback(process.terminate)
    return process


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """A server and a worker that have done one job. Its monitor has no model and no source."""
    home, grid = tmp_path_factory.mktemp("state"), load_case("case14")
    (home / "map.toml").write_text(as_recording(rehearsal.ordinary(grid, 1), grid)[1].to_text())
    (home / "monitors.toml").write_text(monitor_text("north", free_port(), "absent"))
    env, port = environment(Settings(home=home, log_format="json", ray_cpus=1)), free_port()
    with ExitStack() as stack, (home / "log").open("a") as log:
        serve = [GRIDWARD, "serve", "simulation", "training", "inference", "--port", 0, "--json"]
        server = launch(
            stack,
            [*serve, "--monitors", home / "monitors.toml"],
            env=env,
            stdout=subprocess.PIPE,
            stderr=log,
        )
        at = json.loads(server.stdout.readline())
        work = [
            GRIDWARD,
            "worker",
            "--host",
            "127.0.0.1",
            "--health-port",
            0,
            "--metrics-port",
            port,
        ]
        worker = launch(stack, work, env=env, stderr=log)
        with Client(at["address"]) as client:
            job = client.simulation.create_dataset(
                client.simulation.import_grid("case14").name, SMALL_SPEC
            )
            job.result()
            with pytest.raises(NotFoundError):
                client.simulation.get_grid("grids/none")
        yield at | {
            "worker": {"metrics_address": f"127.0.0.1:{port}"},
            "job": job.name,
            "pids": (server.pid, worker.pid),
            "log": home / "log",
        }


def logged(suite):
    return [json.loads(it) for it in suite["log"].read_text().splitlines() if it.startswith("{")]


def test_the_log_leads_from_a_request_to_its_job(suite):
    eventually(lambda: any("succeeded" in it["message"] for it in logged(suite)))
    accepted, *worked = [it for it in logged(suite) if it.get("job") == suite["job"]]
    assert re.fullmatch("[0-9a-f]{16}", accepted["request_id"])
    assert {"time", "level", "logger", "message"} < accepted.keys()
    assert "succeeded" in worked[-1]["message"]


@pytest.mark.parametrize(("sent", "is_kept"), [("ems-17", True), ('" level=forged', False)])
def test_a_callers_own_request_id_is_logged_if_it_is_plain(suite, sent, is_kept):
    with (
        grpc.insecure_channel(suite["address"], [("grpc.enable_http_proxy", 0)]) as channel,
        pytest.raises(grpc.RpcError),
    ):
        simulation_pb2_grpc.SimulationServiceStub(channel).GetGrid(
            simulation_pb2.GetGridRequest(name=f"grids/{is_kept}"),
            metadata=[("x-request-id", sent)],
        )
    [line] = [it for it in logged(suite) if f"grids/{is_kept}" in it["message"]]
    assert (line["request_id"] == sent) == is_kept


def test_every_socket_of_theirs_is_on_loopback(suite):
    parents = [psutil.Process(it) for it in suite["pids"]]
    pids = {it.pid for parent in parents for it in [parent, *parent.children(recursive=True)]}
    sockets = [it for it in psutil.net_connections("inet") if it.pid in pids]
    assert sum(it.status == "LISTEN" for it in sockets) > 5
    hosts = {end.ip for it in sockets for end in (it.laddr, it.raddr) if end}
    assert hosts <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_calls_jobs_and_monitors_are_counted(suite):
    found = scraped(suite)
    assert (
        found[
            "gridward_calls_total",
            (("method", "SimulationService/CreateDataset"), ("outcome", "OK")),
        ]
        == 1
    )
    assert (
        found[
            "gridward_calls_total",
            (("method", "SimulationService/GetGrid"), ("outcome", "NOT_FOUND")),
        ]
        >= 1
    )
    assert found["gridward_jobs", (("state", "queued"),)] == 0
    assert found["gridward_monitor_watching", (("monitor", "north"),)] == 0
    attempts = "gridward_job_attempts_total", (("kind", "CreateDataset"), ("outcome", "OK"))
    assert eventually(lambda: scraped(suite["worker"]).get(attempts)) == 1


def test_prometheus_runs_the_rules_and_the_dashboard(suite, tmp_path):
    targets, port = [it["metrics_address"] for it in (suite, suite["worker"])], free_port()
    config = {
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [str(SHIPPED / "rules.yaml")],
        "scrape_configs": [{"job_name": "gridward", "static_configs": [{"targets": targets}]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))

    def asked(path, **query):
        return json.loads(
            fetched(f"http://127.0.0.1:{port}/api/v1/{path}?{urllib.parse.urlencode(query)}")
        )["data"]

    with ExitStack() as stack:
        launch(
            stack,
            [tool("prometheus"), f"--web.listen-address=127.0.0.1:{port}", "--log.level=error"],
            cwd=tmp_path,
        )
        for panel in json.loads((SHIPPED / "dashboard.json").read_text())["panels"]:
            query = panel["targets"][0]["expr"]
            eventually(lambda: asked("query", query=query)["result"], ignoring=OSError)  # noqa: B023
        eventually(lambda: asked("alerts")["alerts"])
        rules = asked("rules")["groups"][0]["rules"]
        known = set(asked("label/__name__/values"))
    assert {it["health"] for it in rules} == {"ok"}
    assert {it["name"] for it in rules if it["alerts"]} - {"GridwardSourceDown"} == {
        "GridwardMonitorBlind"
    }
    assert {name for it in rules for name in re.findall(r"gridward_\w+", it["query"])} <= known
