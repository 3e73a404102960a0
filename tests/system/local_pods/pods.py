"""Runs the manifests' pods as processes, inside a network namespace that has only loopback.

A pod gets a loopback address for 0.0.0.0 and its IP, and a folder for its volumes. Ray listens on
every address of its machine, so its ports move apart. Commands, settings, secrets and probes are
otherwise as rendered. Each pod has its own process ids, runs as no root, and is traced.
"""

import base64
import os
import re
import socket
import ssl
import subprocess
import urllib.request
from pathlib import Path

import grpc
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.support.manifests import image_environment, of_kind, with_venv, workloads
from tests.support.servers import eventually

PATIENCE_S = 240
_RAYLET_PORT = 6380
_HEAD = "ray-head-svc"  # as KubeRay names it
_CONTAINED = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c"]
_CONTAINED += ['mount --bind "$0" "$1" && shift && exec unshare --map-user=65534 -- "$@"']
_TRACED = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=bind,connect", "-e", "signal=none"]


class Cluster:
    """Call this only as the root of its own user, mount and network namespaces."""

    def __init__(self, resources, folder):
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        self.folder, self.pods, self.workloads = folder, [], workloads(resources)
        self._data = {}
        for it in of_kind(resources, "Secret", "ConfigMap"):
            self.store(it)
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        # With no address but 127.0.0.1, a lookup of a public one would fail before it showed.
        subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)
        hosts = [f"127.0.0.1 localhost {socket.gethostname()}"]
        for it in of_kind(resources, "Service"):
            [component] = it["spec"]["selector"].values()
            hosts.append(f"{self.address_of(component)} {it['metadata']['name']}")
        hosts.append(f"{self.address_of('ray-head')} {_HEAD}")
        for name, lines in {"hosts": hosts, "resolv.conf": ["nameserver 127.0.0.1"]}.items():
            (folder / name).write_text("\n".join([*lines, ""]))
            subprocess.run(["mount", "--bind", folder / name, f"/etc/{name}"], check=True)
        (folder / "pod").mkdir()

    def address_of(self, component, replica=0):
        return f"127.0.{1 + list(self.workloads).index(component)}.{1 + replica}"

    def store(self, resource):
        decode = base64.b64decode if resource["kind"] == "Secret" else str.encode
        data = {key: decode(value) for key, value in resource["data"].items()}
        self._data[resource["kind"], resource["metadata"]["name"]] = data

    def data(self, kind, reference):
        return self._data[kind, reference.get("name") or reference["secretName"]]

    def start(self, component, replica=0):
        self.pods.append(Pod(self, component, replica))
        return self.pods[-1]


