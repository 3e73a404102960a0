"""Real Postgres and MinIO on loopback, for the tests to start, stop and start again."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
import uuid
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest


def tool(name):
    """The path of a program. Without it a test is skipped, or in CI fails."""
    if path := shutil.which(name):
        return path
    if os.environ.get("GRIDWARD_TEST_REQUIRE_TOOLS"):
        pytest.fail(f"{name} is not installed")
    pytest.skip(f"{name} is not installed")


def free_port():
    """Below those that outgoing connections take, so that it stays free while a server restarts."""
    while True:
        port = 20_000 + secrets.randbelow(12_000)  # not `random`, which tests seed alike
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def eventually(condition, timeout_s=60, ignoring=(), interval_s=0.02):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            if value := condition():
                return value
        except ignoring:
            if time.monotonic() > deadline:
                raise
        assert time.monotonic() <= deadline, "timed out"
        time.sleep(interval_s)


class Server:
    """A process with a port and a folder that outlive its restarts."""

    stop_signal = signal.SIGKILL

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="gridward-test-"))
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # no checkpoint, so the next start recovers as after a crash

    def __init__(self):
        initdb = tool("initdb")
        super().__init__()
        # It refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(self.folder, user)
        self._options = {"user": user, "cwd": self.folder, "stdout": subprocess.DEVNULL}
        command = [initdb, "-D", "data", "-U", "gridward", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(command, check=True, **self._options)

    def start(self):
        command = [
            tool("postgres"),
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
        ]
        log = self.folder / "log"
        with log.open("wb") as stderr:
            self.process = subprocess.Popen(command, stderr=stderr, **self._options)

        def answers():
            assert self.process.poll() is None, log.read_text()
            return self._execute("SELECT 1")

        eventually(answers, ignoring=psycopg.OperationalError)

    def new_settings(self):
        name = f"test_{uuid.uuid4().hex}"
        self._execute(f"CREATE DATABASE {name}")
        return {"database_url": self._url(name)}

    def _url(self, database):
        return f"postgresql://gridward@127.0.0.1:{self.port}/{database}"

    def _execute(self, statement):
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            return connection.execute(statement).statusmessage


class Minio(Server):
    def __init__(self, data=None, prefix=()):
        """`prefix` is a command that runs the server where it can see the folder `data`."""
        self._program, self._secret = tool("minio"), uuid.uuid4().hex
        super().__init__()
        self._data, self._prefix = data or self.folder / "data", prefix

    def start(self):
        address = f"127.0.0.1:{self.port}"
        self.process = subprocess.Popen(
            [*self._prefix, self._program, "server", "--quiet", "--address", address, self._data],
            env={
                "HOME": self.folder,
                "MINIO_UPDATE": "off",
                "MINIO_BROWSER": "off",
                "MINIO_ROOT_USER": "gridward",
                "MINIO_ROOT_PASSWORD": self._secret,
            },
            stdout=subprocess.DEVNULL,
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        ready = f"http://{address}/minio/health/cluster"
        eventually(lambda: direct.open(ready).status == 200, ignoring=OSError)

    def new_settings(self):
        return {
            "s3_endpoint": f"127.0.0.1:{self.port}",
            "s3_bucket": f"test-{uuid.uuid4().hex}",
            "s3_access_key": "gridward",
            "s3_secret_key": self._secret,
            "s3_tls": False,
        }
