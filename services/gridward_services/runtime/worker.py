"""Claims jobs and runs them, one at a time."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from gridward.errors import GridwardError, UnavailableError
from gridward.interruption import interruptible
from gridward_services.runtime.artifacts import Artifacts
from gridward_services.runtime.executor import Executor
from gridward_services.runtime.job_run import Handler, JobRun
from gridward_services.runtime.logs import logging_for
from gridward_services.runtime.metrics import observed_attempt
from gridward_services.runtime.outage import OutageError
from gridward_services.runtime.queue import Lease, LeaseLostError, Queue

_log = logging.getLogger(__name__)
_IDLE_INTERVAL_S = 0.1
_OUTAGE_INTERVAL_S = 2.0
_HEARTBEAT_INTERVAL_S = 0.25  # also how soon a cancellation is noticed


class _StoppingError(Exception):
    """The worker has been asked to stop."""


class Worker:
    """Errors in a job's input end it at once, crashes are retried, and outages are waited out."""

    def __init__(
        self,
        queue: Queue,
        artifacts: Artifacts,
        executor: Executor,
        handler_for: Callable[[str], Handler],
    ) -> None:
        self._queue, self._artifacts, self._executor = queue, artifacts, executor
        self._handler_for = handler_for

    def run(self, stop: threading.Event, only: str | None = None) -> None:
        """Work until `stop` is set, then hand back any job in progress."""
        while not stop.is_set():
            try:
                if lease := self._queue.claim(only):
                    with logging_for(job=lease.job.name):
                        self._attempt(lease, stop)
                else:
                    stop.wait(_IDLE_INTERVAL_S)
            except LeaseLostError as job:
                _log.info("%s was cancelled or taken over", job)
            except UnavailableError as error:
                _log.warning("%s", error)
                stop.wait(_OUTAGE_INTERVAL_S)

    def _attempt(self, lease: Lease, stop: threading.Event) -> None:
        job = lease.job
        _log.info("%s (%s): attempt %d", job.name, job.kind, job.attempt)
        try:
            with (
                observed_attempt(job.kind, LeaseLostError, _StoppingError),
                _heartbeat(lease, stop) as check,
                interruptible(check),
            ):
                self._handler_for(job.kind)(JobRun(lease, self._artifacts, self._executor, check))
            _log.info("%s succeeded", job.name)
        except LeaseLostError:
            raise
        except _StoppingError:
            _log.info("%s is handed back", job.name)
            _insist(lease.release, stop)
        except OutageError as error:
            _insist(partial(lease.release, error), stop)
            raise
        except GridwardError as error:
            _log.info("%s: %s", job.name, error)
            retry = isinstance(error, UnavailableError)
            # A signal to the whole process group ends the actors too, which is no fault of the job.
            excused = retry and stop.is_set()
            _insist(lease.release if excused else partial(lease.fail, error, retry=retry), stop)
        except Exception as error:
            _log.exception("%s crashed", job.name)
            crash = GridwardError(f"the job crashed: {error}")
            _insist(partial(lease.fail, crash, retry=True), stop)


def _insist(write: Callable[[], None], stop: threading.Event) -> None:
    """Record how an attempt ended once the database takes it, or it would pass for a death."""
    complaint = ""
    while True:
        try:
            return write()
        except UnavailableError as error:
            if stop.wait(_HEARTBEAT_INTERVAL_S):
                raise
            if str(error) != complaint:
                _log.warning("%s", complaint := str(error))


@contextmanager
def _heartbeat(lease: Lease, stop: threading.Event) -> Iterator[Callable[[], None]]:
    """Keep a lease alive. Gives a function that raises once the work should stop."""
    done, lost = threading.Event(), threading.Event()

    def beat() -> None:
        try:
            while not done.wait(_HEARTBEAT_INTERVAL_S):
                with suppress(UnavailableError):
                    lease.renew()
        except LeaseLostError:
            lost.set()

    def check() -> None:
        if lost.is_set():
            raise LeaseLostError(lease.job.name)
        if stop.is_set():
            raise _StoppingError

    thread = threading.Thread(target=beat, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield check
    finally:
        done.set()
        thread.join()
