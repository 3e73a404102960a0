"""A deployment's first day, as a program for the inside of the namespaces. Prints what it saw."""

import json
import math
import re
import signal
import sys
from dataclasses import replace
from pathlib import Path

from gridward.client import Client, Credentials
from gridward.dynamics.spec import Fault
from gridward.errors import GridwardError
from gridward.grid import load_case
from gridward.monitoring import rehearsal
from gridward.pmu.c37.replay import ReplayServer
from gridward.pmu.channel_map import as_recording
from tests.support import small
from tests.support.cascades import SMALL_STUDY
from tests.support.manifests import make_secrets, overlay, render
from tests.support.servers import eventually
from tests.system.local_pods.pods import PATIENCE_S, Cluster, addresses_in

SERVICES = ("simulation", "training", "inference", "cascade")
MONITORS = """
[[monitor]]
name = "substation"
channel_map = "map.toml"
long_term_model = "margin"
short_term_model = "recovery"
source = [{name = "pdc", host = "127.0.0.1", port = 4712}]
"""


def start(cluster):
    """In an order that restarts and KubeRay's wait for the head would come to, a few at a time."""

    def together(*pods):
        for pod in [cluster.start(*it) for it in pods]:
            pod.wait_until_ready()

    together(("ray-head", 0), ("minio", 0), ("postgres", 0))
    migration = cluster.start("migrate")
    together(("ray-cpu", 0), ("ray-cpu", 1))
    assert migration.process.wait(PATIENCE_S) == 0, migration.log
    together(("worker", 0), ("worker", 1))
    together(("ray-gpu", 0), ("simulation", 0))
    together(("training", 0), ("inference", 0), ("cascade", 0))


def run_studies(client):
    """Two workers take these two at a time."""
    case14, case39 = (client.simulation.import_grid(it).name for it in ("case14", "case39"))
    dataset = client.simulation.create_dataset(case14, small.SMALL_SPEC)
    faults = client.simulation.create_fault_dataset(case14, small.SMALL_FAULT_SPEC)
    train, train_recovery = client.training.train, client.training.train_recovery
    jobs = {
        "dataset": dataset,
        "faults": faults,
        "model": train("margin", dataset.result().name, small.SMALL_CONFIG, promote=True),
        "recovery": train_recovery(
            "recovery", faults.result().name, small.SMALL_RECOVERY_CONFIG, promote=True
        ),
        "cascade": client.cascade.create_study(case39, SMALL_STUDY),
    }
    return {name: job.result().artifact_id for name, job in jobs.items()}


def monitor_a_fault(cluster, credentials):
    grid = load_case("case14")
    readings, _ = rehearsal.fault(grid, Fault(branch=3, duration_s=0.12))
    recording, channel_map = as_recording(readings, grid)
    files = {"monitors.toml": MONITORS, "map.toml": channel_map.to_text()}
    cluster.store({"kind": "ConfigMap", "metadata": {"name": "monitors"}, "data": files})
    with (
        ReplayServer(recording, port=4712, speed=math.inf),
        Client("monitor:7410", credentials=credentials) as client,
    ):
        cluster.start("monitor").wait_until_ready()
        faults = eventually(lambda: [it for it in client.alarms.list() if it.recovery], PATIENCE_S)
    return faults[0].recovery.verdict


def refusal(credentials):
    with Client("simulation:7410", credentials=credentials) as client:
        try:
            client.simulation.import_grid("case14")
        except GridwardError as error:
            return type(error).__name__
    return None


def disturb_ray(cluster, client):
    """A long job shares the CPUs, loses a node, and then the head."""

    def pods(component):
        return [it for it in cluster.pods if it.component == component]

    def wait_for_more_shards():
        def finished():
            return client.jobs.get(long.name).metadata.finished_shards

        before = finished()
        eventually(lambda: finished() > before + 4, PATIENCE_S, interval_s=0.25)

    grid = client.simulation.import_grid("case39").name
    long = client.cascade.create_study(grid, replace(SMALL_STUDY, trials=1_000_000))
    wait_for_more_shards()
    seen = {"beside": client.cascade.create_study(grid, SMALL_STUDY).result().artifact_id}
    idle, busy = sorted(pods("worker"), key=lambda it: long.name in it.log)
    idle.signal(signal.SIGTERM)
    wait_for_more_shards()
    pods("ray-cpu")[0].signal(signal.SIGKILL)
    wait_for_more_shards()
    seen["after_node"] = summary(client.jobs.get(long.name))
    idle.process.wait(PATIENCE_S)
    pods("ray-head")[0].signal(signal.SIGKILL)
    seen["worker_exits"] = [it.process.wait(PATIENCE_S) for it in (idle, busy)]
    return seen | {"after_head": summary(client.jobs.get(long.name))}


def summary(job):
    return [job.state, job.metadata.attempts, job.metadata.last_failure]


def shards_by_node(cluster):
    logs = "".join(it.log for it in cluster.pods if it.component == "worker")
    nodes = re.findall(r"(\d+) on ([\d.]+):", logs)
    return {
        f"{pod.component} {pod.address}": sum(int(n) for n, host in nodes if host == pod.address)
        for pod in cluster.pods
        if pod.address in dict(map(reversed, nodes))
    }


def main(folder):
    secrets = make_secrets(folder / "secrets")
    cluster = Cluster([*overlay("gpu"), *render(secrets)], folder)
    admin = Credentials(token_file=secrets / "admin.token", ca_file=secrets / "ca.crt")
    start(cluster)
    with Client(**{it: f"{it}:7410" for it in SERVICES}, credentials=admin) as client:
        seen = {"artifacts": run_studies(client)}
        seen["verdict"] = monitor_a_fault(cluster, admin)
        seen["shards"] = shards_by_node(cluster)
        seen["refusals"] = [
            refusal(replace(admin, token_file=it)) for it in (None, secrets / "monitor.token")
        ]
        seen["ray"] = disturb_ray(cluster, client)
    servers = [it for it in cluster.pods if it.component in (*SERVICES, "monitor")]
    for pod in servers:
        pod.signal(signal.SIGTERM)
    seen["server_exits"] = [it.process.wait(PATIENCE_S) for it in servers]
    seen["pods"] = [
        {"component": pod.component, "address": pod.address}
        | {call: sorted(addresses_in(pod.folder / "trace", call)) for call in ("bind", "connect")}
        for pod in cluster.pods
    ]
    print(json.dumps(seen))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
