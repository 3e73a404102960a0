"""The `gpu` overlay's own commands and settings, as processes. See local_pods/."""

import hashlib
import ipaddress
import json
import subprocess
import sys
import tempfile

import pytest

from gridward import stored
from tests.support.cascades import small_study
from tests.support.manifests import ROOT, is_allowed, overlay, workloads
from tests.support.servers import tool
from tests.support.small import SMALL_CONFIG

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def seen():
    """When the program ends, so does every process in its namespace."""
    for name in ("kubectl", "initdb", "postgres", "minio", "strace", "ip", "openssl"):
        tool(name)
    isolated = [tool("unshare"), "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]
    program = ["--mount-proc", sys.executable, "-m", "tests.system.local_pods.scenario"]
    with tempfile.TemporaryDirectory(prefix="gw", dir="/tmp") as folder:  # short, for Ray's sockets
        return json.loads(subprocess.check_output([*isolated, *program, folder], cwd=ROOT))


def artifact_id(result):
    return hashlib.sha256(stored.to_bytes(result)).hexdigest()


def test_all_three_studies_equal_those_run_in_process(
    seen, dataset, model, fault_dataset, recovery_model
):
    results = [dataset, fault_dataset, model, recovery_model, small_study()]
    assert list(seen["artifacts"].values()) == list(map(artifact_id, results))


def test_both_cpu_nodes_run_shards_and_the_gpu_node_only_trains(seen):
    """The node says that it has a GPU. torch finds none there, and trains on the CPU."""
    assert sorted(it.split()[0] for it in seen["shards"]) == ["ray-cpu", "ray-cpu", "ray-gpu"]
    [on_gpu] = [count for node, count in seen["shards"].items() if node.startswith("ray-gpu")]
    assert on_gpu == SMALL_CONFIG.total_epochs


def test_a_monitor_judges_a_replayed_fault(seen):
    assert seen["verdict"] == "unstable"


def test_a_caller_needs_a_token_and_a_service_may_only_read(seen):
    assert seen["refusals"] == ["UnauthenticatedError", "PermissionDeniedError"]


def test_a_short_job_finishes_beside_a_long_one_that_had_every_cpu(seen):
    assert seen["ray"]["beside"] == seen["artifacts"]["cascade"]


def test_losing_a_node_costs_a_job_no_attempt(seen):
    assert seen["ray"]["after_node"] == ["running", 1, ""]


def test_without_the_head_a_worker_hands_back_its_job_and_exits(seen):
    assert seen["ray"]["worker_exits"] == [0, 1], "the first was asked to stop"
    state, _, failure = seen["ray"]["after_head"]
    assert (state, failure) == ("queued", "")


def test_servers_stop_cleanly(seen):
    assert seen["server_exits"] == [0] * 5


def test_nothing_is_contacted_but_what_the_network_policies_allow(seen):
    resources = overlay("gpu")
    kinds = workloads(resources)
    at = {pod["address"]: pod["component"] for pod in seen["pods"]}
    calls = set()
    for pod in seen["pods"]:
        assert all(ipaddress.ip_address(host).is_loopback for host, _ in pod["connect"]), pod
        # Ray binds the wildcard, which here is loopback and nothing else.
        assert all(
            host == "::" or ipaddress.ip_address(host).is_loopback for host, _ in pod["bind"]
        )
        others = [it for it in pod["connect"] if it[0] in at and it[0] != pod["address"]]
        calls |= {(pod["component"], at[host], port) for host, port in others if port}
    assert {("monitor", "training", 7410), ("ray-cpu", "ray-head", 6379)} <= calls
    assert not [it for it in calls if not is_allowed(resources, kinds[it[0]], kinds[it[1]], it[2])]
