"""The manifests as Kustomize renders them, and what they mean."""

import functools
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.support.servers import tool

ROOT = Path(__file__).parents[2]
INFRA = ROOT / "infra"
OVERLAYS = sorted(it.name for it in (INFRA / "kubernetes/overlays").iterdir())
COMPONENT = "app.kubernetes.io/component"


class Workload(NamedTuple):
    """A pod template, and the resource or Ray group that holds it."""

    template: dict
    owner: dict

    @property
    def labels(self):
        return self.template["metadata"]["labels"]

    @property
    def container(self):
        [only] = self.template["spec"]["containers"]
        return only


def render(folder):
    return list(yaml.safe_load_all(subprocess.check_output([tool("kubectl"), "kustomize", folder])))


@functools.cache
def overlay(name):
    return render(INFRA / "kubernetes/overlays" / name)


def of_kind(resources, *kinds):
    return [it for it in resources if it["kind"] in kinds]


def workloads(resources):
    """By component."""
    owners = [it["spec"] for it in of_kind(resources, "Deployment", "StatefulSet", "Job")]
    for cluster in of_kind(resources, "RayCluster"):
        owners += [cluster["spec"]["headGroupSpec"], *cluster["spec"]["workerGroupSpecs"]]
    found = [Workload(it["template"], it) for it in owners]
    return {it.labels[COMPONENT]: it for it in found}


def image_environment():
    """What the Dockerfile's ENV lines set."""
    text = (INFRA / "Dockerfile").read_text().replace("\\\n", " ")
    lines = re.findall(r"^ENV (.*)", text, re.MULTILINE)
    return dict(it.split("=", 1) for line in lines for it in shlex.split(line))


def make_secrets(folder):
    tool("openssl")
    subprocess.check_output([INFRA / "make-secrets.sh", folder], env=with_venv())
    return folder


def with_venv():
    """This environment, with the project's commands on its path."""
    return os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def selects(selector, labels):
    assert all(it["operator"] == "In" for it in selector.get("matchExpressions", []))
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels.get(it["key"]) in it["values"] for it in selector.get("matchExpressions", [])
    )


def is_allowed(resources, caller, callee, port):
    """Whether the network policies let one workload open a TCP connection to another."""

    def passes(direction, key, own, other):
        policies = [
            it["spec"]
            for it in of_kind(resources, "NetworkPolicy")
            if direction in it["spec"]["policyTypes"] and selects(it["spec"]["podSelector"], own)
        ]
        rules = [rule for it in policies for rule in it.get(direction.lower(), [])]
        return not policies or any(
            _names_pod(it.get(key), other) and _names_port(it.get("ports"), port) for it in rules
        )

    return passes("Egress", "to", caller.labels, callee.labels) and passes(
        "Ingress", "from", callee.labels, caller.labels
    )


def _names_pod(peers, labels):
    return not peers or any(
        it.keys() == {"podSelector"} and selects(it["podSelector"], labels) for it in peers
    )


def _names_port(ports, port):
    return not ports or any(
        (it["port"], it.get("protocol", "TCP")) == (port, "TCP") for it in ports
    )
