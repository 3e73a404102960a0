"""Prometheus metrics. They are served without credentials, so none tells of a grid's state."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, Metric, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from gridward.errors import GridwardError, UnavailableError

_QUICK_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

_CALLS = Counter("gridward_calls", "Finished calls", ["method", "outcome"])
_OPEN_CALLS = Gauge("gridward_open_calls", "Calls and streams in progress")
_CALL_SECONDS = Histogram(
    "gridward_call_seconds", "Of calls with one response", ["method"], buckets=_QUICK_BUCKETS_S
)
_ATTEMPTS = Counter("gridward_job_attempts", "Finished attempts", ["kind", "outcome"])
_ATTEMPT_SECONDS = Histogram(
    "gridward_job_attempt_seconds", "Of attempts", ["kind"], buckets=(1, 5, 15, 60, 300, 900, 3600)
)


class _Reading(Collector):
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
    address: str | None, readers: Iterable[Callable[[], Iterable[Metric]]] = ()
) -> Iterator[str | None]:
    """Over HTTP, until the block ends. Gives the address, with the port that was chosen for 0."""
    if not address:
        yield None
        return
    host, _, port = address.rpartition(":")
    try:
        server, _ = start_http_server(int(port), host.strip("[]"))
    except OSError as error:
        raise UnavailableError(f"cannot serve metrics on {address}: {error.strerror}") from None
    readings = [_Reading(it) for it in readers]
    try:
        for reading in readings:
            REGISTRY.register(reading)
        yield f"{host}:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
        for reading in readings:
            REGISTRY.unregister(reading)


def job_metrics(counts: Mapping[Any, int]) -> list[Metric]:
    """From the number of jobs in each state."""
    jobs = GaugeMetricFamily("gridward_jobs", "In the queue", labels=["state"])
    for state, count in counts.items():
        jobs.add_metric([state], count)
    return [jobs]


@contextmanager
def observed_call(path: str, *, is_timed: bool) -> Iterator[None]:
    """Count and time a call."""
    method, start_s, outcome = path.rpartition(".")[2], time.perf_counter(), "CANCELLED"
    _OPEN_CALLS.inc()
    try:
        yield
        outcome = "OK"
    except Exception as error:
        outcome = getattr(error, "reason", GridwardError.reason)
        raise
    finally:
        _OPEN_CALLS.dec()
        _CALLS.labels(method, outcome).inc()
        if is_timed:
            _CALL_SECONDS.labels(method).observe(time.perf_counter() - start_s)


@contextmanager
def observed_attempt(kind: str, *interruptions: type[Exception]) -> Iterator[None]:
    """Count and time a worker's attempt at a job."""
    outcome = "OK"
    try:
        with _ATTEMPT_SECONDS.labels(kind).time():
            yield
    except interruptions:
        outcome = "CANCELLED"
        raise
    except Exception as error:
        outcome = getattr(error, "reason", GridwardError.reason)
        raise
    finally:
        _ATTEMPTS.labels(kind, outcome).inc()
