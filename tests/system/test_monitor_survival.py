"""Two inference servers monitor one feed, while the stores, their peers and one of them go down."""

import itertools
import json
import subprocess
from contextlib import ExitStack

from gridward.client import Client
from gridward.grid import load_case
from gridward.monitoring import rehearsal
from gridward.pmu.c37.replay import ReplayServer
from gridward.pmu.channel_map import as_recording
from gridward_services import suite
from gridward_services.runtime.settings import Settings
from tests.support.commands import GRIDWARD, environment
from tests.support.servers import Minio, Postgres, eventually
from tests.support.small import SMALL_CONFIG, SMALL_SPEC
from tests.support.streams import frames, monitor_text, pmus_of

GRID = load_case("case14")
RULES = {"clear_after_s": 0.5, "low_voltage_pu": 0.3, "data_lost_after_s": 30, "late_after_s": 600}
CYCLE_S = 8


def there_and_back(model):
    """From half of the margin to nearly none, and back."""
    falling = rehearsal.collapse(GRID, CYCLE_S, pmus_of(model, fluctuation_percent=0.1))
    cycle = frames(falling, [*range(117, 237), *range(237, 117, -1)])
    return type(cycle)(cycle.points, falling.time_s[: len(cycle)], cycle.values_pu)


def start_replica(stack, settings, monitors):
    command = [GRIDWARD, "serve", "inference", "--port", "0", "--json", "--monitors", monitors]
    process = stack.enter_context(
        subprocess.Popen(command, env=environment(settings), stdout=subprocess.PIPE)
    )
    stack.callback(process.kill)
    return process, stack.enter_context(Client(json.loads(process.stdout.readline())["address"]))


def test_alarms_are_stored_once_through_an_outage_of_everything_else(tmp_path, model, dataset):
    readings = there_and_back(model)
    recording, channel_map = as_recording(readings, GRID)
    with ExitStack() as stack, ExitStack() as peers:
        postgres, minio = stack.enter_context(Postgres()), stack.enter_context(Minio())
        settings = Settings(home=tmp_path, **postgres.new_settings(), **minio.new_settings())
        address = peers.enter_context(
            suite.run_services(settings, ["simulation", "training"], "127.0.0.1:0")
        ).address
        with suite.worker_thread(settings), Client(address) as client:
            windows = client.simulation.create_dataset(
                client.simulation.import_grid("case14").name, SMALL_SPEC
            ).result()
            client.training.train("margin", windows.name, SMALL_CONFIG, promote=True).result()
        sender = stack.enter_context(ReplayServer(recording, loop=True, speed=4))
        (tmp_path / "map.toml").write_text(channel_map.to_text())
        (tmp_path / "monitors.toml").write_text(
            monitor_text("north", sender.port, "margin", **RULES)
        )
        homes = [tmp_path / name for name in "ab"]
        own = {"simulation_address": address, "training_address": address}
        (doomed, first), (_, second) = (
            start_replica(
                stack, settings.model_copy(update={**own, "home": it}), tmp_path / "monitors.toml"
            )
            for it in homes
        )

        def passes(cycles):
            seen = second.alarms.monitors()[0].frames
            eventually(lambda: second.alarms.monitors()[0].frames > seen + cycles * len(readings))

        eventually(lambda: all(it.alarms.monitors()[0].long_term_version for it in (first, second)))
        passes(2)
        peers.close()
        postgres.stop()
        minio.stop()
        passes(2)
        eventually(lambda: all(len(list((it / "spool").glob("*.pb"))) >= 4 for it in homes))
        window = dataset.trajectory.frames
        verdicts = [
            first.inference.assess("margin", it).assessment.verdict
            for it in (window[:8], window[-8:])
        ]
        assert verdicts == ["secure", "insecure"]
        postgres.start()
        minio.start()
        eventually(lambda: not any(list((it / "spool").glob("*.pb")) for it in homes))
        doomed.kill()
        passes(2)
        stored = sorted(second.alarms.list(), key=lambda it: it.onset_time_s)
        events = list(itertools.islice(second.alarms.watch(), 2 * len(stored) - 2))
    assert {it.kind for it in stored} == {"low_margin", "insecure"}
    for kind in ("low_margin", "insecure"):
        # One in each cycle: none is missing, and none is there twice.
        onsets_s = [it.onset_time_s for it in stored if it.kind == kind][1:]
        assert len(onsets_s) >= 5
        assert all(abs(b - a - CYCLE_S) < 1.5 for a, b in itertools.pairwise(onsets_s))
    assert len({(it.alarm.name, it.change) for it in events}) == len(events)
