"""From a C37.118 sender, over real sockets, to the stream that an EMS reads."""

import json
import math
import os
import pty
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pytest

from gridward.client import Client
from gridward.dynamics.spec import Fault
from gridward.grid import load_case
from gridward.monitoring import rehearsal
from gridward.monitoring.alarms import Alarm, AlarmKind, AlarmRules, Severity
from gridward.monitoring.config import MonitorConfig
from gridward.monitoring.monitor import Monitor
from gridward.pmu.c37.concentrator import Concentrator
from gridward.pmu.c37.replay import ReplayServer
from gridward.pmu.c37.source import Source
from gridward.pmu.channel_map import as_recording
from gridward.pmu.recording import Quantity
from gridward_services import suite
from gridward_services.inference import live, roll_call
from gridward_services.inference.spool import Spool
from gridward_services.runtime.resources import Resources
from tests.support.commands import GRIDWARD, environment, run, run_json
from tests.support.servers import eventually, free_port
from tests.support.small import SMALL_CONFIG
from tests.support.streams import monitor_text, pmus_of, spoiled

GRID = load_case("case14")
BOTH = {"long_term_model": "margin", "short_term_model": "recovery"}
# A replay at full speed ends, and may stall on a busy machine. Neither is what those tests are of.
PATIENT = AlarmRules(data_lost_after_s=60)


pytestmark = pytest.mark.usefixtures("both_models")


@pytest.fixture(scope="module")
def settings(home_with_models):
    return home_with_models


@contextmanager
def monitoring(settings, *configs):
    with (
        suite.run_services(settings, suite.SERVICES, "127.0.0.1:0", None, configs) as listening,
        Client(listening.address) as client,
    ):
        yield client.alarms


@contextmanager
def replayed(settings, name, readings, speed=math.inf, rules=PATIENT, **models):
    recording, channel_map = as_recording(readings, GRID)
    with ReplayServer(recording, speed=speed) as sender:
        source = Source("pdc", "127.0.0.1", sender.port)
        config = MonitorConfig(
            name, channel_map, (source,), alarms=rules, **(models or {"long_term_model": "margin"})
        )
        with monitoring(settings, config) as alarms:
            yield alarms, sender


def first(alarms, monitor, kind, change="raised"):
    wanted = monitor, kind, change
    return next(
        it.alarm for it in alarms.watch() if (it.alarm.monitor, it.alarm.kind, it.change) == wanted
    )


def after_frames(alarms, name, count, timeout_s=60):
    return eventually(
        lambda: [it for it in alarms.monitors() if it.name == name and it.frames >= count],
        timeout_s,
    )[0]


def test_a_collapse_in_real_time_reaches_the_ems_before_the_nose(settings, model):
    readings = rehearsal.collapse(GRID, 30, pmus_of(model))
    last_seconds = readings.time_s > 22
    readings = type(readings)(
        readings.points, readings.time_s[last_seconds], readings.values_pu[last_seconds]
    )
    with replayed(settings, "collapse", readings, speed=1) as (alarms, sender):
        alarm = first(alarms, "collapse", AlarmKind.INSECURE)
        assert not sender.wait(0), "the last frame, at the nose, has yet to be sent"
        assert alarms.monitors()[0].view.long_term.verdict == "insecure"
    assert alarm.severity == "critical"


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [(Fault(bus=9, duration_s=0.06), "stable"), (Fault(branch=3, duration_s=0.12), "unstable")],
)
def test_a_replayed_fault_gets_its_verdict(settings, fault, verdict):
    readings, truth = rehearsal.fault(GRID, fault)
    with replayed(settings, verdict, readings, **BOTH) as (alarms, _):
        found = first(alarms, verdict, AlarmKind.FAULT).recovery
    assert (found.verdict, truth.outcome) == (verdict, verdict)
    assert found.drivers


def test_an_hour_of_ordinary_operation_off_nominal_frequency_raises_nothing(settings, model):
    readings = rehearsal.ordinary(GRID, 3600, pmus_of(model, off_nominal_hz=0.15))
    with replayed(settings, "calm", readings, rules=AlarmRules(data_lost_after_s=20)) as (
        alarms,
        _,
    ):
        status = after_frames(alarms, "calm", len(readings), timeout_s=200)
        assert (status.frames, status.view.long_term.verdict) == (108_000, "secure")
        assert (status.alarms, list(alarms.list("calm"))) == ((), [])


