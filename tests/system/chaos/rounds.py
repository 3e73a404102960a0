"""One round: a job, a blow in the middle of it, and the checks."""

import hashlib
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import sqlalchemy as sql

from gridward.client import Client
from gridward.errors import UnavailableError
from gridward_services import suite
from gridward_services.runtime.artifacts import KEPT, SCRATCH
from gridward_services.runtime.queue import UNFINISHED, State
from gridward_services.runtime.settings import Settings
from tests.support.servers import eventually
from tests.system.chaos.blows import BLOWS, Target
from tests.system.chaos.deployment import LEASE_S, PATIENCE_S
from tests.system.chaos.jobs import KINDS, Inputs

_OUTAGES_S = (0.0, 3.0, LEASE_S + 2)
_MOST_MISSES = 8
# Postgres itself counts each time that a job is given a response.
_COUNT_FINISHES = """
CREATE SCHEMA chaos;
CREATE TABLE chaos.finishes (job text);
CREATE FUNCTION chaos.count() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN INSERT INTO chaos.finishes VALUES (NEW.name); RETURN NEW; END';
CREATE TRIGGER count AFTER UPDATE OF response ON jobs FOR EACH ROW EXECUTE FUNCTION chaos.count();
"""


class Outcome(NamedTuple):
    """Of a round that passed."""

    blow: str
    kind: str
    finished_shards: int
    total_shards: int
    attempts: int
    failures: int
    recovery_s: float
    """From the blow until the waiting client has its result."""
    misses: int
    """Jobs that ran past the chosen shard before they could be paused, and were left alone."""


@contextmanager
def referee_of(deployment, folder):
    """Undisturbed runs have stores of their own, so that none stands in for a lost artifact."""
    settings = Settings(home=folder / "undisturbed")
    with (
        suite.private_services(settings, ("simulation", "training", "cascade")) as address,
        suite.worker_thread(settings),
        Client(address) as client,
    ):
        yield Referee(deployment, Inputs(client))


class Referee:
    def __init__(self, deployment, undisturbed):
        self._deployment, self._undisturbed = deployment, undisturbed
        self._client, self._stores = deployment.client, deployment.stores
        self._inputs, self._verified = Inputs(self._client), set()
        with self._stores.database.write() as connection:
            connection.exec_driver_sql(_COUNT_FINISHES)

    def play(self, blow_name, kind_name, seed, outages_s=_OUTAGES_S):
        """The seed gives the job's own, the shard that the blow follows, and an outage's length."""
        blow, kind, rng = BLOWS[blow_name], KINDS[kind_name], random.Random(seed)
        for misses in range(_MOST_MISSES):
            for worker in self._deployment.workers:
                worker.line_with("the worker is ready")
            listed, job_seed = self._listed(kind), rng.randrange(2**31)
            job = kind.submit(self._inputs, job_seed)
            waiter = ThreadPoolExecutor(1)
            waiting = waiter.submit(job.result)
            waiter.shutdown(wait=False)
            if paused := self._pause(job.name, rng.random() / (1 + misses), blow):
                break
            waiting.result(PATIENCE_S)
        else:
            raise AssertionError("no job could be caught in the middle")
        worker = self._deployment.worker_of(paused)
        assert self._listed(kind) == listed, "a result shows before its job has ended"
        self._check_files()
        assert self._stores.queue.get(job.name).state == State.RUNNING
        assert not waiting.done()
        struck_at_s = time.monotonic()
        blow.strike(Target(self._deployment, worker, paused, kind.service, rng.choice(outages_s)))
        result = waiting.result(PATIENCE_S)
        recovery_s = time.monotonic() - struck_at_s
        ended = self._check_ending(job.name, blow, paused)
        assert self._listed(kind) == [result.artifact_id, *listed], "one result for each job"
        expected = kind.submit(self._undisturbed, job_seed).result().artifact_id
        assert hashlib.sha256(self._download(result.artifact_id)).hexdigest() == expected
        self._check_files()
        progress = paused.finished_shards, paused.total_shards
        return Outcome(
            blow_name, kind_name, *progress, ended.attempt, ended.failures, recovery_s, misses
        )

    def _pause(self, name, share, blow):
        """Stop the job's worker part of the way through, and give the row that proves it."""
        # An actor holds one shard, and one more may be on its way into the store.
        unstarted = (self._deployment.settings.ray_cpus + 3) * blow.needs_unstarted_shards

        def far_enough():
            job = self._stores.queue.get(name)
            wanted = 1 + int(share * max(job.total_shards - unstarted, 0))
            return job if job.finished_shards >= wanted or job.state not in UNFINISHED else None

        worker = self._deployment.worker_of(eventually(far_enough, PATIENCE_S)).process
        worker.send_signal(signal.SIGSTOP)
        time.sleep(0.2)  # for a commit that was already sent
        job = self._stores.queue.get(name)
        if job.state == State.RUNNING and job.finished_shards <= job.total_shards - unstarted:
            return job
        worker.send_signal(signal.SIGCONT)
        return None

    def _check_ending(self, name, blow, paused):
        job = self._stores.queue.get(name)
        assert (job.state, job.finished_shards) == (State.SUCCEEDED, job.total_shards)
        assert job.failures == paused.failures + blow.failures, f"{name}: {job.failures} failures"
        with self._stores.database.read() as connection:
            finishes = connection.scalars(sql.text("SELECT job FROM chaos.finishes")).all()
        assert finishes.count(name) == 1
        assert len(finishes) == len(set(finishes))
        assert all(it.state == "succeeded" for it in self._client.jobs.list())
        processes = [*self._deployment.workers, *self._deployment.services.values()]
        assert all(it.is_alive() for it in processes)
        return job

    def _check_files(self):
        """Every object in the bucket is whole: its name is its hash."""
        blobs = self._stores.artifacts.blobs
        for blob in {*blobs.list_under(KEPT), *blobs.list_under(SCRATCH)} - self._verified:
            if (data := blobs.read(blob.key)) is not None:
                assert blob.key.endswith(hashlib.sha256(data).hexdigest())
                self._verified.add(blob)

    def _listed(self, kind):
        def listed():
            return [[it.artifact_id for it in kind.results(self._client)]]

        return eventually(listed, ignoring=UnavailableError)[0]

    def _download(self, artifact_id):
        download = self._client.simulation.download
        return eventually(lambda: download(artifact_id), ignoring=UnavailableError)
