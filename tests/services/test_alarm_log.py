import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import pytest

from gridward.client import Client
from gridward.errors import InvalidInputError, NotFoundError, UnavailableError
from gridward.monitoring.alarms import Alarm, AlarmKind, Severity, alarm_name
from gridward.v1 import monitoring_pb2 as pb
from gridward.wire.messages import to_message
from gridward_services import suite
from gridward_services.inference import alarm_log
from gridward_services.inference.spool import Spool
from gridward_services.runtime.resources import Resources
from gridward_services.runtime.settings import Settings
from tests.support.commands import run, run_json
from tests.support.servers import eventually, free_port


def alarm(onset_s, clear_s=None, subject="", monitor="north"):
    return Alarm(
        name=alarm_name(monitor, AlarmKind.PMU_LOST, subject, onset_s),
        monitor=monitor,
        kind=AlarmKind.PMU_LOST,
        subject=subject,
        severity=Severity.WARNING,
        message="lost \x1b[31m",
        onset_time_s=onset_s,
        raise_time_s=onset_s + 2,
        clear_time_s=clear_s,
    )


def record(resources, *alarms):
    for it in alarms:
        with resources.database.write() as connection:
            alarm_log.record(connection, to_message(pb.Alarm, it))


def logged(resources):
    with resources.database.read() as connection:
        events = alarm_log.events_after(connection, "")
    return [(pb.AlarmChange.Name(it.change)[13:].lower(), it.alarm.onset_time_s) for it in events]


def serve(stack, resources, port=0):
    listening = stack.enter_context(
        suite.run_services(resources.settings, ["inference"], f"127.0.0.1:{port}")
    )
    return listening.address


@pytest.fixture
def alarms(resources):
    with ExitStack() as stack:
        yield stack.enter_context(Client(serve(stack, resources))).alarms


def test_two_monitors_on_one_feed_store_each_alarm_once(resources):
    first = [alarm(10), alarm(10, 30), alarm(50), alarm(50, 70), alarm(90)]
    started_later = [alarm(20), alarm(20, 30), *first[2:]]
    record(resources, *first, *started_later, *first)
    assert logged(resources) == [
        ("raised", 10),
        ("cleared", 10),
        ("raised", 50),
        ("cleared", 50),
        ("raised", 90),
    ]


def test_either_monitor_clears_and_a_clearing_alone_loses_no_alarm(resources):
    record(resources, alarm(10), alarm(20), alarm(20, 30), alarm(40, 60), alarm(1, 5))
    assert logged(resources) == [(it, at) for at in (10, 40, 1) for it in ("raised", "cleared")]


def test_a_follower_misses_nothing_that_writers_store_at_once(resources, alarms):
    wanted = [alarm(5, subject=f"bus {bus}") for bus in range(60)]
    with ThreadPoolExecutor(4) as writers:
        writes = [writers.submit(record, resources, it) for it in wanted * 2]
        followed = [it.alarm for it in itertools.islice(alarms.watch(), len(wanted))]
    assert [it.result() for it in writes]
    assert sorted(followed, key=wanted.index) == wanted
    assert len(logged(resources)) == len(wanted)


def test_a_watch_resumes_from_its_cursor_after_the_service_restarts(resources):
    port = free_port()
    record(resources, alarm(1, 5))
    with (
        ExitStack() as first,
        ExitStack() as second,
        Client(serve(first, resources, port)) as client,
    ):
        events = client.alarms.watch(client.alarms.cursor())
        record(resources, alarm(10))
        seen = next(events)
        first.close()
        record(resources, alarm(10, 20), alarm(30))
        serve(second, resources, port)
        rest = list(itertools.islice(events, 2))
        assert [(it.change, it.alarm) for it in [seen, *rest]] == [
            ("raised", alarm(10)),
            ("cleared", alarm(10, 20)),
            ("raised", alarm(30)),
        ]
        assert next(client.alarms.watch(seen.cursor)) == rest[0]
        second.close()
        with pytest.raises(UnavailableError):
            next(client.alarms.watch(patience_s=0.3))


def test_a_cursor_from_another_log_is_refused(resources, alarms):
    record(resources, alarm(1))
    for cursor in ["1-00000000", "2" + alarms.cursor()[1:], "x", "9" * 30, "²"]:
        with pytest.raises(InvalidInputError, match="not from this alarm log"):
            next(alarms.watch(cursor))


def test_the_first_acknowledgement_stands_and_clears_nothing(resources, alarms):
    record(resources, alarm(1, 5), alarm(10), alarm(10, monitor="south"))
    cursor, name = alarms.cursor(), alarm(10).name
    first, again = (alarms.acknowledge(name, it) for it in ("shift A", "shift B"))
    assert (
        first
        == again
        == replace(
            alarm(10), acknowledged_by="shift A", acknowledge_time_s=first.acknowledge_time_s
        )
    )
    assert list(alarms.list("north", standing_only=True)) == [first]
    record(resources, alarm(10, 20))
    events = list(itertools.islice(alarms.watch(cursor), 2))
    assert [(it.change, it.alarm.acknowledged_by) for it in events] == [
        ("acknowledged", "shift A"),
        ("cleared", "shift A"),
    ]
    with pytest.raises(NotFoundError):
        alarms.acknowledge("alarms/none", "shift A")
    with pytest.raises(InvalidInputError, match="say who"):
        alarms.acknowledge(name, " ")


def test_alarms_wait_on_disk_while_the_database_is_down_and_survive_a_restart(postgres, tmp_path):
    settings = Settings(home=tmp_path, **postgres.new_settings())
    postgres.stop()
    try:
        with Resources(settings) as resources:
            spool = Spool(resources)
            spool.add([alarm(10)])
            spool.add([alarm(10, 20), alarm(30)])
            spool.stop()
            spool.deliver()
        (tmp_path / "spool" / "0.pb").write_bytes(b"\xff")
    finally:
        postgres.start()
    with Resources(settings) as resources:
        spool = Spool(resources)
        courier = threading.Thread(target=spool.deliver)
        courier.start()
        assert eventually(lambda: spool.inherited) == (alarm(30),)
        spool.stop()
        courier.join()
        assert logged(resources) == [("raised", 10), ("cleared", 10), ("raised", 30)]
    assert [it.name for it in (tmp_path / "spool").iterdir()] == ["0.damaged"]


def test_the_commands_list_and_acknowledge(tmp_path, monkeypatch):
    monkeypatch.setenv("GRIDWARD_HOME", str(tmp_path))
    with Resources(Settings()) as resources:
        record(resources, alarm(1.8e9, 1.8e9 + 30), alarm(1.9e9))
    [standing] = run_json("alarms", "list", "--standing")["alarms"]
    assert (
        run_json("alarms", "acknowledge", standing["name"], "--operator", "desk")["acknowledged_by"]
        == "desk"
    )
    listed = run("alarms", "list").stdout
    assert "2027-01-15 08:00:02.000 UTC  raised" in listed
    assert "standing; acknowledged by desk" in listed
    assert "\x1b" not in listed


def test_a_clock_that_ran_ahead_does_not_swallow_later_alarms(resources):
    now_s = round(time.time())
    record(resources, alarm(now_s - 60, now_s + 3600), alarm(now_s - 2))
    assert logged(resources)[2:] == [("raised", now_s - 2)]
