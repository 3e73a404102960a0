"""A ten-second fault against ANDES, and the short-term study through each interface."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from tests.benchmarks.harness import (
    duration,
    one_core,
    peak_memory,
    print_table,
    seconds_each,
    timed,
)

CASES = ["case118", "case1354pegase"]
HEADER = ["One fault, 1/120 s steps", "Gridward", "ANDES", "Ratio", "Our memory", "Its memory"]
VERDICTS = 2000


def fault():
    from gridward.dynamics.spec import Fault

    return Fault(branch=92, position=0.7, duration_s=0.2)


def our_fault(case):
    from gridward.dynamics.simulator import FaultSimulator
    from gridward.dynamics.spec import Simulation
    from gridward.grid import load_case

    return partial(FaultSimulator(load_case(case), Simulation(q_limits=False)).run, fault())


def andes_fault(case, numba):
    """Only its time stepping: it is already built, solved and initialised."""
    from gridward.dynamics.andes_engine import AndesEngine
    from gridward.dynamics.waveforms import Timeline

    started = our_fault(case).func.__self__.case
    system = AndesEngine(started, 1 / 120).started(
        fault(), started.locate(fault()), Timeline.of(fault(), 10)
    )
    vars(system.TDS.config).update(linesearch=0, save_every=0)
    system.runtime.numba = numba
    system.codegen._init_numba(system.exist.pflow_tds)
    system.TDS.config.tf = 0.005  # so that its compiling is not timed
    system.TDS.run()
    system.TDS.config.tf = 9.01
    return system.TDS.run


def fault_row(case):
    [our_s] = seconds_each(our_fault(case))
    peers = [partial(andes_fault, case, numba) for numba in (0, 1)]
    runs = [timed(peer()) for peer in peers]
    assert all(finished for finished, _ in runs)
    peer_s = min(seconds for _, seconds in runs)
    times = [duration(our_s), duration(peer_s), f"{peer_s / our_s:,.0f}x"]
    return [case, *times, peak_memory(partial(our_fault, case)), peak_memory(peers[0])]


def study_rows(client, found):
    from gridward.dynamics.screening import screen
    from gridward.dynamics.simulator import simulate_fault
    from gridward.grid import load_case
    from gridward.shortterm.simulation import simulate_faults
    from gridward.shortterm.training import train_recovery_model
    from tests.benchmarks.interfaces import command

    simulation = client.simulation
    for case in ("case_ACTIVSg2000", "case118"):
        grid, name = load_case(case), simulation.import_grid(case).name
        works = (
            partial(simulate_fault, grid, fault()),
            partial(simulation.simulate_fault, name, fault()),
        )
        line = command("fault", case, "--branch", "92", "--position", "0.7", "--duration", "0.2")
        yield [f"One fault on {case}", *map(duration, seconds_each(*works, line, rounds=3))]
    works = partial(screen, grid), lambda: simulation.screen(name).result(), command("screen", case)
    yield ["Screen 1,352 faults on case118", *(duration(timed(it)[1]) for it in works)]
    dataset, local = timed(partial(simulate_faults, grid))
    described, remote = timed(lambda: simulation.create_fault_dataset(name).result())
    yield ["Simulate 7,445 faults", duration(local), duration(remote), ""]
    model, local = timed(partial(train_recovery_model, dataset))
    _, remote = timed(
        lambda: client.training.train_recovery("bench", described.name, promote=True).result()
    )
    yield ["Train three checkpoints", duration(local), duration(remote), ""]
    found.update(dataset=dataset, model=model)


def training_rows(dataset):
    """On the same 201 features of 5,956 events, on one core."""
    import lightgbm

    from gridward.shortterm.config import Choice, preset
    from gridward.shortterm.fitting import Fitter, Samples
    from gridward.shortterm.mrmr import rank_features
    from gridward.shortterm.splits import Split

    split = Split.of(dataset, preset("paper"))
    values, unstable = split.training.values[:, -1], split.training.unstable
    ranked, seconds = timed(partial(rank_features, values, unstable, 201))
    yield ["mRMR, 201 of 1,168", duration(seconds), ""]
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1}
    _, seconds = timed(
        lambda: lightgbm.train(settings, lightgbm.Dataset(values[:, ranked], unstable))
    )
    yield ["Plain LightGBM: one booster", duration(seconds), duration(seconds)]
    fitter, samples = Fitter(preset("paper")), Samples(values[:, ranked], unstable, split.fold)
    (cascade, _), seconds = timed(partial(fitter.grow, samples, Choice(201, 0.75, 4)))
    boosters = 16 * min(len(cascade.layers) + 1, fitter.config.max_layers)
    yield [f"CasLightGBM: {boosters} boosters", duration(seconds), duration(seconds / boosters)]


def verdict_rows(client, model, dataset):
    """Events take turns, and LightGBM runs the boosters that each one's verdict consulted."""
    import lightgbm

    from gridward.shortterm.assessment import assess_recovery

    boosters = [
        [lightgbm.Booster(model_str=text) for layer in it.cascade.layers for text in layer.boosters]
        for it in model.checkpoints
    ]
    rows = np.random.default_rng(0).choice(len(dataset.events), VERDICTS)
    events = [it.event for it in dataset.events.take(rows).each()]

    def predictions(event):
        frames, calls = round((assess_recovery(model, event).at_s or 1) * 30), []
        for checkpoint, consulted in zip(model.checkpoints, boosters, strict=True):
            if checkpoint.frames <= frames:
                features = checkpoint.features(np.vstack([event.before, event.after])[None])
                features = np.pad(features, [(0, 0), (0, 4)])
                calls += [(it, features[:, : it.num_feature()].copy()) for it in consulted]
        return lambda: [booster.predict(inputs, num_threads=1) for booster, inputs in calls]

    sides = (
        [predictions(it) for it in events],
        [partial(assess_recovery, model, it) for it in events],
        [partial(client.inference.assess_recovery, "bench", it) for it in events],
    )
    rounds = [slice(start, start + 200) for start in range(0, VERDICTS, 200)]
    samples = np.hstack(
        [[[timed(work)[1] for work in side[it]] for side in sides] for it in rounds]
    ).T
    median_s, p99_s = np.percentile(samples, [50, 99], axis=0)
    for at, name in enumerate(["LightGBM's `predict` alone", "Library", "gRPC on loopback"]):
        yield [
            name,
            duration(median_s[at]),
            duration(p99_s[at]),
            f"{median_s[at] / median_s[0]:.1f}x",
        ]


def main():
    from gridward.client import Client
    from gridward_services.runtime.settings import Settings
    from tests.support.commands import serving

    with one_core():
        print_table("Against ANDES", HEADER, map(fault_row, CASES))
    with (
        tempfile.TemporaryDirectory() as home,
        serving(Settings(home=Path(home))) as at,
        Client(at["address"]) as client,
    ):
        found = {}
        print_table(
            "The short-term study", ["Job", "Library", "gRPC", "Command"], study_rows(client, found)
        )
        print_table("Training", ["Step", "Time", "A booster"], training_rows(found["dataset"]))
        print_table(
            "One verdict", ["Through", "Median", "p99", "Ratio"], verdict_rows(client, **found)
        )
