"""pyc37 sends to our client, and Wireshark reads what our server sends."""

import cmath
import math
import re
import socket
import struct
import subprocess
import threading
from dataclasses import replace
from queue import Queue
from xml.etree import ElementTree

import numpy as np
import pytest
from pyc37.frame import ConfigFrame2, DataFrame, HeaderFrame
from pyc37.pmu import Pmu as Pyc37Pmu

from gridward.pmu.c37.capture import decode_capture
from gridward.pmu.c37.concentrator import Concentrator
from gridward.pmu.c37.configuration import Configuration, Format, Phasor, Pmu
from gridward.pmu.c37.configuration_frames import pack_configuration
from gridward.pmu.c37.frames import Command, Kind, Splitter, pack
from gridward.pmu.c37.replay import ReplayServer
from gridward.pmu.c37.source import Source
from gridward.pmu.recording import Channel, Phase, Recording
from tests.support.c37 import EPOCH_S, HOST, names_of, read_frames
from tests.support.servers import tool

STEP_V, STEP_A = 9.15527, 0.45776
# Polar, float phasors, float analogs, float frequency; what is sent; and what it means.
FORMATS = [
    ((False, False, False, False), (-7318, 12_675), (-7318 + 12_675j) * STEP_V),
    ((True, False, True, False), (40_000, -20_944), cmath.rect(40_000 * STEP_V, -2.0944)),
    ((False, True, False, False), (-67e3, 116e3), -67e3 + 116e3j),
    ((True, True, True, False), (134e3, 3.0), cmath.rect(134e3, 3)),
]


def pyc37_stream():
    """Four PMUs, one in each format. In the third frame the second one is out of sync."""
    names = ["V", "I", "MW", *(f"BREAKER {it}" for it in range(16))]
    units = [(round(STEP_V * 1e5), "v"), (round(STEP_A * 1e5), "i")]
    shared = [2, 1, 1, names, units, [(1, "pow")], [(0, 0xFFFF)], 60, 0]
    configuration = ConfigFrame2(
        7, 1_000_000, 4, list("ABCD"), [1, 2, 3, 4], [it[0] for it in FORMATS],
        *([it] * 4 for it in shared), 30,
    )  # fmt: skip
    frames = [
        DataFrame(
            7, [0, 0x2000 * (tick == 2), 0, 0], [[it[1]] * 2 for it in FORMATS], [25] * 4, [0] * 4,
            [[100]] * 4, [[0x3C12]] * 4, configuration, EPOCH_S, tick * 100_000 // 3,
        )
        for tick in range(1, 5)
    ]  # fmt: skip
    return configuration, frames


def test_pyc37_sends_to_our_client():
    configuration, frames = pyc37_stream()
    outbox = Queue()
    for frame in frames:
        outbox.put(frame)
    with (
        socket.create_server((HOST, 0)) as listener,
        Concentrator([Source("a", HOST, listener.getsockname()[1], 7, timeout_s=60)]) as pdc,
    ):
        # Its server's own loop for one client, in a thread rather than in a forked process.
        settings = 7, 30, configuration, configuration, None, HeaderFrame(7, "-"), 2048, False, 50
        arguments = *listener.accept(), outbox, *settings
        threading.Thread(target=Pyc37Pmu.pdc_handler, args=arguments, daemon=True).start()
        back = read_frames(pdc, 4)
    assert names_of(back) == [f"{station}:{name}" for station in "ABCD" for name in "VI"]
    assert [it.unit for it in back.channels] == ["V", "A"] * 4
    assert back.time_s - EPOCH_S == pytest.approx(np.arange(1, 5) / 30, abs=1e-6)
    expected = np.tile(np.repeat([it[2] for it in FORMATS], 2), (4, 1))
    expected[:, [1, 3]] *= STEP_A / STEP_V
    expected[1, 2:4] = np.nan
    np.testing.assert_allclose(back.phasors, expected, rtol=1e-6)


def tshark(tmp_path, frames):
    """Its dissection of each frame. They go into a pcap as UDP over raw IP."""
    pcap = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 2**16, 101)
    for frame in frames:
        size, host = 28 + len(frame), socket.inet_aton(HOST)
        pcap += struct.pack("<4I", 0, 0, size, size)
        pcap += struct.pack(">BxH4xBB2x4s4s", 0x45, size, 64, socket.IPPROTO_UDP, host, host)
        pcap += struct.pack(">3H2x", 4713, 50_000, size - 20) + frame
    (tmp_path / "sent.pcap").write_bytes(pcap)
    command = [tool("tshark"), "-n", "-r", tmp_path / "sent.pcap", "-T", "pdml"]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    packets = ElementTree.fromstring(output).findall("packet")
    assert len(packets) == len(frames)
    assert b"_ws.malformed" not in output
    return packets


