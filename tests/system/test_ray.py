import json
import logging
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from gridward import stored
from gridward.cascade.study import run_study
from gridward.client import Client
from gridward.errors import CancelledError
from gridward_services import suite
from gridward_services.runtime.settings import Settings
from tests.support.cascades import SMALL_STUDY, small_study
from tests.support.commands import GRIDWARD
from tests.support.servers import eventually, tool
from tests.support.small import SMALL_FAULT_SPEC, SMALL_RECOVERY_CONFIG, SMALL_SPEC


@pytest.fixture(scope="module", params=[1, 3], ids="{} actors".format)
def client(request, tmp_path_factory):
    settings = Settings(home=tmp_path_factory.mktemp("ray"), ray_cpus=request.param)
    with (
        suite.run_services(settings, suite.SERVICES, "127.0.0.1:0") as listening,
        suite.worker_process(settings, logging.WARNING),
        Client(listening.address) as opened,
    ):
        yield opened


def test_a_dataset_is_the_same_as_in_process(client, dataset):
    grid = client.simulation.import_grid("case14").name
    described = client.simulation.create_dataset(grid, SMALL_SPEC).result()
    assert client.simulation.download(described.artifact_id) == stored.to_bytes(dataset)


def test_a_cascade_study_is_the_same_as_in_process(client):
    """The second stops early, and runs its what-ifs on actors that still have abandoned shards."""
    grid, expected = client.simulation.import_grid("case39").name, small_study()
    stopped = run_study(expected.grid, replace(SMALL_STUDY, trials=20_000, precision=0.06))
    assert len(stopped.chains) == 2000
    for study in (expected, stopped):
        described = client.cascade.create_study(grid, study.spec).result()
        assert client.simulation.download(described.artifact_id) == stored.to_bytes(study)


def test_the_short_term_study_is_the_same_as_in_process(client, fault_dataset, recovery_model):
    grid = client.simulation.import_grid("case14").name
    described = client.simulation.create_fault_dataset(grid, SMALL_FAULT_SPEC).result()
    assert client.simulation.download(described.artifact_id) == stored.to_bytes(fault_dataset)
    trained = client.training.train_recovery("ray", described.name, SMALL_RECOVERY_CONFIG).result()
    assert client.simulation.download(trained.artifact_id) == stored.to_bytes(recovery_model)


def test_cancelling_a_job_ends_its_actors(client):
    def actors():
        children = psutil.Process().children(recursive=True)
        return [each for each in children if "RunnerHost" in " ".join(each.cmdline())]

    grid = client.simulation.import_grid("case14").name
    job = client.simulation.create_dataset(grid, replace(SMALL_SPEC, directions=100_000))
    eventually(actors, ignoring=psutil.Error)
    client.jobs.cancel(job.name)
    with pytest.raises(CancelledError):
        job.result()
    eventually(lambda: not actors(), ignoring=psutil.Error)


@pytest.mark.timeout(600)
def test_the_demo_touches_only_loopback_and_leaves_nothing_running(tmp_path):
    """In a network namespace with nothing else. strace waits for every process that it follows."""
    trace = tmp_path / "trace"
    isolated = [tool("unshare"), "--map-root-user", "--net", "sh", "-c"]
    isolated += [f'{tool("ip")} link set lo up && exec "$@"', "sh"]
    traced = [tool("strace"), "-f", "--seccomp-bpf", "-qq", "-o", trace]
    traced += ["-e", "trace=bind,connect", "-e", "signal=none"]
    demo = [GRIDWARD, "demo", "--folder", tmp_path, "--json"]
    result = json.loads(subprocess.check_output([*isolated, *traced, *demo]))
    addresses = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', trace.read_text()))
    assert "127.0.0.1" in addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    verdicts = [frame["verdict"] for frame in result["long_term"]["frames"]]
    assert (verdicts[0], verdicts[30], verdicts[-1]) == ("cannot_assess", "secure", "insecure")
    assert result["cascade"]["trials"] == 10_000
    event = result["short_term"]["event"]
    assert event["verdict"] == event["simulated"]["outcome"] == "unstable"
    for study in result.values():
        assert Path(study["report"]).read_text().count("<figure>") >= 4
