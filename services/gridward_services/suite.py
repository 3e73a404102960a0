"""Which services and job handlers there are, and the ways of running them together."""

import importlib
import logging
import multiprocessing
import os
import pkgutil
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING

from gridward_services.runtime.executor import Executor, InProcessExecutor
from gridward_services.runtime.job_run import Handler
from gridward_services.runtime.local_ray import ray_for
from gridward_services.runtime.logs import log_to_stderr
from gridward_services.runtime.metrics import serving_metrics
from gridward_services.runtime.resources import Resources
from gridward_services.runtime.server import Listening, private_socket, serving
from gridward_services.runtime.settings import Settings
from gridward_services.runtime.worker import Worker

if TYPE_CHECKING:
    from gridward.monitoring.config import MonitorConfig

# By module name, so that a process loads only what it runs.
SERVICES = {
    "simulation": "gridward_services.simulation.service",
    "training": "gridward_services.training.service",
    "inference": "gridward_services.inference.service",
    "cascade": "gridward_services.cascade.service",
}
_HANDLERS = {
    "CreateDataset": "gridward_services.simulation.dataset_job:run",
    "ScreenFaults": "gridward_services.simulation.fault_jobs:screen",
    "CreateFaultDataset": "gridward_services.simulation.fault_jobs:create_dataset",
    "AnalyzeContingencies": "gridward_services.simulation.planning_jobs:analyze_contingencies",
    "RankMargins": "gridward_services.simulation.planning_jobs:rank_margins",
    "TraceCurves": "gridward_services.simulation.planning_jobs:trace_curves",
    "FindRemedies": "gridward_services.simulation.planning_jobs:find_remedies",
    "TrainModel": "gridward_services.training.training_job:run",
    "CompareDetectors": "gridward_services.training.comparison_job:run",
    "TrainRecoveryModel": "gridward_services.training.recovery_jobs:train",
    "UpdateRecoveryModel": "gridward_services.training.recovery_jobs:update",
    "CompareRecoveryMethods": "gridward_services.training.recovery_jobs:compare",
    "CreateStudy": "gridward_services.cascade.study_job:run",
}
_WORKER_EXIT_TIMEOUT_S = 30.0


@contextmanager
def run_services(
    settings: Settings,
    names: Iterable[str],
    address: str,
    health_address: str | None = None,
    monitors: Sequence["MonitorConfig"] = (),
    metrics_address: str | None = None,
) -> Iterator[Listening]:
    """Serve the named services until the block ends."""
    mounts = {name: importlib.import_module(SERVICES[name]).mount for name in names}
    with (
        Resources(settings, monitors) as resources,
        serving(mounts, resources, address, health_address) as at,
        serving_metrics(metrics_address, resources.metric_readers) as metrics_address,
    ):
        yield at._replace(metrics_address=metrics_address)


@contextmanager
def private_services(
    settings: Settings, names: Iterable[str], monitors: Sequence["MonitorConfig"] = ()
) -> Iterator[str]:
    """Services inside this process, on a socket that only this user can open. Gives its address."""
    alone = settings.without_credentials()  # which a shell may hold for a deployment
    with private_socket() as address, run_services(alone, names, address, None, monitors):
        yield address


def handler_for(kind: str) -> Handler:
    """The code that runs a kind of job."""
    handler: Handler = pkgutil.resolve_name(_HANDLERS[kind])
    return handler


def work_on_ray(
    settings: Settings, stop: threading.Event, on_ready: Callable[[], None] = lambda: None
) -> None:
    """Run jobs on Ray until `stop` is set or a signal comes. Call from the main thread."""
    with Resources(settings) as resources:
        resources.queue, resources.artifacts  # noqa: B018 - fail on a bad setting before Ray starts
        stop_on_signals(stop)  # interrupted while it starts, Ray leaves processes behind
        with ray_for(settings, on_loss=stop.set) as executor:
            stop_on_signals(stop)  # again, because Ray installs a handler of its own
            logging.getLogger(__name__).info("the worker is ready")
            on_ready()
            _worker(resources, executor).run(stop)


@contextmanager
def worker_thread(settings: Settings, only: str | None = None) -> Iterator[None]:
    """Run jobs, or only the one named, in this process until the block ends."""
    stop = threading.Event()
    with Resources(settings) as resources:
        worker = _worker(resources, InProcessExecutor())
        thread = threading.Thread(target=worker.run, args=(stop, only), name="worker", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


@contextmanager
def worker_process(settings: Settings, log_level: int) -> Iterator[BaseProcess]:
    """Run jobs on Ray in a child process, which stops when the block ends or this process dies."""
    context = multiprocessing.get_context("spawn")
    childs_end, our_end = context.Pipe(duplex=False)
    process = context.Process(target=_child_main, args=(settings, log_level, childs_end))
    process.start()
    try:
        yield process
    finally:
        our_end.close()
        process.join(_WORKER_EXIT_TIMEOUT_S)
        process.kill()


def stop_on_signals(stop: threading.Event) -> None:
    """Set `stop` on SIGINT, SIGTERM or SIGHUP."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())


def _worker(resources: Resources, executor: Executor) -> Worker:
    return Worker(resources.queue, resources.artifacts, executor, handler_for)


def _child_main(settings: Settings, log_level: int, parent: Connection) -> None:
    os.setsid()  # so that Ctrl-C reaches only the parent, which then stops things in order
    os.dup2(2, 1)  # Ray prints to stdout, which belongs to the parent's results
    log_to_stderr(log_level, settings.log_format)
    stop = threading.Event()

    def wait_for_parent() -> None:
        with suppress(EOFError):
            parent.recv()
        stop.set()

    threading.Thread(target=wait_for_parent, daemon=True).start()
    work_on_ray(settings, stop)
