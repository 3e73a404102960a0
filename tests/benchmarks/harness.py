"""Timing side by side, peak memory, and Markdown tables.

A contestant is a picklable function that does its set-up and returns the work to be timed.
"""

import multiprocessing
import os
import re
import statistics
import time
import timeit
from contextlib import contextmanager
from pathlib import Path

_ROUNDS = 7
_ROUND_S = 0.1


@contextmanager
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def seconds_each(*works, rounds=_ROUNDS):
    """Median times, from rounds that take turns so that a busy machine slows all alike."""
    repeats = []
    for work in works:
        work()
        repeats.append(max(1, int(_ROUND_S / timeit.timeit(work, number=1))))
    samples = [
        [
            timeit.timeit(work, number=count) / count
            for work, count in zip(works, repeats, strict=True)
        ]
        for _ in range(rounds)
    ]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def timed(work):
    """Its result and its seconds, for work too long to repeat."""
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def peak_memory(contestant):
    """The peak resident size of a fresh process that sets up and does the work once."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return f"{pool.apply(_peak_mib, [contestant]):,.0f} MiB"


def _peak_mib(contestant):
    contestant()()
    # Not getrusage, whose figure a child inherits.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def duration(seconds):
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header)]:
        print("|", " | ".join(row), "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
