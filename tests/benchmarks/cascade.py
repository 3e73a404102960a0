"""A failure chain against lightsim2grid's power flow, a million chains, and each interface."""

import tempfile
from functools import partial
from pathlib import Path

from gridward.cascade.mining import mine
from gridward.cascade.prediction import predict, predict_from
from gridward.cascade.spec import Outage, StudySpec, preset
from gridward.cascade.study import run_study
from gridward.grid import load_case
from tests.benchmarks import lightsim
from tests.benchmarks.harness import (
    duration,
    one_core,
    peak_memory,
    print_table,
    seconds_each,
    timed,
)

CHAINS = [("case39", "S1", 10_000), ("case39", "S2", 10_000), ("case1354pegase", "S1", 500)]


def chain_row(case, name, trials):
    """A whole study over its trials: set-up, every layer, the record and the statistics."""
    spec = StudySpec(trials, 1, rules=preset(name), suggestions=0)
    study = partial(run_study, load_case(case), spec, threads=1)
    study_s, flow_s = seconds_each(study, lightsim.flat_start_flow(case), rounds=3)
    chain_s = study_s / trials
    return [f"{case}, {name}", duration(chain_s), duration(flow_s), f"{chain_s / flow_s:.1f}"]


def million_chains():
    from gridward.cascade.clustering import cluster

    def work():
        study = run_study(load_case("case39"), StudySpec(1_000_000, 1))
        return mine(study), cluster(study)

    return work


def million_row():
    memory, seconds = timed(partial(peak_memory, million_chains))
    return ["case39, S1", duration(seconds), memory]


def interface_rows():
    # Imported here, so that the process that is measured for memory loads no service.
    import pytest

    from gridward.client import Client
    from gridward_services.runtime.settings import Settings
    from tests.benchmarks.interfaces import command
    from tests.support.commands import serving

    grid, spec, so_far = load_case("case39"), StudySpec(10_000, 1), [Outage((35,))]
    with (
        tempfile.TemporaryDirectory() as home,
        serving(Settings(home=Path(home))) as at,
        Client(at["address"]) as client,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("GRIDWARD_HOME", str(Path(home, "command")))
        remote, name = client.cascade, client.simulation.import_grid("case39").name
        study, stored = run_study(grid, spec), remote.create_study(name, spec).result().name
        jobs = {
            "10,000 chains and ten what-ifs": (
                partial(run_study, grid, spec),
                lambda: remote.create_study(name, spec).result(),
                command("cascade", "case39", "--trials", "10000", "--seed", "1"),
            ),
            "Mine that study": (
                partial(mine, study),
                partial(remote.mine, stored),
                command("studies", "mine", stored, "--server", at["address"]),
            ),
            "Predict from that study": (
                partial(predict_from, study, so_far),
                partial(remote.predict, stored, so_far),
                command("predict", stored, "35", "--server", at["address"]),
            ),
            "Predict from 1,000 fresh chains": (
                partial(predict, grid, so_far),
                partial(remote.predict, name, so_far),
                command("predict", "case39", "35"),
            ),
        }
        for label, works in jobs.items():
            yield [label, *map(duration, seconds_each(*works, rounds=3))]


def main():
    with one_core():
        header = ["Case", "One chain", "One lightsim2grid solve", "Solves a chain"]
        print_table("A failure chain", header, (chain_row(*each) for each in CHAINS))
    header = ["Case", "Time", "Memory"]
    print_table("A million chains, with what-ifs, mining and clustering", header, [million_row()])
    header = ["Job", "Library", "gRPC", "Command"]
    print_table("The cascade study on case39", header, interface_rows())