class Pod:
    def __init__(self, cluster, component, replica):
        self._cluster, self._workload = cluster, cluster.workloads[component]
        self.component, self.address = component, cluster.address_of(component, replica)
        self.folder = cluster.folder / f"{component}-{replica}"
        self._raylet_port = _RAYLET_PORT + 100 + len(cluster.pods)
        spec, self._container = self._workload.template["spec"], self._workload.container
        volumes = {it["name"]: it for it in spec["volumes"]}
        for claim in self._workload.owner.get("volumeClaimTemplates", []):
            volumes[claim["metadata"]["name"]] = {}
        self._mounts = {it["mountPath"]: it["name"] for it in self._container["volumeMounts"]}
        for path, name in self._mounts.items():
            self._fill(self.folder / path.lstrip("/"), volumes[name])
        for container in spec.get("initContainers", []):
            assert self._run(container, container["command"]).wait() == 0, self.log
        self.process = self._run(self._container, self._command())

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def wait_until_ready(self):
        """Every probe passes."""
        probes = [it for name, it in self._container.items() if name.endswith("Probe")]
        assert probes

        def is_ready():
            if self.process.poll() is not None:
                # A Ray node aborts if its agent takes 15 s to start, as on a busy machine.
                assert 0 < self.log.count("node timed out during startup") < 4, self.log
                assert "node timed out during startup" in self.log.splitlines()[-1], self.log
                self.process = self._run(self._container, self._command())
            return all(map(self._passes, probes))

        eventually(is_ready, PATIENCE_S, ignoring=(OSError, grpc.RpcError), interval_s=0.25)

    def signal(self, number):
        """To the container's first process, which is below strace and unshare."""
        [first] = psutil.Process(self.process.pid).children()[0].children()
        first.send_signal(number)

    def _command(self):
        container, group = self._container, self._workload.owner
        if "rayStartParams" in group and "command" not in container:
            return ["bash", "-c", _ray_start(group, container["resources"]["limits"])]
        return container.get("command", ["gridward"]) + container.get("args", [])

    def _fill(self, folder, volume):
        folder.mkdir(parents=True)
        for source in volume.get("projected", {}).get("sources", [volume]):
            for key, kind in {"secret": "Secret", "configMap": "ConfigMap"}.items():
                if key in source:
                    data = self._cluster.data(kind, source[key])
                    for item in source[key].get("items", [{"key": it, "path": it} for it in data]):
                        path = folder / item["path"]
                        path.parent.mkdir(exist_ok=True)
                        path.write_bytes(data[item["key"]])
                        path.chmod(0o400)

    def _environment(self, container):
        # The kernels here were compiled for this machine, beside their sources.
        found = {k: v for k, v in image_environment().items() if not k.startswith("NUMBA_")}
        for source in container.get("envFrom", []):
            [(key, reference)] = source.items()
            data = self._cluster.data("Secret" if key == "secretRef" else "ConfigMap", reference)
            found |= {name: value.decode() for name, value in data.items()}
        for it in container.get("env", []):
            match it.get("valueFrom"):
                case None:
                    found[it["name"]] = it["value"]
                case {"fieldRef": {"fieldPath": "status.podIP"}}:
                    found[it["name"]] = self.address
                case {"secretKeyRef": secret}:
                    found[it["name"]] = self._cluster.data("Secret", secret)[secret["key"]].decode()
        found = {name: self._local(value) for name, value in found.items()}
        found |= dict.fromkeys(["TMPDIR", "RAY_TMPDIR"], self._local("/tmp"))
        # These stand for the machine: they choose BLAS's kernels, and so a model's last bits.
        found |= {k: v for k, v in os.environ.items() if k.startswith("OPENBLAS_")}
        found["RAY_worker_niceness"] = "0"  # a real pod's share of the CPU does not depend on it
        return found | {"PATH": with_venv()["PATH"], "PYTHONPATH": os.getenv("PYTHONPATH", "")}

    def _local(self, text):
        paths = "|".join(self._mounts)
        text = re.sub(rf"(^|=)({paths})\b", rf"\1{self._cluster.folder}/pod\2", text)
        text = text.replace("0.0.0.0", self.address)
        text = text.replace(f"-port={_RAYLET_PORT}", f"-port={self._raylet_port}")
        return text.replace("ray start", "ray start --min-worker-port=0 --max-worker-port=0")

    def _run(self, container, command):
        traced = [*_TRACED, "--output-append-mode", "-o", self.folder / "trace"]
        contained = [*_CONTAINED, self.folder, self._cluster.folder / "pod"]
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                [*traced, *contained, *map(self._local, command)],
                env=self._environment(container),
                cwd=self.folder / "tmp",
                stdout=log,
                stderr=log,
            )

    def _passes(self, probe):
        match probe:
            case {"grpc": {"port": port} as check}:
                with grpc.insecure_channel(f"{self.address}:{port}") as channel:
                    request = health_pb2.HealthCheckRequest(service=check.get("service", ""))
                    answer = health_pb2_grpc.HealthStub(channel).Check(request, timeout=10)
                return answer.status == answer.SERVING
            case {"tcpSocket": {"port": port}}:
                moved = self._raylet_port if port == _RAYLET_PORT else port
                with socket.create_connection((self.address, moved)):
                    return True
            case {"httpGet": {"scheme": "HTTPS", "port": port, "path": path}}:
                as_kubelet = ssl._create_unverified_context()
                url = f"https://{self.address}:{port}{path}"
                with urllib.request.urlopen(url, context=as_kubelet) as answer:
                    return answer.status == 200
            case {"exec": {"command": command}}:
                return self._run(self._container, command).wait() == 0
        raise NotImplementedError(probe)


def _ray_start(group, limits):
    """The command that KubeRay makes of a group."""
    is_head = "groupName" not in group
    parameters = {"num-cpus": limits.get("cpu"), "block": "true"}
    parameters |= {"head": "true"} if is_head else {"address": f"{_HEAD}:6379"}
    parameters |= group["rayStartParams"]
    flags = [f"--{k}" if v == "true" else f"--{k}={v}" for k, v in parameters.items()]
    return f"ray start {' '.join(flags)}"


def addresses_in(trace: Path, call):
    """The IP addresses and ports of a trace's calls to `bind` or `connect`."""
    pattern = rf'\b{call}\(.*?htons\((\d+)\).*?inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"'
    found = re.findall(pattern, trace.read_text())
    return {(host.removeprefix("::ffff:"), int(port)) for port, host in found}
