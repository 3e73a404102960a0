"""100 streams at 30 frames a second into one server: half the time alone, and half beside training.

`SOAK_SECONDS` shortens each run from its ten minutes.
"""

import asyncio
import itertools
import os
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import grpc
import numpy as np
import psutil

from gridward.client import Client
from gridward.grid import load_case
from gridward.longterm.config import TrainingConfig
from gridward.longterm.dataset import DatasetSpec
from gridward.longterm.stream import replay
from gridward.monitoring import rehearsal
from gridward.pmu.c37.replay import ReplayServer
from gridward.pmu.channel_map import as_recording
from gridward.v1 import inference_pb2 as pb
from gridward.v1 import inference_pb2_grpc, verdicts_pb2
from gridward.wire.messages import to_message
from gridward_services.runtime.settings import Settings
from tests.benchmarks.harness import duration, print_table
from tests.support.commands import scraped, started
from tests.support.servers import eventually
from tests.support.streams import monitor_text

CASE, STREAMS, RATE_HZ = "case57", 100, 30
HALF_S, WARM_UP_S = int(os.environ.get("SOAK_SECONDS", 600)) // 2, 15
HEADER = ["Streams", "Beside", "Frames taken", "Verdicts a second", "p50", "p99", "CPU", "Memory"]


@contextmanager
def training(client, dataset):
    """A job that outlasts the block."""
    job = client.training.train("busy", dataset, TrainingConfig(epochs=100_000))
    eventually(lambda: client.jobs.get(job.name).state == "running")
    yield
    assert client.jobs.get(job.name).state == "running"
    client.jobs.cancel(job.name)


def halves(client, dataset):
    yield "Nothing"
    with training(client, dataset):
        yield "Training"


@contextmanager
def watched(process):
    """Gives a list that ends up with the server's share of a core, and its memory's range."""
    server, cells = psutil.Process(process.pid), []
    server.cpu_percent()
    before_mib = server.memory_info().rss / 2**20
    yield cells
    cells += [
        f"{server.cpu_percent():.0f}%",
        f"{before_mib:.0f} to {server.memory_info().rss / 2**20:.0f} MiB",
    ]


def monitor_rows(settings, dataset, readings):
    recording, channel_map = as_recording(readings, load_case(CASE))
    (settings.home / "map.toml").write_text(channel_map.to_text())
    with ExitStack() as stack:
        ports = [stack.enter_context(ReplayServer(recording, loop=True)).port for _ in range(2)]
        (settings.home / "monitors.toml").write_text(
            "".join(
                monitor_text(f"m{number}", ports[number % 2], "soak") for number in range(STREAMS)
            )
        )
        process, at = stack.enter_context(
            started(settings, "--monitors", settings.home / "monitors.toml")
        )
        client = stack.enter_context(Client(at["address"]))
        eventually(lambda: all(it.view.long_term for it in client.alarms.monitors()))
        time.sleep(WARM_UP_S)
        cursor = client.alarms.cursor()
        for beside in halves(client, dataset):
            before = client.alarms.monitors(), scraped(at)
            with watched(process) as cost:
                time.sleep(HALF_S)
            after = client.alarms.monitors(), scraped(at)
            pairs = list(zip(before[0], after[0], strict=True))
            lost = sum(_lost(new) - _lost(old) for old, new in pairs)
            taken = sum(new.frames - old.frames for old, new in pairs)
            edges_s, counts = _histogram(before[1], after[1])
            delays_s = np.interp([0.5, 0.99], counts / counts[-1], edges_s)
            assert {it.view.long_term.verdict for it in after[0]} == {"secure"}
            rate = f"{counts[-1] / HALF_S:.1f}"
            yield [
                "C37.118",
                beside,
                f"{taken:,} of {taken + lost:,}",
                rate,
                *map(duration, delays_s),
                *cost,
            ]
        assert client.alarms.cursor() == cursor, "an alarm was raised"


def _lost(status):
    return sum(it.late + it.dropped + it.bad_crc for it in status.sources)


def _histogram(before, after):
    name = "gridward_monitor_delay_seconds_bucket"
    rows = [
        (float(dict(key[1])["le"]), it - before[key]) for key, it in after.items() if key[0] == name
    ]
    return np.array(sorted(rows)).T


def grpc_rows(settings, dataset, readings):
    phasors = readings.phasors()
    messages = [to_message(pb.Frame, it) for it in replay(phasors)]
    start = pb.StreamStart(
        model="soak",
        bus_ids=phasors.bus_ids,
        current_branch_ids=phasors.terminals[0],
        current_bus_ids=phasors.terminals[1],
        answer_every_s=1,
    )
    with started(settings) as (process, at), Client(at["address"]) as client:
        asyncio.run(_stream_all(at["address"], start, messages, WARM_UP_S))
        for beside in halves(client, dataset):
            with watched(process) as cost:
                answers = asyncio.run(_stream_all(at["address"], start, messages, HALF_S))
            # The last frame starts an interval, so its answer shows that all before it were taken.
            taken = sum(round(it[-1][0] * RATE_HZ) + 1 for it in answers)
            later = [it for stream in answers for it in stream[1:]]
            assert {verdict for _, verdict, _ in later} == {verdicts_pb2.VERDICT_SECURE}
            delays_s = np.percentile([delay_s for *_, delay_s in later], [50, 99])
            sent, rate = STREAMS * (HALF_S * RATE_HZ + 1), f"{len(later) / HALF_S:.1f}"
            yield ["gRPC", beside, f"{taken:,} of {sent:,}", rate, *map(duration, delays_s), *cost]


async def _stream_all(address, start, messages, seconds):
    """Each stream's seconds start at its own time, and a delay counts from when a frame was due."""

    async def one(stub, first_s):
        async def requests():
            yield pb.StreamAssessRequest(start=start)
            for number, frame in zip(range(seconds * RATE_HZ + 1), itertools.cycle(messages)):
                await asyncio.sleep(first_s + number / RATE_HZ - time.monotonic())
                frame.time_s = number / RATE_HZ
                yield pb.StreamAssessRequest(frame=frame)

        return [
            (it.time_s, it.assessment.verdict, time.monotonic() - first_s - it.time_s)
            async for it in stub.StreamAssess(requests())
        ]

    async with grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        stub, now_s = inference_pb2_grpc.InferenceServiceStub(channel), time.monotonic()
        return await asyncio.gather(
            *(one(stub, now_s + 0.5 + it / STREAMS) for it in range(STREAMS))
        )


def main():
    with tempfile.TemporaryDirectory() as home:
        settings = Settings(home=Path(home))
        with started(settings) as (_, at), Client(at["address"]) as client:
            grid = client.simulation.import_grid(CASE).name
            dataset = client.simulation.create_dataset(grid, DatasetSpec(directions=30)).result()
            config = TrainingConfig(epochs=1, tuning_epochs=0)
            client.training.train("soak", dataset.name, config, promote=True).result()
        readings = rehearsal.ordinary(
            load_case(CASE), 60, rehearsal.Rehearsal(tuple(dataset.spec.pmu_buses))
        )
        kinds = {"c37": monitor_rows, "grpc": grpc_rows}
        chosen = [kinds[it] for it in os.environ.get("SOAK_STREAMS", "c37 grpc").split()]
        rows = (row for kind in chosen for row in kind(settings, dataset.name, readings))
        print_table(f"{STREAMS} streams of {len(dataset.spec.pmu_buses)} PMUs", HEADER, rows)
