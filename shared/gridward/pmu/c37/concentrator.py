"""Receives several streams at once, and gives their frames aligned by timestamp."""

import selectors
import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Self

from gridward.errors import InvalidInputError, require_between, some_of
from gridward.pmu.c37.alignment import Aligner
from gridward.pmu.c37.backlog import Backlog, Layout
from gridward.pmu.c37.configuration import Configuration
from gridward.pmu.c37.decoding import Decoder, absent_frame
from gridward.pmu.c37.feed import Feed
from gridward.pmu.c37.link import Link
from gridward.pmu.c37.naming import joined_channels
from gridward.pmu.c37.session import Session
from gridward.pmu.c37.source import Source, SourceStatus, Tally
from gridward.pmu.recording import Channel, Recording

MOST_SOURCES = 2000
_START_WITHIN_S = 3.0
_TEND_EVERY_S = 0.02
USUAL_GATHER_S = 0.002
_LONGEST_TURN_S = 0.5


def require_usable(sources: Sequence[Source], wait_s: float) -> None:
    """Refuse what a concentrator would."""
    require_between("the number of sources", len(sources), 1, MOST_SOURCES)
    require_between("wait_s", wait_s, 0, 60)
    if twice := [name for name, uses in Counter(it.name for it in sources).items() if uses > 1]:
        raise InvalidInputError(f"several sources are called {some_of(twice)}", "sources")


class Concentrator:
    """Inside `with`, a thread keeps the sources connected, and `read` takes what it has aligned.

    An instant waits `wait_s` for the sources that lag, and `backlog_s` of frames wait for `read`.
    The sockets rest for `gather_s` between turns: one turn for many frames costs less than many.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        wait_s: float = 0.1,
        backlog_s: float = 30.0,
        gather_s: float = USUAL_GATHER_S,
    ) -> None:
        require_usable(sources, wait_s)
        require_between("backlog_s", backlog_s, 0.1, 3600)
        require_between("gather_s", gather_s, 0, _LONGEST_TURN_S / 2)
        self._gather_s = gather_s
        self._aligner, self._backlog = Aligner(wait_s), Backlog(backlog_s)
        self._sources = {Feed(Tally()): source for source in sources}
        self._sessions = {
            feed: Session(
                source, feed.tally, partial(self._configure, feed), partial(self._aligner.add, feed)
            )
            for feed, source in self._sources.items()
        }
        self._absent: dict[Feed, bytes] = {}
        self._layout: Layout | None = None
        self._channels: tuple[Channel, ...] = ()
        self._has_started = False
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="c37-concentrator", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._backlog.close()
        self._thread.join()

    def read(self, timeout_s: float | None = None) -> Recording:
        """The frames released since the last call, in rising time, or none after the timeout.

        It stops short of a change of configuration, and of a step back of the sources' clocks: the
        next call starts there. `channels` is the same object until it differs.
        """
        return self._backlog.take(timeout_s)

    def status(self) -> tuple[SourceStatus, ...]:
        """In the order of the sources."""
        return tuple(
            SourceStatus(
                source.name,
                self._sessions[feed].is_flowing,
                **asdict(replace(feed.tally, dropped=feed.tally.dropped + self._backlog.dropped)),
            )
            for feed, source in self._sources.items()
        )

    def _run(self) -> None:
        with selectors.DefaultSelector() as selector:
            links = {
                Link(source, self._sessions[feed], feed.tally, selector): feed
                for feed, source in self._sources.items()
            }
            try:
                self._serve(selector, links)
            except Exception as error:
                self._backlog.close(error)
            finally:
                for link in links:
                    link.close()

    def _serve(self, selector: selectors.BaseSelector, links: dict[Link, Feed]) -> None:
        # This clock stops while the sockets go unread, so that no source is blamed for the delay.
        now = tend_at = 0.0
        turn_from = time.monotonic()
        while not self._stop.is_set():
            ready = selector.select(_TEND_EVERY_S / 2)
            turn_from, before = time.monotonic(), turn_from
            now += min(turn_from - before, _LONGEST_TURN_S)
            for key, _ in ready:
                link, read = key.data
                if links[link].waiting < self._aligner.most_waiting:
                    read(now)
                else:
                    links[link].heard_at = now
                    link.excuse(now)
            if now >= tend_at:
                tend_at = now + _TEND_EVERY_S
                for link in links:
                    link.tend(now)
            if not self._has_started:
                self._has_started = now > _START_WITHIN_S or not any(it.is_starting for it in links)
            self._release(now)
            held_from = time.monotonic()
            self._backlog.wait_for_room()
            turn_from += time.monotonic() - held_from
            time.sleep(self._gather_s)

    def _configure(self, feed: Feed, configuration: Configuration, now: float) -> None:
        if feed in self._absent:
            self._release(now)
        self._aligner.configure(feed, configuration, now)
        self._absent[feed] = absent_frame(configuration)
        self._layout = None

    def _release(self, now: float) -> None:
        if not self._has_started or not (slots := list(self._aligner.release(now, time.time()))):
            return
        self._layout = self._layout or self._new_layout()
        rows = [(time_s, b"".join((self._absent | slot).values())) for time_s, slot in slots]
        self._backlog.put(self._layout, rows)

    def _new_layout(self) -> Layout:
        sources = {feed: it for feed, it in self._sources.items() if feed in self._absent}
        self._absent = {feed: self._absent[feed] for feed in sources}
        channels = joined_channels(
            {
                source.name: [
                    replace(it, name=source.prefix + it.name) for it in feed.configuration.channels
                ]
                for feed, source in sources.items()
            }
        )
        if channels != self._channels:
            self._channels = channels
        decoder = Decoder([feed.configuration for feed in sources])
        return Layout(self._channels, decoder, self._aligner.period_s)
