"""Where the manifests could drift from the code, or from each other."""

import itertools
import json
import re
import subprocess
import tomllib
from importlib.metadata import version

import pytest

from gridward_services.runtime.settings import Settings
from tests.support.manifests import (
    INFRA,
    OVERLAYS,
    ROOT,
    is_allowed,
    make_secrets,
    of_kind,
    overlay,
    render,
    selects,
    workloads,
)
from tests.support.servers import tool

SERVICES = ("simulation", "training", "inference", "cascade")
SOURCES = "\n".join(
    path.read_text() for path in INFRA.rglob("*") if path.is_file() and "secrets" not in path.parts
)


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    return make_secrets(tmp_path_factory.mktemp("infra") / "secrets")


def test_every_variable_is_a_setting():
    settings = {f"GRIDWARD_{name.upper()}" for name in Settings.model_fields}
    assert set(re.findall(r"GRIDWARD_\w+", SOURCES)) - settings == {"GRIDWARD_MONITORS"}
    assert 'envvar="GRIDWARD_MONITORS"' in _code("cli")


def test_versions_are_the_projects():
    ours = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert set(re.findall(r"(?:newTag: |-gridward:)([\d.]+)", SOURCES)) == {ours}
    assert of_kind(overlay("external"), "RayCluster")[0]["spec"]["rayVersion"] == version("ray")


def _code(package):
    folder = ROOT / "services/gridward_services" / package
    return "".join(path.read_text() for path in folder.glob("*.py"))


def test_the_policies_allow_exactly_the_calls_that_the_code_makes():
    resources, stores = overlay("gpu"), [("postgres", 5432), ("minio", 9000)]
    pods, needed = workloads(resources), set()
    for pod, package in [*zip(SERVICES, SERVICES, strict=True), ("monitor", "inference")]:
        needed |= {(pod, peer, 7410) for peer in re.findall(r"\.peers\.(\w+)", _code(package))}
        assert re.search(r"resources\.artifacts", _code(package))
        assert re.search(r"resources\.(database|queue)", _code(package))
    needed |= {(pod, *it) for pod in (*SERVICES, "monitor", "worker", "migrate") for it in stores}
    ports = {it["containerPort"] for pod in pods.values() for it in pod.container.get("ports", [])}
    ray = workloads(of_kind(resources, "RayCluster"))
    needed |= set(itertools.product(ray, ray, ports))
    calls = itertools.product(pods, pods, ports)
    assert {it for it in calls if is_allowed(resources, pods[it[0]], pods[it[1]], it[2])} == needed


@pytest.mark.parametrize("name", OVERLAYS)
def test_every_selector_finds_its_pods(name):
    pods = workloads(overlay(name)).values()
    for it in of_kind(overlay(name), "Service", "PodDisruptionBudget"):
        selector = it["spec"]["selector"]
        selector = {"matchLabels": selector} if it["kind"] == "Service" else selector
        assert sum(selects(selector, pod.labels) for pod in pods) == 1, it["metadata"]


@pytest.mark.parametrize("name", OVERLAYS)
def test_secrets_are_only_referred_to_and_the_script_makes_each(name, secrets):
    assert not of_kind(overlay(name), "Secret")
    references = (
        r'"secretName": "(.+?)"|"secret(?:Ref|KeyRef)?": {(?:"key": "\w+", )?"name": "(.+?)"'
    )
    used = {"".join(it) for it in re.findall(references, json.dumps(overlay(name)))}
    made = {it["metadata"]["name"] for it in render(secrets)}
    unused = {"postgres", "postgres-tls", "minio", "minio-tls"} if name == "external" else set()
    assert used == made - unused


def test_the_script_keeps_secrets_private_and_never_overwrites_them(secrets):
    assert secrets.stat().st_mode & 0o077 == 0
    assert (secrets / "ca.key").stat().st_mode & 0o077 == 0
    before = (secrets / "stores.env").read_text()
    with pytest.raises(subprocess.CalledProcessError):
        make_secrets(secrets)
    assert (secrets / "stores.env").read_text() == before


def compose(folder, **variables):
    command = [tool("docker-compose"), "-f", INFRA / "compose.yaml", "--project-directory", folder]
    return subprocess.run(
        [*command, "config", "--format=json"], env=variables, capture_output=True, text=True
    )


@pytest.mark.parametrize("monitors", [{}, {"MONITORS": "./monitors"}])
def test_the_compose_file_is_valid_confined_and_published_on_loopback(secrets, monitors):
    done = compose(secrets.parent, MINIO_IMAGE="minio", **monitors)
    assert (done.returncode, done.stderr) == (0, "")
    config = json.loads(done.stdout)
    services = config["services"].values()
    assert {port["host_ip"] for it in services for port in it.get("ports", [])} == {"127.0.0.1"}
    assert all(it["read_only"] and it["cap_drop"] == ["ALL"] for it in services)
    assert all((secrets.parent / it["file"]).is_file() for it in config["secrets"].values())
    assert bool(config["services"]["services"]["environment"]["GRIDWARD_MONITORS"]) == bool(
        monitors
    )


def test_the_compose_file_has_no_passwords_to_fall_back_on(tmp_path):
    done = compose(tmp_path, MINIO_IMAGE="minio")
    assert (done.returncode, ".env not found" in done.stderr) == (1, True), done.stderr
