"""Prometheus metrics. They are served without credentials, so none tells of a grid's state."""

import logging
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, Metric, start_http_server
from prometheus_client.registry import Collector

from gridward.errors import GridwardError, UnavailableError
from gridward_services.runtime.logs import logging_for

_log = logging.getLogger(__name__)
QUICK_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_REQUEST_ID = "x-request-id"

_CALLS = Counter("gridward_calls", "Finished calls", ["method", "outcome"])
_OPEN_CALLS = Gauge("gridward_open_calls", "Calls and streams in progress")
_CALL_SECONDS = Histogram(
    "gridward_call_seconds", "Of calls with one response", ["method"], buckets=QUICK_BUCKETS_S
)
_ATTEMPTS = Counter("gridward_job_attempts", "Finished attempts", ["kind", "outcome"])
_ATTEMPT_SECONDS = Histogram(
    "gridward_job_attempt_seconds", "Of attempts", ["kind"], buckets=(1, 5, 15, 60, 300, 900, 3600)
)


class Reading(Collector):
    """Metrics that are read at each scrape. They are absent while their store is down."""

    def __init__(self, read: Callable[[], Iterable[Metric]]) -> None:
        self._read = read

    def describe(self) -> list[Metric]:
        return []

    def collect(self) -> list[Metric]:
        try:
            return list(self._read())
        except GridwardError:
            return []


@contextmanager
def serving_metrics(
    host: str, port: int, readers: Iterable[Callable[[], Iterable[Metric]]]
) -> Iterator[int]:
    """Over HTTP, until the block ends. Gives the port."""
    try:
        server, _ = start_http_server(port, host)
    except OSError as error:
        raise UnavailableError(f"cannot serve metrics on port {port}: {error.strerror}") from None
    readings = [Reading(it) for it in readers]
    try:
        for reading in readings:
            REGISTRY.register(reading)
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
        for reading in readings:
            REGISTRY.unregister(reading)


@contextmanager
def observed_call(path: str, context: Any, *, is_timed: bool) -> Iterator[None]:
    """Count a call, and log it under the caller's `x-request-id` or a new one."""
    given = next((value for key, value in context.invocation_metadata() if key == _REQUEST_ID), "")
    request_id = given if re.fullmatch(r"[\w.:-]{1,64}", given) else secrets.token_hex(8)
    method, start_s, outcome = path.rpartition(".")[2], time.perf_counter(), "CANCELLED"
    with logging_for(request_id=request_id, method=method), _OPEN_CALLS.track_inprogress():
        try:
            yield
            outcome = "OK"
        except Exception as error:
            outcome = getattr(error, "reason", GridwardError.reason)
            context.set_trailing_metadata([(_REQUEST_ID, request_id)])
            _log.info("refused with %s: %s", outcome, error)
            raise
        finally:
            _CALLS.labels(method, outcome).inc()
            if is_timed:
                _CALL_SECONDS.labels(method).observe(time.perf_counter() - start_s)


@contextmanager
def observed_attempt(job: str, kind: str) -> Iterator[None]:
    """Count and time a worker's attempt at a job."""
    outcome = "OK"
    with logging_for(job=job, kind=kind), _ATTEMPT_SECONDS.labels(kind).time():
        try:
            yield
        except Exception as error:
            outcome = getattr(error, "reason", GridwardError.reason)
            raise
        finally:
            _ATTEMPTS.labels(kind, outcome).inc()
