import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest
from google.protobuf.wrappers_pb2 import BytesValue

from gridward.errors import InvalidInputError, NotFoundError, WrongStateError
from gridward.v1.simulation_pb2 import CreateDatasetRequest
from gridward_services.runtime.executor import InProcessExecutor
from gridward_services.runtime.outage import OutageError
from gridward_services.runtime.queue import UNFINISHED, LeaseLostError, State
from gridward_services.runtime.worker import Worker
from tests.support.servers import eventually


@pytest.fixture
def queue(resources, monkeypatch):
    monkeypatch.setattr("gridward_services.runtime.queue._FIRST_RETRY_DELAY_S", 0.0)
    monkeypatch.setattr("gridward_services.runtime.worker._OUTAGE_INTERVAL_S", 0.0)
    return resources.queue


def enqueue(queue, **fields):
    return queue.enqueue(CreateDatasetRequest(**fields), BytesValue()).name


@contextmanager
def working(resources, runner):
    """A worker whose jobs run the tasks 0 to 4, and answer with their results joined."""

    def handle(job):
        with job.shards(lambda: runner) as run:
            joined = b"".join([*run(range(2)), *run(range(2, 5))])
        job.succeed(lambda connection: BytesValue(value=joined))

    stop = threading.Event()
    worker = Worker(resources.queue, resources.artifacts, InProcessExecutor(1), lambda kind: handle)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(worker.run, stop)
        try:
            yield stop
        finally:
            stop.set()
            running.result()


def finished(queue, name):
    eventually(lambda: queue.get(name).state not in UNFINISHED)
    return queue.get(name)


def answer(job):
    return BytesValue.FromString(job.response.value).value


def test_each_job_is_claimed_once_among_many_workers(queue):
    names = [enqueue(queue) for _ in range(60)]
    with ThreadPoolExecutor(6) as threads:
        batches = threads.map(lambda _: [it.job.name for it in iter(queue.claim, None)], range(6))
        assert sorted(name for batch in batches for name in batch) == sorted(names)


def test_a_repeated_request_id_gives_the_first_job(queue):
    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(lambda _: enqueue(queue, request_id="a"), range(8)))) == 1
    with pytest.raises(InvalidInputError, match="used for another request"):
        enqueue(queue, request_id="a", grid="grids/other")


def test_a_worker_that_lost_its_lease_can_change_nothing(queue):
    name = enqueue(queue)
    stale = replace(queue, lease_s=0).claim()
    fresh = replace(eventually(replace(queue, lease_s=0).claim), queue=queue)
    fresh.renew()
    for write in (
        stale.renew,
        stale.release,
        lambda: stale.record_shard(0, "x"),
        lambda: stale.succeed(lambda connection: BytesValue(value=b"stale")),
    ):
        with pytest.raises(LeaseLostError):
            write()
    assert queue.claim() is None
    fresh.succeed(lambda connection: BytesValue(value=b"fresh"))
    assert answer(queue.get(name)) == b"fresh"


def test_a_job_whose_workers_keep_dying_fails_in_the_end(queue):
    name = enqueue(queue)
    eventually(
        lambda: replace(queue, lease_s=0).claim() is None and queue.get(name).state == "failed"
    )
    assert queue.get(name).attempt == queue.max_failures
    assert "the worker died" in queue.get(name).error.message


def test_a_crash_is_retried_from_the_shard_that_failed(resources, queue):
    name, calls = enqueue(queue), []

    def runner(task):
        calls.append(task)
        if calls == [0, 1, 2]:
            raise RuntimeError("once")
        return b"%d" % task

    with working(resources, runner):
        job = finished(queue, name)
    assert (answer(job), job.attempt, job.finished_shards) == (b"01234", 2, 5)
    assert calls == [0, 1, 2, 2, 3, 4]


@pytest.mark.parametrize(("error", "attempts"), [(RuntimeError, 3), (InvalidInputError, 1)])
def test_crashes_are_retried_a_few_times_and_bad_input_never(resources, queue, error, attempts):
    name = enqueue(queue)

    def runner(task):
        raise error("the cause")

    with working(resources, runner):
        job = finished(queue, name)
    assert (job.state, job.attempt) == (State.FAILED, attempts)
    assert "the cause" in job.error.message


def test_a_cancelled_job_stops_and_resumes_where_it_was(resources, queue):
    name, calls = enqueue(queue), []

    def runner(task):
        calls.append(task)
        if calls == [0, 1, 2]:
            queue.cancel(name)
        return b"%d" % task

    with working(resources, runner):
        job = finished(queue, name)
    assert (job.state, job.finished_shards, job.total_shards) == (State.CANCELLED, 2, 5)
    queue.resume(name)
    with working(resources, runner):
        assert answer(finished(queue, name)) == b"01234"
    assert calls == [0, 1, 2, 2, 3, 4]
    with pytest.raises(WrongStateError, match="already succeeded"):
        queue.resume(name)


def test_a_worker_that_is_stopped_hands_its_job_back(resources, queue):
    with working(resources, lambda task: stop.set() or b"") as stop:
        name = enqueue(queue)
        assert stop.wait(30)
    job = queue.get(name)
    assert (job.state, job.failures, job.finished_shards) == (State.QUEUED, 0, 1)


def test_outages_use_no_retries_and_show_as_the_last_failure(resources, queue):
    name, seen = enqueue(queue), []

    def runner(task):
        seen.append(queue.get(name).error)
        if len(seen) <= 2 * queue.max_failures:
            raise OutageError("the store is down")
        return b"%d" % task

    with working(resources, runner):
        job = finished(queue, name)
    assert (answer(job), job.failures, job.error) == (b"01234", 0, None)
    assert seen[1].message == "the store is down"


def test_a_lease_that_nobody_could_watch_is_not_taken_at_once(queue):
    """As after an outage of the database that outlasts the lease."""
    enqueue(queue)
    lease = replace(queue, lease_s=0).claim()
    assert queue.claim() is None
    assert queue.get(lease.job.name).overdue
    lease.renew()
    assert queue.claim() is None
    assert queue.get(lease.job.name).failures == 0


@pytest.mark.parametrize("new_settings", ["deployed"], indirect=True)
def test_a_worker_that_freezes_in_a_transaction_loses_its_job(queue):
    name, hasty = enqueue(queue), replace(queue, lease_s=0.5)

    def freeze(connection):
        with ThreadPoolExecutor(1) as other:
            assert other.submit(eventually, hasty.claim).result().job.attempt == 2
        return BytesValue()

    with pytest.raises(OutageError):
        hasty.claim().succeed(freeze)
    assert queue.get(name).response is None


@pytest.mark.parametrize("damage", ["missing", "changed"])
def test_a_lost_shard_is_computed_again(resources, queue, damage):
    name, lease = enqueue(queue), queue.claim()
    shard = resources.artifacts.scratch(name).put(b"0")
    lease.record_shard(0, shard)
    lease.release()
    resources.artifacts.scratch(name).clear()
    if damage == "changed":
        resources.artifacts.blobs.write(f"scratch/{name}/{shard}", b"wrong")
    with working(resources, lambda task: b"%d" % task):
        job = finished(queue, name)
    assert (answer(job), job.finished_shards, job.failures) == (b"01234", 5, 1)


def test_an_unknown_job_is_not_found(queue):
    with pytest.raises(NotFoundError):
        queue.cancel("operations/none")
