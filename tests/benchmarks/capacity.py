"""Where the CPU time of a job goes, on Postgres, MinIO and one Ray actor."""

import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from gridward.cascade.spec import StudySpec
from gridward.client import Client
from gridward.longterm.dataset import DatasetSpec
from gridward.shortterm.dataset import FaultDatasetSpec
from gridward_services.runtime.settings import Settings
from tests.benchmarks.harness import duration, print_table
from tests.support.commands import running, serving
from tests.support.servers import Minio, Postgres

PARTS = ["Actor", "Worker", "Postgres", "MinIO"]
IDLE_S = 20


class Meter:
    """The CPU time of each part, from the latest reading of each of its processes."""

    def __init__(self, worker, postgres, minio):
        self._worker, self._postgres, self._minio = (
            psutil.Process(it.pid) for it in (worker, postgres, minio)
        )
        self._seconds, self.peak_mib = {}, Counter()

    def read(self):
        with suppress(psutil.Error):  # a process may end at any time
            actors = [
                it for it in self._worker.children(recursive=True) if "RunnerHost" in it.name()
            ]
            databases = [self._postgres, *self._postgres.children()]
            for part, processes in zip(
                PARTS, (actors, [self._worker], databases, [self._minio]), strict=True
            ):
                for it in processes:
                    self._seconds[part, it.pid] = sum(it.cpu_times()[:2])
                    self.peak_mib[part] = max(self.peak_mib[part], it.memory_info().rss >> 20)
        totals = Counter()
        for (part, _), seconds in self._seconds.items():
            totals[part] += seconds
        return totals


def rows(client, meter):
    simulation = client.simulation
    small, large = (simulation.import_grid(it).name for it in ("case39", "case118"))
    jobs = {
        "6,000 windows of case118": lambda: simulation.create_dataset(large, DatasetSpec()),
        "7,445 faults on case118": lambda: simulation.create_fault_dataset(
            large, FaultDatasetSpec()
        ),
        "100,000 chains on case39": lambda: client.cascade.create_study(
            small, StudySpec(trials=100_000)
        ),
    }
    for start in jobs.values():  # the worker loads each kind's libraries once
        warm_up = start()
        while not client.jobs.get(warm_up.name).metadata.finished_shards:
            time.sleep(0.2)
        client.jobs.cancel(warm_up.name)
    for name, start in jobs.items():
        before, job = meter.read(), start()
        meter.peak_mib.clear()
        while not (now := client.jobs.get(job.name)).operation.done:
            meter.read()
            time.sleep(0.25)
        job.result()
        used = meter.read() - before
        memory = f"{meter.peak_mib['Actor']:,} and {meter.peak_mib['Worker']:,} MiB"
        yield [name, now.metadata.total_shards, *(duration(used[it]) for it in PARTS), memory]
    before = meter.read()
    time.sleep(IDLE_S)
    used = meter.read() - before
    yield ["An idle second", "", "", *(duration(used[it] / IDLE_S) for it in PARTS[1:]), ""]


def main():
    with ExitStack() as stack:
        home, postgres, minio = map(
            stack.enter_context, (tempfile.TemporaryDirectory(), Postgres(), Minio())
        )
        settings = Settings(
            home=Path(home), ray_cpus=1, **postgres.new_settings(), **minio.new_settings()
        )
        at = stack.enter_context(serving(settings, "simulation", "cascade"))
        meter = Meter(
            stack.enter_context(running(settings, "worker")), postgres.process, minio.process
        )
        header = ["Job", "Shards", *PARTS, "Actor's and worker's memory"]
        print_table(
            "CPU time of a job", header, rows(stack.enter_context(Client(at["address"])), meter)
        )
