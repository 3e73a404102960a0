"""A job that crashes whatever runs it, with a sound one behind it in the queue."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from google.protobuf.wrappers_pb2 import BytesValue

from gridward.v1.simulation_pb2 import CreateDatasetRequest
from gridward_services.runtime.queue import UNFINISHED, State
from gridward_services.runtime.resources import Resources
from gridward_services.runtime.settings import Settings
from tests.support.commands import environment, started
from tests.support.servers import eventually


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path, ray_cpus=1, job_lease_s=1, job_max_failures=2)


@pytest.fixture
def ended_jobs(settings):
    """Gives both jobs once both have ended."""

    def ended():
        jobs = [queue.get(name) for name in names]
        return None if any(it.state in UNFINISHED for it in jobs) else jobs

    with Resources(settings) as stores:
        request, queue = CreateDatasetRequest(), stores.queue
        names = [queue.enqueue(request, BytesValue(value=it)).name for it in (b"crash", b"sound")]
        yield ended


@contextmanager
def worker(settings, *options):
    command = [sys.executable, "-m", "tests.support.crashing_worker", *options]
    with subprocess.Popen(command, env=environment(settings), cwd=Path(__file__).parents[2]) as it:
        try:
            yield it
        finally:
            it.terminate()


def test_a_job_that_always_kills_its_worker_fails_with_the_cause(settings, ended_jobs):
    for _ in range(settings.job_max_failures):
        with worker(settings, "--in-process") as last:
            assert last.wait(120) == -signal.SIGSEGV
    with worker(settings, "--in-process"):
        crashing, sound = eventually(ended_jobs, 120)
    assert (crashing.state, crashing.attempt, sound.state) == (State.FAILED, 2, State.SUCCEEDED)
    assert crashing.error.message.startswith("the worker died")
    assert crashing.error.message.endswith(f":{last.pid}")


def test_a_job_that_always_kills_its_actor_fails_with_the_cause(settings, ended_jobs):
    with worker(settings) as process:
        crashing, sound = eventually(ended_jobs, 240)
    assert (crashing.state, crashing.attempt, sound.state) == (State.FAILED, 2, State.SUCCEEDED)
    assert "a Ray actor died" in crashing.error.message
    assert process.returncode == 0


def test_the_embedded_suite_replaces_a_worker_that_is_killed(settings):
    def workers():
        children = psutil.Process(process.pid).children()
        return {it for it in children if "--multiprocessing-fork" in it.cmdline()}

    with started(settings) as (process, _):
        [first] = eventually(workers, ignoring=psutil.Error)
        first.kill()
        eventually(lambda: workers() - {first}, ignoring=psutil.Error)
