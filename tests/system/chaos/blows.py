"""What is done to a job. Each blow finds the job's worker paused, and leaves everything running.

Only processes that the deployment started, or that descend from them, are ever signalled.
"""

import re
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil

from tests.support.servers import eventually
from tests.system.chaos.deployment import PATIENCE_S, Deployment, Process


class Target(NamedTuple):
    deployment: Deployment
    worker: Process
    job: object
    service: str
    outage_s: float


class Blow(NamedTuple):
    """`failures` is how many of the job's retries it must use, no more and no fewer."""

    strike: Callable[[Target], None]
    failures: int
    needs_unstarted_shards: bool = False


def _busiest_actor(worker):
    """One that is still starting would be replaced by Ray, unseen."""
    used_s = {}
    for process in worker.descendants():
        with suppress(psutil.Error):
            if re.match(r"ray::RunnerHost(?!\.__init__)", " ".join(process.cmdline())):
                used_s[process] = process.cpu_times().user
    return max(used_s, key=used_s.get)


def _kill_worker(target):
    assert target.worker.end(signal.SIGKILL) == -signal.SIGKILL
    target.worker.start()


def _terminate_worker(target):
    assert target.worker.end(signal.SIGTERM) == 0
    target.worker.start()


def _freeze_worker(target):
    """It stays paused until another has its job, and then carries on as if it still had it."""
    queue = target.deployment.stores.queue
    eventually(lambda: queue.get(target.job.name).attempt > target.job.attempt, PATIENCE_S)
    _go_on(target)


def _kill_actor(target):
    _busiest_actor(target.worker).kill()
    _go_on(target)


def _kill_service(target):
    service = target.deployment.services[target.service]
    assert service.end(signal.SIGKILL) == -signal.SIGKILL
    _go_on(target)
    service.start()
    target.deployment.listening(target.service)


def _restart(server, target):
    server.stop()
    _go_on(target)
    time.sleep(target.outage_s)
    server.start()


def _go_on(target):
    target.worker.process.send_signal(signal.SIGCONT)


BLOWS = {
    "actor": Blow(_kill_actor, 1, needs_unstarted_shards=True),
    "postgres": Blow(lambda target: _restart(target.deployment.postgres, target), 0),
    "minio": Blow(lambda target: _restart(target.deployment.minio, target), 0, True),
    "service": Blow(_kill_service, 0),
    "worker": Blow(_kill_worker, 1),
    "sigterm": Blow(_terminate_worker, 0, needs_unstarted_shards=True),
    "freeze": Blow(_freeze_worker, 1),
}
DEFAULT_BLOWS = ("actor", "postgres", "minio", "service", "worker")
