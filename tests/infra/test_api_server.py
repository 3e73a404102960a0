"""Every overlay, as a server-side dry run on a real API server. No pod runs."""

import copy
import secrets
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.support.manifests import OVERLAYS, of_kind, overlay, workloads
from tests.support.servers import eventually, free_port, tool


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex()
    store, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port = free_port()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    subprocess.run([tool("openssl"), "genrsa", "-out", folder / "accounts.key"], check=True)
    etcd = [tool("etcd"), "--data-dir=etcd", f"--initial-cluster=default={peers}"]
    etcd += [f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    etcd += [f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"]
    server = [tool("kube-apiserver"), f"--etcd-servers={store}", f"--secure-port={port}"]
    server += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--cert-dir=."]
    server += ["--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"]
    server += ["--token-auth-file=tokens.csv", "--service-account-issuer=check"]
    server += [f"--service-account-{it}-file=accounts.key" for it in ("key", "signing-key")]
    server += ["--allow-privileged"]  # so that it is Pod Security that refuses such a pod
    client = [tool("kubectl"), f"--server=https://127.0.0.1:{port}", f"--token={token}"]
    client += ["--certificate-authority=apiserver.crt", "--warnings-as-errors"]

    def run(*arguments, resources=()):
        return subprocess.run(
            [*client, *arguments],
            input=yaml.safe_dump_all(resources),
            env={"HOME": str(folder)},  # none of the user's own clusters
            cwd=folder,
            capture_output=True,
            text=True,
        )

    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        for command in (etcd, server):
            process = subprocess.Popen(command, cwd=folder, env={}, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)
        eventually(lambda: run("get", "--raw=/readyz").returncode == 0, timeout_s=120)
        # A dry run stores nothing, so what the rest depends on is made for real.
        needed = [
            yaml.safe_load(Path(__file__).with_name("ray_cluster_crd.yaml").read_text()),
            *of_kind(overlay("external"), "Namespace"),
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": _in_namespace("default")},
        ]
        run("apply", "-f-", resources=needed).check_returncode()
        run("wait", "--for=condition=Established", "crd/rayclusters.ray.io").check_returncode()
        yield run


def _in_namespace(name):
    return {"name": name, "namespace": "gridward"}


def dry_run(kubectl, resources):
    return kubectl("apply", "--dry-run=server", "--validate=strict", "-f-", resources=resources)


def ray_pods(resources):
    """Pod Security does not look inside a RayCluster."""
    return [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": it.template["metadata"] | _in_namespace(name),
            "spec": it.template["spec"],
        }
        for name, it in workloads(of_kind(resources, "RayCluster")).items()
    ]


@pytest.mark.parametrize("name", OVERLAYS)
def test_an_overlay_and_its_ray_pods_are_accepted_with_no_warning(kubectl, name):
    resources = [*overlay(name), *ray_pods(overlay(name))]
    done = dry_run(kubectl, resources)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("(server dry run)") == len(resources)


@pytest.mark.parametrize("component", ["inference", "monitor", "migrate", "ray-gpu"])
def test_a_privileged_pod_is_refused(kubectl, component):
    resources = copy.deepcopy(overlay("gpu"))
    workloads(resources)[component].container["securityContext"] = {"privileged": True}
    changed = [it for it in resources if it not in overlay("gpu")]
    done = dry_run(kubectl, changed + ray_pods(changed))
    assert done.returncode == 1
    assert 'PodSecurity "restricted:latest": privileged' in done.stderr


@pytest.mark.parametrize("component", ["inference", "ray-cpu"])
def test_a_misspelt_field_is_refused(kubectl, component):
    resources = copy.deepcopy(overlay("external"))
    workloads(resources)[component].owner["replica"] = 2
    done = dry_run(kubectl, [it for it in resources if it not in overlay("external")])
    assert (done.returncode, "unknown field" in done.stderr) == (1, True), done.stderr
