"""Independent tasks on threads. Kernels release the GIL, so threads use every core.

A study is written against `RunTasks`; the services pass one that runs on Ray instead.
"""

import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

Runner = Callable[[Any], bytes]
RunnerFactory = Callable[[], Runner]
"""Called once in each thread or actor. It is a class or function, or a `partial` of one."""
RunTasks = Callable[[Sequence[Any]], Generator[bytes, None, None]]
"""Gives each task's result, in order. Closing the generator abandons the rest."""
OnProgress = Callable[[int, int], None]
"""Takes the number of tasks done, and the number in all."""


@contextmanager
def on_threads(factory: RunnerFactory, threads: int | None = None) -> Iterator[RunTasks]:
    """By default, one thread for each core. With 1, tasks run in the caller's."""
    own, count = threading.local(), threads or _usable_cores()

    def run_one(task: Any) -> bytes:
        if not hasattr(own, "runner"):
            own.runner = factory()
        result: bytes = own.runner(task)
        return result

    def run(tasks: Sequence[Any]) -> Generator[bytes, None, None]:
        yield from (pool.map if count > 1 else map)(run_one, tasks)

    pool = ThreadPoolExecutor(count)
    try:
        with threadpool_limits(1, "blas"):  # as in a Ray actor, so that sums come out the same
            yield run
    finally:
        pool.shutdown(cancel_futures=True)


def reporting(run: RunTasks, on_progress: OnProgress | None) -> RunTasks:
    """`run`, which also tells of each finished task."""

    def reported(tasks: Sequence[Any]) -> Generator[bytes, None, None]:
        for done, result in enumerate(run(tasks), 1):
            if on_progress:
                on_progress(done, len(tasks))
            yield result

    return reported


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
