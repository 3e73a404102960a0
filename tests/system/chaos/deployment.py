"""Each service and worker in a process of its own, on Postgres and MinIO."""

import json
import signal
import subprocess
from contextlib import ExitStack, suppress

import psutil

from gridward.client import Client
from gridward_services import suite
from gridward_services.runtime.resources import Resources
from gridward_services.runtime.settings import Settings
from tests.support.commands import GRIDWARD, environment
from tests.support.servers import eventually, free_port

LEASE_S = 6.0
PATIENCE_S = 240


class Process:
    """A `gridward` command that can be started again. Its log is appended to one file."""

    def __init__(self, settings, log, *arguments):
        self._command, self._settings = [GRIDWARD, *map(str, arguments)], settings
        self.log = log
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            # At Ray's own niceness of 15, actors would hardly run on a busy machine.
            variables = environment(self._settings) | {"RAY_worker_niceness": "0"}
            self.process = subprocess.Popen(self._command, env=variables, stdout=log, stderr=log)

    def line_with(self, text):
        """Wait for a line that this run of the command prints."""

        def found():
            lines = self.log.read_bytes()[self._log_start :].decode().splitlines()
            assert self.is_alive(), "\n".join(lines)
            return next((line for line in lines if text in line), None)

        return eventually(found, PATIENCE_S)

    def is_alive(self):
        return self.process.poll() is None

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def end(self, number):
        """Send a signal, and return the exit code once nothing that it started is left."""
        descendants = self.descendants()
        self.process.send_signal(number)
        self.process.send_signal(signal.SIGCONT)
        try:
            code = self.process.wait(PATIENCE_S)
            with suppress(AssertionError):
                eventually(lambda: not any(map(is_running, descendants)), 20)
            left = [it.cmdline() for it in descendants if is_running(it)]
            assert not left, left
        finally:
            self.process.kill()
            for each in descendants:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        return code


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Deployment(ExitStack):
    """Leaving the block stops every process with SIGTERM, and checks that each ends cleanly."""

    def __init__(self, postgres, minio, folder, *, workers, actors):
        super().__init__()
        self.postgres, self.minio = postgres, minio
        self._folder, self._worker_count = folder, workers
        self._ports = {name: free_port() for name in suite.SERVICES}
        self.settings = Settings(
            home=folder / "home",
            ray_cpus=actors,
            job_lease_s=LEASE_S,
            **postgres.new_settings(),
            **minio.new_settings(),
            **{f"{name}_address": f"127.0.0.1:{port}" for name, port in self._ports.items()},
        )

    def __enter__(self):
        with ExitStack() as stack:
            self.stores = stack.enter_context(Resources(self.settings))
            self.workers = [
                self._start(stack, f"worker-{number}", "worker")
                for number in range(self._worker_count)
            ]
            self.services = {
                name: self._start(
                    stack, name, "serve", name, "--port", port, "--health-port", 0, "--json"
                )
                for name, port in self._ports.items()
            }
            addresses = {name: self.listening(name)["address"] for name in self.services}
            self.client = stack.enter_context(Client(**addresses))
            self.push(stack.pop_all())
        return self

    def listening(self, service):
        """Wait for a service, and return its addresses."""
        return json.loads(self.services[service].line_with('"health_address"'))

    def worker_of(self, job):
        """The worker that a job's row names."""
        [worker] = [it for it in self.workers if job.worker.endswith(f":{it.process.pid}")]
        return worker

    def _start(self, stack, name, *arguments):
        started = Process(self.settings, self._folder / f"{name}.log", *arguments)

        @stack.callback
        def stop():
            assert started.is_alive(), f"see {started.log}"
            assert started.end(signal.SIGTERM) == 0, f"see {started.log}"

        return started
