"""Claims jobs and runs them, one at a time."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from gridward.errors import GridwardError, UnavailableError
from gridward_services.runtime.artifacts import Artifacts
from gridward_services.runtime.executor import Executor
from gridward_services.runtime.job_run import Handler, JobRun
from gridward_services.runtime.queue import Lease, LeaseLostError, Queue

_log = logging.getLogger(__name__)
_IDLE_INTERVAL_S = 0.1
_OUTAGE_INTERVAL_S = 2.0
_HEARTBEAT_INTERVAL_S = 0.25  # also how soon a cancellation is noticed


class _StoppingError(Exception):
    """The worker has been asked to stop."""


class Worker:
    """Errors in a job's own input end it at once. Outages and crashes are retried."""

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
            with _heartbeat(lease, stop) as check:
                self._handler_for(job.kind)(JobRun(lease, self._artifacts, self._executor, check))
            _log.info("%s succeeded", job.name)
        except LeaseLostError:
            raise
        except _StoppingError:
            lease.release()
        except GridwardError as error:
            _log.info("%s: %s", job.name, error)
            lease.fail(error, retry=isinstance(error, UnavailableError))
        except Exception as error:
            _log.exception("%s crashed", job.name)
            lease.fail(GridwardError(f"the job crashed: {error}"), retry=True)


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