def test_a_lost_source_is_an_alarm_that_a_restarted_monitor_clears(settings, model):
    readings = rehearsal.ordinary(GRID, 30, pmus_of(model))
    recording, channel_map = as_recording(readings, GRID)
    port, rules = free_port(), AlarmRules(data_lost_after_s=0.5, clear_after_s=1)
    config = MonitorConfig(
        "flaky", channel_map, (Source("pdc", "127.0.0.1", port),), "margin", alarms=rules
    )
    with ExitStack() as sending, monitoring(settings, config) as alarms:
        assert "pdc: " in first(alarms, "flaky", AlarmKind.DATA_LOST).message
        sending.enter_context(ReplayServer(recording, port=port, speed=5))
        first(alarms, "flaky", AlarmKind.DATA_LOST, "cleared")
        eventually(lambda: alarms.monitors()[0].view.long_term.verdict == "secure")
        sending.close()
        [lost] = eventually(lambda: list(alarms.list("flaky", standing_only=True)))
        assert alarms.monitors()[0].view.long_term.obstacle == "stale"
    with ReplayServer(recording, port=port, speed=5), monitoring(settings, config) as alarms:
        eventually(
            lambda: all(it.clear_time_s for it in alarms.list("flaky") if it.name == lost.name)
        )


def test_a_dead_pmu_on_the_wire_is_neither_a_collapse_nor_secure(settings, model):
    readings = spoiled(rehearsal.ordinary(GRID, 20, pmus_of(model)), [2], 5, 20, 0)
    with replayed(settings, "dead", readings, rules=AlarmRules(data_lost_after_s=10)) as (
        alarms,
        _,
    ):
        status = after_frames(alarms, "dead", len(readings))
    assert (status.view.long_term.verdict, status.view.lost_pmus) == ("cannot_assess", (2,))
    assert {it.kind for it in status.alarms} == {"pmu_lost", "cannot_assess"}


def test_a_monitor_waits_for_its_model_and_follows_promotions(
    settings, client, dataset_name, model
):
    readings, rules = (
        rehearsal.ordinary(GRID, 200, pmus_of(model)),
        AlarmRules(cannot_assess_after_s=0.2, clear_after_s=0.2),
    )
    with replayed(settings, "early", readings, 2, rules, long_term_model="later") as (alarms, _):
        assert "later" in first(alarms, "early", AlarmKind.MONITOR_FAILED).message
        for version in (1, 2):
            client.training.train("later", dataset_name, SMALL_CONFIG, promote=True).result()
            eventually(lambda: alarms.monitors()[0].long_term_version == version)  # noqa: B023
        first(alarms, "early", AlarmKind.MONITOR_FAILED, "cleared")


@contextmanager
def replay_command(settings, *arguments):
    command = [GRIDWARD, "pmu", "replay", *map(str, arguments), "--port", "0", "--json"]
    with subprocess.Popen(command, env=environment(settings), stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())
        finally:
            process.terminate()


def test_the_commands_replay_a_fault_over_udp_and_give_its_verdict(settings, tmp_path):
    fault = [
        "--grid",
        "case14",
        "--branch",
        3,
        "--duration",
        0.12,
        "--map-out",
        tmp_path / "map.toml",
    ]
    with replay_command(
        settings, *fault, "--transport", "udp", "--id-code", 7, "--speed", 3
    ) as served:
        source = ["--source", f"udp://127.0.0.1:{served['port']}/7", "--map", tmp_path / "map.toml"]
        seen = run_json(
            "monitor", *source, "--short-term", "recovery", "--name", "udp", "--seconds", 4
        )
    assert seen["alarms"][0]["recovery"]["verdict"] == served["simulated"] == "unstable"
    assert run_json("alarms", "list", "--monitor", "udp")["alarms"][-1] == seen["alarms"][0]


def test_a_terminal_shows_the_live_view_of_a_file_of_monitors(settings, tmp_path):
    with replay_command(settings, "--grid", "case14", "--map-out", tmp_path / "map.toml") as served:
        (tmp_path / "monitors.toml").write_text(monitor_text("view", served["port"], "margin"))
        ours, theirs = pty.openpty()
        command = [GRIDWARD, "monitor", tmp_path / "monitors.toml"]
        with subprocess.Popen(
            command, env=environment(settings) | {"TERM": "xterm"}, stdout=theirs
        ) as process:
            os.close(theirs)
            screen, end_s = b"", time.monotonic() + 60
            while b"(continuation)" not in screen and time.monotonic() < end_s:
                screen += os.read(ours, 65536)
            screen += os.read(ours, 65536)
            process.terminate()
            assert process.wait(60) == 0
        os.close(ours)
    assert b"Long-term   secure: " in screen
    assert b"14 of 14 sound" in screen


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("long_term_model", "longterm_model"), "is it 'long_term_model'?"),
        (('"margin"', '"absent"'), "cannot start"),
        (('"margin"', '"recovery"'), "is a short-term model"),
        (("[[monitor.source]]", "[monitor.source]"), "double brackets"),
        (("port = ", "port = -"), "source 1: port must be"),
        (('"map.toml"', '"other.toml"'), "cannot read"),
        (("port = ", '[[monitor.source]]\nname="pdc"\nhost="127.0.0.1"\nport='), "called pdc"),
    ],
)
def test_a_monitor_that_cannot_work_is_refused_with_the_cause(tmp_path, edit, message):
    (tmp_path / "map.toml").write_text(as_recording(rehearsal.ordinary(GRID, 1), GRID)[1].to_text())
    text = monitor_text("bad", free_port(), "margin")
    (tmp_path / "monitors.toml").write_text(text.replace(*edit))
    result = run("monitor", tmp_path / "monitors.toml", "--seconds", 20)
    assert (result.exit_code, message in result.stderr) == (1, True), result.stderr


