"""Serves a recording as a PMU or a concentrator would."""

import math
import selectors
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from gridward.errors import InvalidInputError, UnavailableError, require_between
from gridward.pmu.c37.frames import (
    MOST_ID_CODE,
    Command,
    Kind,
    Splitter,
    body_of,
    id_code_of,
    kind_of,
    pack,
)
from gridward.pmu.c37.outgoing import Outgoing
from gridward.pmu.c37.playback import Playback
from gridward.pmu.c37.sockets import first_address
from gridward.pmu.c37.source import MOST_PORT, Transport
from gridward.pmu.recording import Recording

MOST_CLIENTS = 64
_HEADER = b"A replay by Gridward of recorded or simulated phasors. These are not live measurements."
_CONFIGURATIONS = {
    Command.CONFIG_1.value: Kind.CONFIG_1,
    Command.CONFIG_2.value: Kind.CONFIG_2,
    Command.CONFIG_3.value: Kind.CONFIG_3,
}
_LONGEST_SLEEP_S = 0.05
_READ_BYTES = 128


@dataclass
class _Client:
    stream: socket.socket | None
    """None over UDP."""
    splitter: Splitter = field(default_factory=Splitter)
    position: int | None = None
    """None while it wants no data."""
    outbox: deque[bytes] = field(default_factory=deque)


class ReplayServer:
    """Inside `with`, a thread serves it, from when the first client asks for data.

    The first frame is stamped now, or `start_s`, or with `keep_time` as it was recorded. At any
    `speed` the stamps keep their spacing. `math.inf` sends as fast as a TCP client reads.
    """

    def __init__(
        self,
        recording: Recording,
        host: str = "127.0.0.1",
        port: int = 0,
        id_code: int = 1,
        transport: Transport | str = Transport.TCP,
        speed: float = 1.0,
        loop: bool = False,
        nominal_hz: int = 60,
        keep_time: bool = False,
        start_s: float | None = None,
    ) -> None:
        transport = Transport.named(transport)
        require_between("port", port, 0, MOST_PORT)
        require_between("id_code", id_code, 0, MOST_ID_CODE)
        require_between("speed", speed, 0.001)
        if nominal_hz not in (50, 60):
            raise InvalidInputError(f"nominal_hz must be 50 or 60, not {nominal_hz}", "nominal_hz")
        if transport not in (Transport.TCP, Transport.UDP):
            raise InvalidInputError("a replay is served over tcp or udp", "transport")
        if transport is Transport.UDP and speed == math.inf:
            raise InvalidInputError("over UDP nothing holds back an infinite speed", "speed")
        self._stream = Outgoing(recording, id_code, nominal_hz)
        if keep_time:
            start_s = float(recording.time_s[0])
        if start_s is not None:
            require_between("the first timestamp", start_s, 0, 2**32 - 1)
        self._playback = Playback(self._stream, speed, loop, start_s)
        self._host, self.port, self._is_tcp = host, port, transport is Transport.TCP
        self._clients: dict[Any, _Client] = {}
        self._stop, self._played = threading.Event(), threading.Event()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="c37-replay", daemon=True)

    def __enter__(self) -> Self:
        try:
            self._socket = _listen(self._host, self.port, self._is_tcp)
        except (OSError, UnicodeError) as error:
            raise UnavailableError(f"cannot listen on {self._host}:{self.port}: {error}") from None
        self.port = self._socket.getsockname()[1]
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def wait(self, timeout_s: float | None = None) -> bool:
        """Until the last frame has gone to every client that wants data. False on a timeout."""
        is_played = self._played.wait(timeout_s)
        if self._failure:
            raise self._failure
        return is_played

    def _run(self) -> None:
        with self._socket, selectors.DefaultSelector() as self._selector:
            self._selector.register(self._socket, selectors.EVENT_READ)
            try:
                while not self._stop.is_set():
                    self._turn()
            except Exception as error:
                self._failure = error
            finally:
                for address in list(self._clients):
                    self._drop(address)
                self._played.set()

    def _turn(self) -> None:
        unsent = [it.position for it in self._clients.values() if not it.outbox]
        waits_s = [self._playback.until_due_s(it) for it in unsent if it is not None]
        for key, events in self._selector.select(min([_LONGEST_SLEEP_S, *waits_s])):
            if key.fileobj is self._socket:
                with suppress(OSError):  # The client has gone already.
                    self._welcome()
            elif events & selectors.EVENT_READ:
                self._read(key.data)
        for address, client in list(self._clients.items()):
            try:
                self._write(address, client)
            except OSError:
                self._drop(address)
        end = self._playback.end
        if self._playback.reached() >= end and all(
            it.position is None or (it.position >= end and not it.outbox)
            for it in self._clients.values()
        ):
            self._played.set()

    def _welcome(self) -> None:
        if self._is_tcp:
            stream, address = self._socket.accept()
            if len(self._clients) >= MOST_CLIENTS:
                stream.close()
                return
            stream.setblocking(False)
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            self._selector.register(stream, selectors.EVENT_READ, stream)
            self._clients[stream] = _Client(stream)
        else:
            data, address = self._socket.recvfrom(_READ_BYTES)
            client = self._clients.get(address) or _Client(None)
            self._obey(client, data)
            if client.outbox or client.position is not None:
                self._clients[address] = client
            if len(self._clients) > MOST_CLIENTS:  # One that has gone does not say so.
                self._drop(next(iter(self._clients)))

    def _read(self, stream: socket.socket) -> None:
        data = b""
        with suppress(OSError):
            data = stream.recv(_READ_BYTES)
        if data:
            self._obey(self._clients[stream], data)
        else:
            self._drop(stream)

    def _obey(self, client: _Client, data: bytes) -> None:
        for frame in client.splitter.feed(data)[0]:
            if kind_of(frame) != Kind.COMMAND or id_code_of(frame) != self._stream.id_code:
                continue
            command, second = int.from_bytes(body_of(frame)[:2]), int(time.time())
            if command == Command.STOP:
                client.position = None
            elif command == Command.START and client.position is None:
                client.position = self._playback.join()
            elif command == Command.HEADER:
                client.outbox.append(pack(Kind.HEADER, self._stream.id_code, _HEADER, second))
            elif kind := _CONFIGURATIONS.get(command):
                client.outbox += self._stream.configuration_frames(kind, second)

    def _write(self, address: Any, client: _Client) -> None:
        """A client is given more, and heard, only when it has taken all, so none costs memory."""
        if not client.outbox and client.position is not None:
            frames = self._playback.frames_from(client.position)
            client.position += len(frames)
            client.outbox += frames
        with suppress(BlockingIOError):
            if not client.stream:
                while client.outbox:
                    self._socket.sendto(client.outbox.popleft(), address)
            elif client.outbox:
                data = b"".join(client.outbox)
                client.outbox = deque([data])
                rest = data[client.stream.send(data) :]
                client.outbox = deque([rest] if rest else [])
        if client.stream:
            events = selectors.EVENT_WRITE if client.outbox else selectors.EVENT_READ
            self._selector.modify(client.stream, events, client.stream)
        elif client.position is None:
            self._drop(address)

    def _drop(self, address: Any) -> None:
        if stream := self._clients.pop(address).stream:
            self._selector.unregister(stream)
            stream.close()


def _listen(host: str, port: int, is_tcp: bool) -> socket.socket:
    family, address = first_address(host, port)
    if is_tcp:
        listener = socket.create_server(address, family=family)
    else:
        listener = socket.socket(family, socket.SOCK_DGRAM)
        try:
            listener.bind(address)
        except OSError:
            listener.close()
            raise
    listener.setblocking(False)
    return listener
