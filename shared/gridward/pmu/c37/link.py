"""Keeps one source connected."""

import random
import selectors
import socket
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from gridward.pmu.c37.frames import Command, Kind, Splitter, pack
from gridward.pmu.c37.session import Session
from gridward.pmu.c37.sockets import Sockets, open_in_background
from gridward.pmu.c37.source import Source, Tally, Transport

_FIRST_DELAY_S = 0.25
_MOST_DELAY_S = 10.0
_SILENT_FRAMES = 3
_READ_BYTES = 2**16
_DATAGRAMS_AT_ONCE = 64


def retry_delay_s(failures: int) -> float:
    """Doubles up to a cap, with jitter, so that clients do not return all at once."""
    return min(_FIRST_DELAY_S * 2.0 ** min(failures, 20), _MOST_DELAY_S) * random.uniform(0.5, 1)


def _close_if_opened(opening: Future[Sockets]) -> None:
    if not opening.exception():
        opening.result().close()


class Link:
    """Its sockets' keys in the selector hold the link, and a function of the time that reads."""

    def __init__(
        self, source: Source, session: Session, tally: Tally, selector: selectors.BaseSelector
    ) -> None:
        self._source, self._session, self._tally, self._selector = source, session, tally, selector
        self._opening: Future[Sockets] | None = None
        self._sockets: Sockets | None = None
        self._failures = 0
        self._retry_at = self._opened_at = self._listened_from = 0.0
        self._has_failed = False

    @property
    def is_starting(self) -> bool:
        """Whether its first attempt has yet to bring data, or to fail."""
        return not (self._has_failed or self._session.is_flowing)

    def excuse(self, now: float) -> None:
        """It is not being read, so its silence is no fault."""
        self._listened_from = now

    def tend(self, now: float) -> None:
        """Connect, ask or give up, as is due."""
        try:
            if self._sockets:
                self._converse(self._sockets, now)
            elif not self._opening:
                if now >= self._retry_at:
                    self._opening = open_in_background(self._source)
            elif self._opening.done():
                opened, self._opening = self._opening, None
                self._adopt(opened.result(), now)
        except (OSError, UnicodeError) as error:  # The second is from an impossible host name.
            self._fail(error, now)

    def close(self) -> None:
        """Tell the device to stop, since over UDP it would never notice."""
        if self._opening:
            self._opening.add_done_callback(_close_if_opened)
        if self._sockets:
            if self._source.transport is not Transport.UDP_LISTEN:
                with suppress(OSError):
                    self._send(self._sockets, Command.STOP)
            for it in self._sockets.each:
                self._selector.unregister(it)
            self._sockets.close()
        self._opening = self._sockets = None
        self._session.restart()

    def _adopt(self, sockets: Sockets, now: float) -> None:
        self._sockets = sockets
        self._opened_at = self._listened_from = now
        for it in sockets.each:
            read = self._read_stream if it.type == socket.SOCK_STREAM else self._read_datagrams
            self._selector.register(it, selectors.EVENT_READ, (self, partial(read, it, Splitter())))
        self._converse(sockets, now)

    def _converse(self, sockets: Sockets, now: float) -> None:
        session, source = self._session, self._source
        if command := session.command(now):
            self._send(sockets, command)
        silent_s = now - max(session.data_at, self._listened_from)
        if silent_s <= source.timeout_s:
            return
        if session.configuration and silent_s <= _SILENT_FRAMES * session.configuration.period_s:
            return
        lack = f"no {session.lack} with id code {source.id_code} came for {silent_s:.1f} s"
        if source.transport is Transport.UDP_LISTEN:
            # Listening anew would gain nothing, and could miss the one configuration a minute.
            self._listened_from, self._has_failed = now, True
            self._tally.last_error = session.explained(lack)
            session.restart()
        else:
            raise TimeoutError(lack)

    def _send(self, sockets: Sockets, command: Command) -> None:
        body = command.to_bytes(2)
        sockets.send(pack(Kind.COMMAND, self._source.id_code, body, int(time.time())))

    def _read_stream(self, stream: socket.socket, splitter: Splitter, now: float) -> None:
        try:
            if not (data := stream.recv(_READ_BYTES)):
                raise ConnectionError("the device closed the connection")
        except BlockingIOError:
            return
        except OSError as error:
            self._fail(error, now)
        else:
            self._take(splitter, data, now)

    def _read_datagrams(self, datagrams: socket.socket, splitter: Splitter, now: float) -> None:
        for _ in range(_DATAGRAMS_AT_ONCE):
            try:
                data, sender = datagrams.recvfrom(_READ_BYTES)
            except BlockingIOError:
                return
            except OSError as error:
                self._fail(error, now)
                return
            if self._sockets and sender[0] == self._sockets.peer[0]:
                self._take(splitter, data, now)
            else:
                self._session.complain(f"datagrams from {sender[0]} are ignored")

    def _take(self, splitter: Splitter, data: bytes, now: float) -> None:
        frames, damaged = splitter.feed(data)
        if damaged:
            self._tally.bad_crc += damaged
            self._session.complain("it sent bytes that are no intact C37.118 frame")
        for frame in frames:
            self._session.receive(frame, now)

    def _fail(self, error: Exception, now: float) -> None:
        if not (self._sockets or self._opening) and now < self._retry_at:
            return  # Its other socket failed just before.
        cause = self._session.explained(getattr(error, "strerror", None) or str(error))
        self._tally.last_error = f"{self._source.host}:{self._source.port}: {cause}"
        # Only a connection that lasted earns a quick retry.
        if self._session.data_at - self._opened_at > self._source.timeout_s:
            self._failures = 0
        self._retry_at = now + retry_delay_s(self._failures)
        self._failures += 1
        self._has_failed = True
        self.close()
