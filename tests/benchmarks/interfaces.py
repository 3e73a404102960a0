"""What a user waits for, through the library, the command and gRPC."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

from gridward.client import Client
from gridward.grid import load_case
from gridward.longterm.assessment import assess, assess_batch, assessor_for
from gridward.longterm.building import train_model
from gridward.longterm.dataset import Split
from gridward.longterm.simulation import simulate_dataset
from gridward.longterm.stream import Feed, replay
from gridward.powerflow import margin, power_flow
from gridward_services.runtime.settings import Settings
from tests.benchmarks.harness import duration, print_table, seconds_each, timed
from tests.support.commands import GRIDWARD, serving

CASES = ["case118", "case_ACTIVSg2000", "case9241pegase"]


def command(*arguments):
    return lambda: subprocess.run([GRIDWARD, *arguments], check=True, stdout=subprocess.DEVNULL)


def steady_state_rows(client):
    for case in CASES:
        grid, name = load_case(case), client.simulation.import_grid(case).name
        for study, local, remote in (
            ("powerflow", power_flow, client.simulation.power_flow),
            ("margin", margin, client.simulation.margin),
        ):
            works = partial(local, grid), partial(remote, name), command(study, case)
            yield [f"{study} {case}", *map(duration, seconds_each(*works, rounds=3))]


def long_term_rows(client):
    grid = client.simulation.import_grid("case57").name
    dataset, local = timed(lambda: simulate_dataset(load_case("case57")))
    simulated, remote = timed(lambda: client.simulation.create_dataset(grid).result())
    yield ["Simulate 6,000 windows", duration(local), duration(remote)]
    model, local = timed(lambda: train_model(dataset))
    _, remote = timed(lambda: client.training.train("bench", simulated.name, promote=True).result())
    yield ["Train", duration(local), duration(remote)]
    windows, frames = dataset.split(Split.TEST).windows[:500], dataset.trajectory.frames[:500]

    def feed():
        live = Feed(frames.bus_ids, frames.terminals)
        return [live.push(assessor_for(model), frame) for frame in replay(frames)]

    remote = client.inference
    for label, *works in (
        (
            "Assess one window",
            partial(assess, model, windows[0]),
            partial(remote.assess, "bench", windows[0]),
        ),
        (
            "Assess 500 windows",
            partial(assess_batch, model, windows),
            partial(remote.assess_batch, "bench", windows),
        ),
        (
            "Stream 500 frames",
            feed,
            lambda: list(
                remote.stream("bench", frames.bus_ids, replay(frames), terminals=frames.terminals)
            ),
        ),
    ):
        yield [label, *map(duration, seconds_each(*works, rounds=3))]


def main():
    with (
        tempfile.TemporaryDirectory() as home,
        serving(Settings(home=Path(home))) as at,
        Client(at["address"]) as client,
    ):
        header = ["Job", "Library", "gRPC", "Command"]
        print_table("Steady state, with reactive limits", header, steady_state_rows(client))
        print_table("The long-term study on case57", header[:3], long_term_rows(client))
