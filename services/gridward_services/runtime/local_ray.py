"""The one place where Ray is started or joined.

Left alone, Ray listens on every interface, finds its address through a public IP, and probes cloud
metadata addresses. What is set here keeps it silent, and a private Ray on loopback. That leans on
its internals, so its version is pinned, and tests trace every address that it binds or connects to.
"""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from gridward.errors import InvalidInputError, UnavailableError
from gridward_services.runtime.executor import Executor
from gridward_services.runtime.janitor import janitor
from gridward_services.runtime.settings import Settings

_SHORT_TEMPORARY_ROOT = "/tmp"  # Ray's socket paths must fit in 107 bytes
_SILENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too: never ask a public IP for our address
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:1",  # a head reports that reports are off
    "RAY_AUTH_MODE": "token",
}


def ray_for(settings: Settings, on_loss: Callable[[], None]) -> AbstractContextManager[Executor]:
    """The cluster that the settings name, or else a private Ray."""
    if settings.ray_address:
        return joined_ray(settings.ray_address, on_loss)
    return local_ray(settings.ray_cpus, on_loss)


@contextmanager
def local_ray(cpus: int | None, on_loss: Callable[[], None]) -> Iterator[Executor]:
    """Run a private Ray on this machine. It can be started only once in a process.

    If Ray goes away, `on_loss` is called, and the block ends with an error.
    """
    with tempfile.TemporaryDirectory(prefix="gridward-", dir=_SHORT_TEMPORARY_ROOT) as state:
        real_home = str(Path.home())
        _stop_cloud_probes(state)
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
        options = {"num_cpus": cpus, "include_dashboard": False, "_temp_dir": state}
        with _driver("local", on_loss, **options) as executor, janitor(state):
            # Ray's processes have theirs by now, and ours needs its own for files such as .pgpass.
            os.environ["HOME"] = real_home
            yield executor


@contextmanager
def joined_ray(address: str, on_loss: Callable[[], None]) -> Iterator[Executor]:
    """Join the cluster whose head is at `host:port`, through its node on this machine."""
    _require_token()
    with _driver(address, on_loss, log_to_driver=False) as executor:
        yield executor


def prepare_node(parameters: Any, is_head: bool) -> None:
    """`RAY_START_HOOK`: makes a node from `ray start` as silent as a private Ray."""
    _require_token()
    if os.environ.get("RAY_AUTH_MODE") != "token":
        raise InvalidInputError("a Ray node needs RAY_AUTH_MODE=token")
    if not parameters.node_ip_address:
        raise InvalidInputError("a Ray node needs --node-ip-address")
    from ray._private import ray_constants, services

    os.environ.update(_SILENT)
    parameters.ray_client_server_port = None  # nothing of ours uses Ray Client
    if is_head:
        _stop_cloud_probes(tempfile.mkdtemp(prefix="gridward-"))
    # Only this process must believe in clusters. It then asks for the address that it was given.
    ray_constants.ENABLE_RAY_CLUSTER = True
    vars(services)["node_ip_address_from_perspective"] = lambda _: parameters.node_ip_address


@contextmanager
def _driver(address: str, on_loss: Callable[[], None], **options: Any) -> Iterator[Executor]:
    if "ray" in sys.modules:
        raise RuntimeError("ray is already imported, so it can no longer be kept silent")
    os.environ.update(_SILENT)
    import ray

    from gridward_services.runtime.ray_executor import RayExecutor
    from gridward_services.runtime.ray_nodes import watching_ray

    try:
        try:
            # One namespace for all workers, so that each sees what the others ask for.
            ray.init(address, namespace="gridward", logging_level=logging.WARNING, **options)
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise UnavailableError(f"cannot use Ray at {address}: {error}") from None
        with watching_ray(on_loss):
            yield RayExecutor()
    finally:
        ray.shutdown()


def _stop_cloud_probes(new_home: str) -> None:
    """Ray looks for this file in HOME, and probes for a cloud when it is missing."""
    Path(new_home, "ray_bootstrap_config.yaml").write_text("{}\n")
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    os.environ["HOME"] = new_home


def _require_token() -> None:
    if not (os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH")):
        raise InvalidInputError(
            "a Ray cluster needs its token, in RAY_AUTH_TOKEN or the file RAY_AUTH_TOKEN_PATH"
        )
