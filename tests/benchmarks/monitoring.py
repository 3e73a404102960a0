"""Live verdicts against those on exact events, and what a whole monitor costs."""

from collections import Counter
from dataclasses import replace

import numpy as np
import torch

from gridward.dynamics.spec import Fault
from gridward.dynamics.typical import typical_dynamics
from gridward.grid import load_case
from gridward.longterm.assessment import Assessor
from gridward.longterm.building import train_model
from gridward.longterm.config import TrainingConfig
from gridward.longterm.dataset import DatasetSpec
from gridward.longterm.simulation import simulate_dataset
from gridward.monitoring import rehearsal
from gridward.monitoring.alarms import AlarmRules
from gridward.monitoring.board import Board
from gridward.monitoring.monitor import Monitor
from gridward.monitoring.review import assess_recording
from gridward.pmu.channel_map import as_recording
from gridward.pmu.placement import place_pmus
from gridward.shortterm.assessment import assess_recovery
from gridward.shortterm.config import RecoveryConfig
from gridward.shortterm.simulation import simulate_event, simulate_faults
from gridward.shortterm.training import train_recovery_model
from tests.benchmarks.harness import one_core, print_table, timed
from tests.support.streams import filtered, frames

FAULTS, SECONDS = 400, 20
STREAMS = [("case118", 118, 30), ("case1354pegase", 500, 60)]


def drawn_faults(grid, seed):
    """On lines, at places and durations that training never saw."""
    rng, lines = np.random.default_rng(seed), grid.branches.id[grid.branches.tap_ratio == 1]
    for _ in range(FAULTS):
        position, duration_s = rng.uniform(0, 0.7), rng.uniform(0.1, 0.2)
        yield (
            Fault(None, int(rng.choice(lines)), position, duration_s),
            rng.choice([0.9, 1, 1.1, 1.2]),
        )


def verdict_rows(models, seed=1):
    grid, spec = next((it.grid, it.dataset_spec) for it in models.values())
    dynamics, counts = typical_dynamics(grid, spec.load_scales, q_limits=True), {}
    for fault, load_scale in drawn_faults(grid, seed):
        given = {"load_scale": load_scale, "dynamics": dynamics}
        event, truth = simulate_event(grid, fault, spec, **given)
        fast, _ = rehearsal.fault(grid, fault, rehearsal.Rehearsal(rate_hz=240), **given)
        fast = frames(fast, slice(600, 1300))
        streams = {
            "30 a second, sampled": frames(fast, slice(None, None, 8)),
            "30 a second, P class": filtered(fast, 2, 8),
            "60 a second, P class": filtered(fast, 2, 4),
            "30 a second, 6-cycle filter": filtered(fast, 6, 8),
        }
        for pmus, model in models.items():
            found = {"Exact event": assess_recovery(model, event).verdict}
            for name, readings in streams.items():
                review = assess_recording(at_pmus(readings, model), None, model)
                found[name] = next(
                    (it.recovery.verdict for it in review.alarms if it.recovery), "unseen"
                )
            for name, verdict in found.items():
                counts.setdefault((pmus, name), Counter())[truth.outcome.value, str(verdict)] += 1
    for key, count in counts.items():
        columns = [
            [count[truth, it] for it in ("stable", "unstable", "cannot_assess", "unseen")]
            for truth in ("stable", "unstable")
        ]
        yield [*key, *(" / ".join(map(str, it)) for it in columns)]


def at_pmus(readings, model):
    buses = model.config.pmu_buses
    kept = [not buses or it.bus in buses for it in readings.points]
    points = tuple(it for it, is_kept in zip(readings.points, kept, strict=True) if is_kept)
    return replace(readings, points=points, values_pu=readings.values_pu[:, kept])


def monitoring(case, pmus, rate_hz):
    """From decoded frames, one at a time, through the channel map to the alarms."""
    grid = load_case(case)
    buses = tuple(place_pmus(grid, pmus).tolist())
    spec = DatasetSpec(directions=10, windows_per_direction=8, pmu_buses=buses)
    model = train_model(
        simulate_dataset(grid, spec, trajectory_frames=2), TrainingConfig(epochs=1, tuning_epochs=0)
    )
    readings = rehearsal.ordinary(grid, SECONDS, rehearsal.Rehearsal(buses, rate_hz))
    recording, channel_map = as_recording(readings, grid)

    def work():
        board = Board("bench", 10)
        monitor = Monitor(channel_map.points, board, AlarmRules())
        monitor.use(assessor, None)
        for row in range(len(recording)):
            one = slice(row, row + 1)
            frame = replace(recording, time_s=recording.time_s[one], phasors=recording.phasors[one])
            monitor.push(channel_map.apply(frame, grid))
        assert (monitor.view.long_term.verdict, board.take_changes()) == ("secure", [])
        return len(recording.channels)

    assessor = Assessor(model)
    return work


def cost_rows():
    for stream in STREAMS:
        work = monitoring(*stream)
        work()
        phasors, seconds = timed(work)
        yield [
            *stream,
            f"{phasors:,}",
            f"{seconds / SECONDS:.1%}",
        ]


def main():
    torch.set_num_threads(1)
    with one_core():
        header = ["Grid", "PMUs", "Frames a second", "Phasors", "Share of a core"]
        print_table("A monitor", header, cost_rows())
    dataset = simulate_faults(load_case("case118"))
    fewest = RecoveryConfig(pmu_buses=tuple(place_pmus(dataset.grid).tolist()))
    models = {118: train_recovery_model(dataset), 32: train_recovery_model(dataset, fewest)}
    header = ["PMUs", "Frames", "Stable faults", "Unstable faults"]
    print_table("Called stable / unstable / no verdict / not seen", header, verdict_rows(models))
