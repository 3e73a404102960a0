import math
import socket
import time
import tracemalloc
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gridward.errors import InvalidInputError, TooLargeError, UnavailableError
from gridward.pmu.c37.capture import decode_capture
from gridward.pmu.c37.concentrator import Concentrator
from gridward.pmu.c37.frames import Command, Kind, pack
from gridward.pmu.c37.outgoing import Outgoing, names_on_wire, split_to_fit
from gridward.pmu.c37.replay import ReplayServer
from gridward.pmu.c37.source import Source
from gridward.pmu.recording import Channel
from tests.support.c37 import EPOCH_S, HOST, names_of, read_frames, recording_of
from tests.support.servers import eventually


@contextmanager
def replayed(recording, transport="tcp", **options):
    with (
        ReplayServer(recording, transport=transport, **options) as server,
        Concentrator([Source("a", HOST, server.port, transport=transport)]) as pdc,
    ):
        yield server, pdc


def round_trip(recording, kind=Kind.CONFIG_3):
    stream = Outgoing(recording, 1, 60)
    first_tick = round(EPOCH_S / stream.period_s)
    data = stream.data_frames(0, len(recording), first_tick)
    return decode_capture(b"".join(stream.configuration_frames(kind, 0) + data))


def command(code, id_code=1):
    return pack(Kind.COMMAND, id_code, code.to_bytes(2))


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_a_recording_comes_back_with_its_gaps_and_missing_values(transport):
    recording = recording_of()
    recording.time_s[20:] += 0.5
    recording.phasors[3, 0] = recording.phasors[4] = complex(np.nan, np.nan)
    with replayed(recording, transport, keep_time=True, speed=4) as (server, pdc):
        back = read_frames(pdc, len(recording))
        assert server.wait(30)
    assert names_of(back) == names_of(recording)
    assert back.time_s == pytest.approx(recording.time_s, abs=1e-6, rel=0)
    np.testing.assert_equal(back.phasors, recording.phasors)


def test_time_moves_to_now_on_the_frame_grid_and_no_frame_is_early():
    before_s = time.time()
    with replayed(recording_of()) as (_, pdc):
        time_s = read_frames(pdc, 30).time_s
        assert before_s <= time_s[0] < time_s[-1] <= time.time() + 0.01
    assert time_s * 60 == pytest.approx(round(time_s[0] * 60) + np.arange(30), abs=1e-3, rel=0)


def test_a_loop_goes_on_in_time_and_a_second_client_joins_it():
    recording = recording_of(frames=5)
    with replayed(recording, loop=True, speed=5, start_s=600) as (server, pdc):
        first = read_frames(pdc, 12)
        with Concentrator([Source("b", HOST, server.port)]) as other:
            second = read_frames(other, 6)
        assert not server.wait(0)
    assert first.time_s == pytest.approx(600 + np.arange(len(first)) / 60)
    assert second.time_s[0] > first.time_s[-1]
    for it in (first, second):
        assert (it.phasors == recording.phasors[np.round(it.time_s * 60).astype(int) % 5]).all()


def test_at_infinite_speed_a_slow_reader_loses_nothing():
    recording = recording_of(frames=30_000)
    recording.time_s[10_000:] += 20
    with replayed(recording, speed=math.inf) as (_, pdc):
        eventually(lambda: pdc.status()[0].frames >= 30 * 60)
        time.sleep(0.5)
        assert pdc.status()[0].frames < 10_000
        assert (read_frames(pdc, len(recording)).phasors == recording.phasors).all()


def test_a_wide_recording_goes_as_several_streams():
    recording = recording_of([f"S{it // 5}:{'long ' * 9}{it % 5}" for it in range(3000)], 100)
    with pytest.raises(TooLargeError, match="2 streams"):
        ReplayServer(recording)
    with ExitStack() as stack:
        servers = [
            stack.enter_context(ReplayServer(part, speed=math.inf, keep_time=True))
            for part in split_to_fit(recording)
        ]
        sources = [Source(str(it.port), HOST, it.port) for it in servers]
        back = read_frames(stack.enter_context(Concentrator(sources, wait_s=10)), 100)
    assert names_of(back) == names_of(recording)
    assert (back.phasors == recording.phasors).all()


