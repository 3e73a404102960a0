import socket
import threading
import time
from contextlib import ExitStack

import numpy as np
import pydantic
import pytest

from gridward.errors import InvalidInputError, WrongStateError
from gridward.pmu.c37.backlog import Backlog, Layout
from gridward.pmu.c37.concentrator import Concentrator
from gridward.pmu.c37.decoding import Decoder
from gridward.pmu.c37.frames import Command, Kind
from gridward.pmu.c37.link import retry_delay_s
from gridward.pmu.c37.source import Source, Transport
from tests.support.c37 import (
    HOST,
    Device,
    configuration_bytes,
    damaged,
    data_frame,
    data_frames,
    names_of,
    one_pmu,
    read_frames,
)
from tests.support.servers import eventually, free_port

CHANGE_BIT = 0x0400


@pytest.fixture
def enter():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def device(enter):
    return enter(Device())


@pytest.fixture
def pdc(enter, device):
    return enter(Concentrator([device.source()]))


def values(pdc, count):
    return read_frames(pdc, count).phasors[:, 0].tolist()


def error_of(pdc, words):
    return eventually(lambda: words in pdc.status()[0].last_error)


def test_frames_that_share_and_span_reads_among_damage(device, pdc):
    assert len(pdc.read(0)) == 0
    device.send(data_frames(range(3)) + damaged(data_frame(3)) + data_frame(4) + b"\xaa\x01\xffno")
    device.send(data_frames(range(5, 8)), piece_bytes=11)
    assert values(pdc, 7) == [0, 1, 2, 4, 5, 6, 7]
    (status,) = pdc.status()
    assert (status.connected, status.frames, status.bad_crc) == (True, 7, 2)
    assert len(pdc.read(0)) == 0


def test_late_repeated_and_reordered_frames(device, pdc):
    device.send(data_frames([0, 2, 1, 2, 4]))
    assert values(pdc, 4) == [0, 1, 2, 4]
    device.send(data_frames([3, 4, 5]))
    assert values(pdc, 1) == [5]
    assert (pdc.status()[0].late, pdc.status()[0].repeated) == (1, 2)


def test_sources_are_aligned_and_one_with_a_wrong_clock_is_missing(enter):
    devices = {name: enter(Device(one_pmu(name))) for name in "ABC"}
    absent = Source("absent", HOST, free_port())
    sources = [it.source(name) for name, it in devices.items()]
    pdc = enter(Concentrator([*sources, absent], wait_s=1))
    for it in devices.values():
        it.wait_for_start()
    devices["C"].send(data_frames(range(10**9, 10**9 + 4)))
    devices["B"].send(data_frames([0, 1, 3]))
    devices["A"].send(data_frames(range(4)))
    frames = read_frames(pdc, 4)
    assert names_of(frames) == ["A:V", "B:V", "C:V"]
    np.testing.assert_equal(frames.phasors.real.T, [[0, 1, 2, 3], [0, 1, np.nan, 3], [np.nan] * 4])
    assert [it.connected for it in pdc.status()] == [True, True, True, False]
    assert "refused" in pdc.status()[3].last_error


def test_sources_never_take_each_others_names(enter):
    a, b, c = (enter(Device()) for _ in range(3))
    pdc = enter(Concentrator([a.source("a"), b.source("b"), c.source("c", prefix="C ")]))
    for it in (a, b, c):
        it.send(data_frame(0))
    assert names_of(read_frames(pdc, 1)) == ["a/A:V", "b/A:V", "C A:V"]


def test_reconnection_fetches_the_configuration_again(device, pdc):
    device.send(data_frame(0))
    first = read_frames(pdc, 1)
    device.hang_up()
    device.send(data_frame(1))
    assert read_frames(pdc, 1).channels is first.channels
    assert "closed" in pdc.status()[0].last_error
    device.configuration = one_pmu(names="W")
    device.hang_up()
    device.send(data_frame(2))
    assert names_of(read_frames(pdc, 1)) == ["A:W"]


def test_a_device_that_starts_late_is_found(enter):
    port = free_port()
    pdc = enter(Concentrator([Source("a", HOST, port)]))
    error_of(pdc, "refused")
    enter(Device(port=port)).send(data_frame(7))
    assert values(pdc, 1) == [7]


def test_a_silent_connection_is_made_anew(enter, device):
    pdc = enter(Concentrator([device.source(timeout_s=0.3)]))
    error_of(pdc, "no data")
    eventually(lambda: device.connections > 1)
    assert not pdc.status()[0].connected


def test_the_delay_doubles_with_jitter_up_to_a_cap():
    for failures, most_s in [(0, 0.25), (2, 1), (6, 10), (10**6, 10)]:
        delays_s = {retry_delay_s(failures) for _ in range(20)}
        assert most_s / 2 <= min(delays_s) < max(delays_s) <= most_s


def test_a_wrong_id_code_is_named(enter, device):
    pdc = enter(Concentrator([device.source(id_code=9, timeout_s=0.3)]))
    error_of(pdc, "it sends id code 1, not 9")


@pytest.mark.parametrize("habit", ["ignores", "hangs_up_on"])
def test_a_device_without_the_third_configuration_is_asked_for_the_second(enter, habit):
    device = enter(Device(**{habit: [Command.CONFIG_3]}))
    pdc = enter(Concentrator([device.source()]))
    device.send(data_frame(7))
    assert values(pdc, 1) == [7]
    assert Command.HEADER not in device.commands


