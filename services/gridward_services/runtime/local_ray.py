"""The one place where Ray is started.

Left alone, Ray listens on every interface, finds its address through a public IP, and probes cloud
metadata addresses. What is set here keeps it on loopback and silent. That leans on its internals,
so its version is pinned, and a test traces every address that it binds or connects to.
"""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gridward_services.runtime.executor import Executor

_SHORT_TEMPORARY_ROOT = "/tmp"  # Ray's socket paths must fit in 107 bytes


@contextmanager
def local_ray(cpus: int | None) -> Iterator[Executor]:
    """Run a private Ray on this machine. It can be started only once in a process."""
    if "ray" in sys.modules:
        raise RuntimeError("ray is already imported, so it can no longer be kept on loopback")
    with tempfile.TemporaryDirectory(prefix="gridward-", dir=_SHORT_TEMPORARY_ROOT) as state:
        real_home = Path.home()
        # Ray looks for this file in HOME, and probes for a cloud when it is missing.
        Path(state, "ray_bootstrap_config.yaml").write_text("{}\n")
        os.environ.setdefault("XDG_CACHE_HOME", str(real_home / ".cache"))
        os.environ.update(
            HOME=state,
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
            RAY_USAGE_STATS_ENABLED="0",
            RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:1",
            RAY_AUTH_MODE="token",
            RAY_AUTH_TOKEN=secrets.token_hex(32),
        )
        import ray

        from gridward_services.runtime.ray_executor import RayExecutor

        try:
            ray.init(
                address="local",
                num_cpus=cpus,
                include_dashboard=False,
                logging_level=logging.WARNING,
                _temp_dir=state,
            )
            # Ray's processes have theirs by now, and ours needs its own for files such as .pgpass.
            os.environ["HOME"] = str(real_home)
            yield RayExecutor()
        finally:
            ray.shutdown()