def test_a_client_that_never_reads_costs_no_memory_and_holds_up_nobody():
    recording = recording_of([f"S:{it}" for it in range(1000)])
    with (
        replayed(recording, speed=math.inf, loop=True) as (server, pdc),
        socket.create_connection((HOST, server.port)) as idle,
    ):
        read_frames(pdc, 1)
        pdc.__exit__()
        tracemalloc.start()
        idle.sendall(command(Command.START) + command(Command.CONFIG_2) * 500)
        time.sleep(0.5)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        with Concentrator([Source("b", HOST, server.port)]) as other:
            read_frames(other, 10)
    assert peak_bytes < 2**21


def test_data_flows_only_between_start_and_stop_and_for_the_right_id():
    with (
        ReplayServer(recording_of(), loop=True) as server,
        socket.create_connection((HOST, server.port), 30) as client,
    ):

        def until_header():
            data = b""
            client.sendall(command(Command.HEADER))
            while b"not live" not in data:
                data += client.recv(2**16)
            time.sleep(0.1)
            return data

        client.sendall(b"noise" + command(Command.START, id_code=2))
        assert [until_header()[:2] for _ in range(2)] == [b"\xaa\x11"] * 2
        client.sendall(command(Command.START))
        assert client.recv(2) == b"\xaa\x01"
        client.sendall(command(Command.STOP))
        until_header()
        assert until_header()[:2] == b"\xaa\x11"


def test_names_that_fit_come_back_and_others_are_cut():
    names = ("A:V", "Bus 5 voltage", "B : V", "A:I:2", "Ö" * 9 + ":1", "Ö" * 9 + "x:1")
    recording = recording_of(names)
    assert names_on_wire(recording) == names
    assert names_on_wire(recording, 2) == (*names[:4], "Ö" * 8 + ":1", "Ö" * 8 + ":1#2")


@settings(max_examples=100)
@given(
    st.lists(st.text(": a\0\té変", max_size=20), min_size=1, max_size=5, unique=True),
    st.sampled_from([0.2, 1, 25, 30, 60, 240]),
    st.sampled_from([2, 3]),
)
def test_any_recording_comes_back_under_its_names_on_the_wire(names, rate_hz, config_frame):
    recording = recording_of(names, 4, rate_hz)
    back = round_trip(recording, Kind[f"CONFIG_{config_frame}"])
    assert tuple(names_of(back)) == names_on_wire(recording, config_frame)
    assert back.time_s == pytest.approx(recording.time_s, abs=1e-6, rel=0)
    assert (back.phasors == recording.phasors).all()


def test_times_rounded_to_milliseconds_keep_their_rate():
    recording = recording_of(frames=200)
    back = round_trip(replace(recording, time_s=recording.time_s.round(3)))
    assert back.time_s == pytest.approx(recording.time_s, abs=1e-6, rel=0)


def test_kilovolts_and_kiloamperes_go_as_volts_and_amperes():
    channels = Channel("A:V", unit="kV"), Channel("A:I", unit="kA"), Channel("A:J", unit="A")
    recording = replace(recording_of(), channels=channels)
    back = round_trip(recording)
    assert [it.unit for it in back.channels] == ["V", "A", "A"]
    assert back.phasors == pytest.approx(recording.phasors * [1e3, 1e3, 1])


@pytest.mark.parametrize(
    ("recording", "options", "cause"),
    [
        (recording_of(unit="pu"), {}, "per unit"),
        (recording_of(unit=""), {}, "no stated unit"),
        (recording_of(frames=1), {}, "two frames"),
        (recording_of(rate_hz=2.5), {}, "whole number"),
        (recording_of(), {"speed": 0}, "speed"),
        (recording_of(), {"speed": math.inf, "transport": "udp"}, "UDP"),
        (recording_of(), {"nominal_hz": 400}, "50 or 60"),
        (recording_of(), {"start_s": -1}, "timestamp"),
    ],
)
def test_what_cannot_be_sent_is_refused(recording, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        ReplayServer(recording, **options)


def test_a_port_in_use_is_named():
    with ReplayServer(recording_of()) as server:
        second = ReplayServer(recording_of(), port=server.port)
        with pytest.raises(UnavailableError, match=str(server.port)):
            second.__enter__()
