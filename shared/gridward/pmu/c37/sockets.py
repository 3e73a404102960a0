"""Opens the sockets of a source."""

import socket
import threading
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass

from gridward.pmu.c37.source import Source, Transport

_DATAGRAM_BUFFER_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Sockets:
    """Open, and not blocking."""

    commands: socket.socket
    listener: socket.socket | None
    """Bound to `listen_port`, where anyone can send. It may carry the commands too."""
    peer: tuple[str, int]

    @property
    def each(self) -> list[socket.socket]:
        """The one or two that there are."""
        return list({self.commands, self.listener or self.commands})

    def send(self, frame: bytes) -> None:
        """To the device."""
        if self.commands is self.listener:
            self.commands.sendto(frame, self.peer)
        else:
            self.commands.sendall(frame)

    def close(self) -> None:
        """Close them all."""
        for it in self.each:
            it.close()


def open_in_background(source: Source) -> Future[Sockets]:
    """Looking a name up can block for long, and must hold up neither other sources nor an exit."""
    future: Future[Sockets] = Future()

    def run() -> None:
        try:
            future.set_result(_open(source))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name=f"c37-open-{source.name}", daemon=True).start()
    return future


def first_address(host: str, port: int) -> tuple[socket.AddressFamily, tuple[str, int]]:
    """IPv4 if the host has it: datagrams cannot try each address, and few devices have IPv6."""
    found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
    family, *_, address = min(found, key=lambda it: it[0] != socket.AF_INET)
    return family, (str(address[0]), port)


def _open(source: Source) -> Sockets:
    with ExitStack() as opened:

        def datagrams(family: socket.AddressFamily) -> socket.socket:
            new = opened.enter_context(socket.socket(family, socket.SOCK_DGRAM))
            new.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _DATAGRAM_BUFFER_BYTES)
            return new

        if source.transport in (Transport.TCP, Transport.TCP_UDP):
            commands = socket.create_connection((source.host, source.port), source.timeout_s)
            opened.enter_context(commands)
        else:
            family, address = first_address(source.host, source.port)
            commands = datagrams(family)
            commands.connect(address)  # Sends nothing, and finds the interface to the device.
        local, peer = commands.getsockname(), commands.getpeername()
        listener = None
        if source.listen_port:
            listener = datagrams(commands.family)
            listener.bind((local[0], source.listen_port))
            if source.transport is not Transport.TCP_UDP:
                commands.close()
                commands = listener
        sockets = Sockets(commands, listener, peer)
        for it in sockets.each:
            it.setblocking(False)
        opened.pop_all()
        return sockets