def shown(packet, field, attribute="show"):
    return [it.get(attribute) for it in packet.iterfind(f".//field[@name='synphasor.{field}']")]


def phasors_shown(packet):
    pattern = r"([-\d.]+|NAN)\s*[VA]\s*∠\s*([-\d.]+|NAN)°"
    pairs = [re.search(pattern, it).groups() for it in shown(packet, "phasor", "showname")]
    return [float(size) * np.exp(1j * math.radians(float(angle))) for size, angle in pairs]


def test_tshark_decodes_what_the_server_sends(tmp_path):
    time_s = np.arange(12) / 30
    turning = np.exp(2j * np.pi * (-0.4 * time_s + 0.05 * time_s**2) - 3j)
    phasors = np.outer(turning, [500j, 132, 76]).astype(np.complex64)
    phasors[9, 2] = np.nan
    channels = (
        Channel("North:I", phase=Phase.A, unit="A"),
        Channel("North:V", phase=Phase.POSITIVE, unit="kV"),
        Channel("Süd:A name that CFG-2 must cut", phase=Phase.C, unit="kV"),
    )
    recording = Recording(channels, EPOCH_S + time_s, phasors)
    asked = [Command.HEADER, Command.CONFIG_1, Command.CONFIG_3, Command.CONFIG_2, Command.START]
    splitter, frames = Splitter(), []
    with (
        ReplayServer(recording, id_code=7, nominal_hz=50, speed=10, keep_time=True) as server,
        socket.create_connection((HOST, server.port), 30) as client,
    ):
        client.sendall(b"".join(pack(Kind.COMMAND, 7, it.to_bytes(2)) for it in asked))
        while len(frames) < 16:
            frames += splitter.feed(client.recv(4096))[0]
    packets = tshark(tmp_path, frames)
    third, second, data = packets[2], packets[3], packets[4:]
    assert [int(shown(it, "frtype")[0], 0) for it in packets] == [1, 2, 5, 3] + [0] * 12
    assert [shown(it, "checksum.status") for it in packets] == [["1"]] * 16
    assert shown(third, "conf.chnam") == ["I", "V", "A name that CFG-2 must cut"]
    assert [int(it, 0) for it in shown(third, "conf.phasor_component")] == [4, 1, 6]
    assert shown(third, "conf.phasor_type") == ["1", "0", "0"]
    assert shown(second, "rate_of_transmission") == ["30"]
    assert shown(second, "conf.fnom") == ["1", "1"]
    fractions_ms = [float(shown(it, "fracsec_ms")[0]) for it in data]
    assert fractions_ms == pytest.approx(1e3 * time_s, abs=1e-3)
    assert [int(it, 0) for it in shown(data[9], "data.status")] == [0, 2]
    np.testing.assert_allclose(list(map(phasors_shown, data)), phasors * [1, 1e3, 1e3], rtol=1e-4)
    hz, hz_per_s = (
        [float(shown(it, field)[0]) for it in data[2:]]
        for field in ("actual_frequency_value", "rate_change_frequency")
    )
    assert hz == pytest.approx(49.6 + 0.1 * (time_s[2:] - 1 / 60), abs=1e-4)
    assert hz_per_s == pytest.approx([0.1] * 10, abs=1e-3)


def test_tshark_applies_a_third_configurations_scale_and_offset_as_we_do(tmp_path):
    polar = Pmu("A", 1, Format.POLAR, (Phasor("V", scale=2.5, angle_offset_rad=0.5),), 1, 1)
    configuration = Configuration(1000, 30, (polar, replace(polar, format=Format(0))))
    block = struct.pack(">2xHh8x", 30_000, -12_000)
    frames = [*pack_configuration(configuration, Kind.CONFIG_3, 1), pack(Kind.DATA, 1, block * 2)]
    ours = decode_capture(b"".join(frames)).phasors[0]
    np.testing.assert_allclose(ours, phasors_shown(tshark(tmp_path, frames)[1]), rtol=1e-4)