def test_the_second_configuration_alone_can_be_asked_for(device):
    with Concentrator([device.source(config_frame=2)]):
        device.wait_for_start()
    eventually(lambda: Command.STOP in device.commands)
    assert set(device.commands) == {Command.CONFIG_2, Command.START, Command.STOP}


@pytest.mark.parametrize(
    ("stat_before", "names", "announcement"),
    [
        pytest.param(0, "W", data_frame(1, -1, stat=CHANGE_BIT), id="the bit rises"),
        pytest.param(CHANGE_BIT, "W", data_frame(1, -1), id="the bit falls"),
        pytest.param(0, "WX", data_frame(1, -1, -1), id="another size"),
        pytest.param(
            0, "W", configuration_bytes(one_pmu(names="W", change_count=1)), id="unasked CFG-2"
        ),
        pytest.param(
            0,
            "W",
            configuration_bytes(one_pmu(names="W", change_count=1), Kind.CONFIG_3),
            id="unasked CFG-3",
        ),
    ],
)
def test_a_stale_configuration_is_never_used(device, pdc, stat_before, names, announcement):
    device.send(data_frame(0, stat=stat_before))
    assert names_of(read_frames(pdc, 1)) == ["A:V"]
    device.configuration = one_pmu(names=names, change_count=1)
    device.send(announcement)
    ticks = iter(range(2, 10**6))

    def next_frames():
        device.send(data_frame(next(ticks), *[5] * len(names), stat=CHANGE_BIT))
        return pdc.read(0.02)

    frames = eventually(next_frames)
    assert names_of(frames) == [f"A:{name}" for name in names]
    assert (frames.phasors == 5).all()
    assert device.connections == 1


def test_a_warning_of_change_and_a_repeated_configuration_lose_nothing(device, pdc):
    warned = data_frames([2, 3], stat=CHANGE_BIT)
    device.send(data_frame(0) + configuration_bytes(one_pmu()) + data_frame(1) + warned)
    assert values(pdc, 4) == [0, 1, 2, 3]


def test_a_slow_reader_of_a_live_stream_loses_the_oldest(enter, device):
    pdc = enter(Concentrator([device.source()], backlog_s=0.1))
    for tick in range(30):
        device.send(data_frame(tick))
        time.sleep(0.02)
    eventually(lambda: pdc.status()[0].dropped == 25)
    assert values(pdc, 5) == [25, 26, 27, 28, 29]


def test_a_read_stops_at_a_step_back():
    backlog, layout = Backlog(30), Layout(one_pmu().channels, Decoder([one_pmu()]), 0.02)
    backlog.put(layout, [(time_s, data_frame(0)) for time_s in (8, 9, 1, 2)])
    assert [backlog.take(0).time_s.tolist() for _ in range(3)] == [[8, 9], [1, 2], []]


def udp_socket(enter, host=HOST):
    sender = enter(socket.socket(type=socket.SOCK_DGRAM))
    sender.bind((host, 0))
    return sender


def test_unasked_datagrams_are_taken_from_the_peer_alone(enter):
    peer, stranger, port = udp_socket(enter), udp_socket(enter, "127.0.0.2"), free_port()
    pdc = enter(Concentrator([Source("a", HOST, transport="udp-listen", listen_port=port)]))
    eventually(lambda: peer.sendto(data_frame(0), (HOST, port)) and pdc.status()[0].dropped)
    peer.sendto(configuration_bytes(one_pmu()), (HOST, port))
    stranger.sendto(data_frame(1, 666), (HOST, port))
    peer.sendto(data_frame(1), (HOST, port))
    assert values(pdc, 1) == [1]
    assert "127.0.0.2" in pdc.status()[0].last_error


def test_commands_over_tcp_and_data_over_udp(enter, device):
    port = free_port()
    pdc = enter(Concentrator([device.source(transport="tcp-udp", listen_port=port)]))
    device.wait_for_start()
    udp_socket(enter).sendto(data_frames(range(2)), (HOST, port))
    assert values(pdc, 2) == [0, 1]


def test_closing_wakes_a_reader(device):
    with Concentrator([device.source()]) as pdc:
        threading.Timer(0.05, pdc.__exit__).start()
        with pytest.raises(WrongStateError):
            pdc.read()


def test_a_source_is_validated_from_a_table():
    table = {"name": "north", "host": "pdc", "id_code": 7, "transport": "udp"}
    adapter = pydantic.TypeAdapter(Source)
    assert adapter.validate_python(table) == Source("north", "pdc", 4712, 7, Transport.UDP)


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"host": " "}, "host"),
        ({"port": 0}, "port"),
        ({"id_code": 65_536}, "id_code"),
        ({"config_frame": 1}, "config_frame"),
        ({"transport": "serial"}, "transport"),
        ({"transport": "udp-listen"}, "listen_port"),
        ({"listen_port": 4713}, "listen_port"),
    ],
)
def test_bad_settings_are_named(settings, field):
    with pytest.raises(InvalidInputError, match=field):
        Source(**{"name": "a", "host": HOST} | settings)


def test_sources_need_different_names():
    with pytest.raises(InvalidInputError, match="called a"):
        Concentrator([Source("a", HOST)] * 2)
