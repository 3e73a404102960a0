"""Small C37.118 streams, and a device on loopback that sends what a test tells it to."""

import socket
import struct
import threading
import time
from contextlib import suppress

import numpy as np

from gridward.pmu.c37.configuration import Configuration, Format, Phasor, Pmu
from gridward.pmu.c37.configuration_frames import pack_configuration
from gridward.pmu.c37.frames import Command, Kind, Splitter, body_of, pack
from gridward.pmu.c37.source import Source
from gridward.pmu.recording import Channel, Recording
from tests.support.servers import eventually

EPOCH_S = 1_700_000_000
HOST = "127.0.0.1"
_ANSWERS = {Command.CONFIG_2: Kind.CONFIG_2, Command.CONFIG_3: Kind.CONFIG_3}


def one_pmu(station="A", names=("V",), rate=50, change_count=0):
    """With rectangular float phasors."""
    phasors = tuple(map(Phasor, names))
    pmu = Pmu(station, 1, Format.FLOAT_PHASORS, phasors, change_count=change_count)
    return Configuration(1_000_000, rate, (pmu,))


def configuration_bytes(configuration, kind=Kind.CONFIG_2, id_code=1):
    return b"".join(pack_configuration(configuration, kind, id_code))


def data_frame(tick, *values, rate=50, stat=0, time_quality=0, id_code=1):
    """For `one_pmu`, that many frames after the epoch. By default its one value is the tick."""
    body = struct.pack(">H", stat) + np.array(values or [tick], ">c8").tobytes() + bytes(4)
    second, part = divmod(tick, rate)
    fraction = time_quality << 24 | part * 1_000_000 // rate
    return pack(Kind.DATA, id_code, body, EPOCH_S + second, fraction)


def data_frames(ticks, **options):
    return b"".join(data_frame(tick, **options) for tick in ticks)


def damaged(frame, offset=-4):
    changed = bytearray(frame)
    changed[offset] ^= 0x40
    return bytes(changed)


def recording_of(names=("A:V", "A:I", "B:V"), frames=30, rate_hz=60, unit="V"):
    parts = np.random.default_rng(0).normal(0, 1e5, (frames, 2 * len(names))).astype(np.float32)
    channels = tuple(Channel(name, unit=unit) for name in names)
    return Recording(channels, EPOCH_S + np.arange(frames) / rate_hz, parts.view(np.complex64))


def read_frames(concentrator, count):
    """At least that many, which share their channels."""
    parts = []
    while sum(map(len, parts)) < count:
        parts.append(concentrator.read(30))
        assert len(parts[-1]), concentrator.status()
        assert parts[-1].channels is parts[0].channels
    time_s = np.concatenate([it.time_s for it in parts])
    return Recording(parts[0].channels, time_s, np.concatenate([it.phasors for it in parts]))


def names_of(recording):
    return [it.name for it in recording.channels]


class Device:
    """Answers for its configuration over TCP, to one client at a time."""

    def __init__(self, configuration=None, ignores=(), hangs_up_on=(), port=0):
        self.configuration = configuration or one_pmu()
        self.ignores, self._hangs_up_on = ignores, hangs_up_on
        self._listener = socket.create_server((HOST, port))
        self.port = self._listener.getsockname()[1]
        self.commands, self.connections = [], 0
        self._stream, self._is_started = None, False
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self.hang_up()
        self._thread.join()
        self._listener.close()

    def source(self, name="a", **settings):
        return Source(name, HOST, self.port, **{"timeout_s": 60} | settings)

    def wait_for_start(self):
        eventually(lambda: self._is_started)

    def send(self, data, piece_bytes=None):
        self.wait_for_start()
        for start in range(0, len(data), piece_bytes or len(data)):
            self._stream.sendall(data[start:][:piece_bytes])
            time.sleep(0.004 if piece_bytes else 0)

    def hang_up(self):
        self._is_started = False
        with suppress(OSError, AttributeError):
            self._stream.shutdown(socket.SHUT_RDWR)

    def _serve(self):
        with suppress(OSError):
            while True:
                self._stream = self._listener.accept()[0]
                self._stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                self.connections += 1
                splitter = Splitter()
                with self._stream, suppress(OSError):
                    while data := self._stream.recv(1024):
                        for frame in splitter.feed(data)[0]:
                            self._obey(Command(int.from_bytes(body_of(frame))))
                self._is_started = False

    def _obey(self, command):
        self.commands.append(command)
        if command in self._hangs_up_on:
            self.hang_up()
        elif command is Command.START:
            self._is_started = True
        elif command in _ANSWERS and command not in self.ignores:
            self._stream.sendall(configuration_bytes(self.configuration, _ANSWERS[command]))