def test_any_replica_shows_a_monitor_and_notices_when_no_server_runs_it(
    settings, model, monkeypatch
):
    monkeypatch.setattr(roll_call, "STOPPED_AFTER_S", 4.5)

    def shown(alarms):
        return [
            it.view.long_term and it.view.long_term.verdict
            for it in alarms.monitors()
            if it.name == "far"
        ]

    readings = rehearsal.ordinary(GRID, 100, pmus_of(model))
    with monitoring(settings) as alarms:
        with replayed(settings, "far", readings, speed=2):
            eventually(lambda: shown(alarms) == ["secure"])
        eventually(lambda: shown(alarms) != ["secure"])
        stopped = first(alarms, "far", AlarmKind.MONITOR_STOPPED)
        with replayed(settings, "far", readings, speed=2):
            assert first(alarms, "far", AlarmKind.MONITOR_STOPPED, "cleared").name == stopped.name
        [retired] = eventually(lambda: list(alarms.list("far", standing_only=True)))
        assert alarms.acknowledge(retired.name, "desk").clear_time_s


@pytest.fixture
def quick_roll_call(monkeypatch):
    for name, value in {"_INTERVAL_S": 0.1, "STOPPED_AFTER_S": 1, "_ON_ITS_WAY_S": 0.5}.items():
        monkeypatch.setattr(roll_call, name, value)


def test_a_monitor_that_hangs_is_an_alarm_until_it_works_again(
    settings, model, monkeypatch, quick_roll_call
):
    release, push = threading.Event(), Monitor.push

    def held_push(monitor, *arguments):
        if monitor.view.time_s:
            release.wait(60)
        return push(monitor, *arguments)

    monkeypatch.setattr(Monitor, "push", held_push)
    monkeypatch.setattr(live, "_STUCK_AFTER_S", 0.5)
    monkeypatch.setattr(live, "_HANGS_AFTER_S", 0.5)
    readings, rules = rehearsal.ordinary(GRID, 60, pmus_of(model)), AlarmRules(clear_after_s=0.2)
    with replayed(settings, "hung", readings, 1, rules) as (alarms, _):
        hung = first(alarms, "hung", AlarmKind.MONITOR_FAILED)
        release.set()
        assert hung.message == "the monitor has stopped answering"
        assert first(alarms, "hung", AlarmKind.MONITOR_FAILED, "cleared").name == hung.name


def test_a_replica_clears_what_another_left_and_raises_again_what_another_cleared(
    settings, model, quick_roll_call
):
    readings = spoiled(rehearsal.ordinary(GRID, 120, pmus_of(model)), [2], 0, 120, 0)
    rules = AlarmRules(data_lost_after_s=1, clear_after_s=0.5)
    with (
        replayed(settings, "twin", readings, 1, rules) as (alarms, _),
        Resources(settings) as other,
    ):
        lost = first(alarms, "twin", AlarmKind.PMU_LOST)
        left = Alarm(
            name="alarms/left",
            monitor="twin",
            kind=AlarmKind.LOW_VOLTAGE,
            severity=Severity.CRITICAL,
            message="by a replica that has since stopped",
            onset_time_s=lost.onset_time_s,
            raise_time_s=lost.raise_time_s,
        )
        spool = Spool(other)
        spool.add([left, replace(lost, clear_time_s=lost.raise_time_s)])
        spool.stop()
        spool.deliver()

        def standing():
            found = alarms.list("twin", standing_only=True)
            return [it.subject for it in found if it.kind in (left.kind, lost.kind)]

        eventually(lambda: standing() == ["bus 2"])
        assert [it.kind for it in alarms.list("twin")].count(lost.kind) == 2


def test_a_file_that_states_no_units_is_replayed_as_it_is(settings, tmp_path):
    rows = [f"{tick / 10},200000,90,210,80" for tick in range(30)]
    header = "Time,Voltage Magnitude,Voltage Angle,Current Magnitude,Current Angle"
    (tmp_path / "plain.csv").write_text("\n".join([header, *rows]))
    with (
        replay_command(settings, tmp_path / "plain.csv") as served,
        Concentrator([Source("pdc", "127.0.0.1", served["port"])]) as pdc,
    ):
        sent = pdc.read(30)
    assert [it.quantity for it in sent.channels] == [Quantity.VOLTAGE, Quantity.CURRENT]
    assert abs(sent.phasors[0]) == pytest.approx([200_000, 210])
