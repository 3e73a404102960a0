"""The conversation with one device: what to ask, and which of its frames can be decoded."""

import math
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from gridward.errors import GridwardError
from gridward.pmu.c37.configuration import Configuration
from gridward.pmu.c37.configuration_frames import ConfigurationReader
from gridward.pmu.c37.frames import Command, Kind, id_code_of, kind_of
from gridward.pmu.c37.source import Source, Tally, Transport

_ASK_AGAIN_S = 0.5
_LEAST_ASKING_GAP_S = 0.2
_TRIES_OF_A_THIRD = 2
_TRIES_OF_A_KNOWN_THIRD = 6
_MOST_HELD_FRAMES = 256
_CHANGE_BIT = 0x04
# From STAT's high byte. Some concentrators fill an absent PMU's with ones.
_CHANGE_FLAGS = bytes(byte != 0xFF and bool(byte & _CHANGE_BIT) for byte in range(256))
_DATA = Kind.DATA.value


class Session:
    """Passes a data frame on only while the configuration is known to be current."""

    def __init__(
        self,
        source: Source,
        tally: Tally,
        on_configuration: Callable[[Configuration, float], None],
        on_data: Callable[[bytes, float], None],
    ) -> None:
        self._source, self._tally = source, tally
        self._on_configuration, self._on_data = on_configuration, on_data
        self._can_ask = source.transport is not Transport.UDP_LISTEN
        self.configuration: Configuration | None = None
        self._is_third = self._shuns_third = self._is_answered = False
        self._frame_bytes = self._tries = 0
        self._stat_bytes: Callable[[bytes], Any] = itemgetter(0)
        self._held: list[bytes] = []
        self.restart()

    def restart(self) -> None:
        """For a new connection, behind which anything may have changed."""
        # Some devices hang up when asked for CFG-3.
        self._shuns_third = self._tries > 0 and not self._is_answered and not self._shuns_third
        self._reader = ConfigurationReader()
        self._is_answered = self._asked_second = self.is_flowing = False
        self._change_flags: bytes | None = None
        self._asked_at = self._due_at = self.data_at = -math.inf
        self._is_current, self._tries = False, 0
        self._complaint = ""
        self._drop_held()

    def complain(self, trouble: str) -> None:
        """Note what does not end the connection."""
        self._complaint = self._tally.last_error = trouble

    def explained(self, failure: str) -> str:
        """With the likely cause, if no data ever came."""
        return (
            f"{failure}; {self._complaint}" if self._complaint and not self.is_flowing else failure
        )

    @property
    def lack(self) -> str:
        """What it is waiting for."""
        return "data" if self._is_current else "configuration"

    def command(self, now: float) -> Command | None:
        """One at a time, since some devices read no more. It is repeated until it works."""
        if not self._can_ask or now < self._due_at or (self._is_current and self.is_flowing):
            return None
        self._due_at = now + _ASK_AGAIN_S
        if self._is_current:
            return Command.START
        self._asked_at = now
        self._tries += 1
        self._asked_second = (
            self._source.config_frame == 2
            or self._shuns_third
            or (self._is_answered and not self._is_third)
            or self._tries > (_TRIES_OF_A_KNOWN_THIRD if self._is_third else _TRIES_OF_A_THIRD)
        )
        return Command.CONFIG_2 if self._asked_second else Command.CONFIG_3

    def receive(self, frame: bytes, now: float) -> None:
        """Take an intact frame."""
        kind = kind_of(frame)
        if id_code_of(frame) != self._source.id_code:
            self.complain(f"it sends id code {id_code_of(frame)}, not {self._source.id_code}")
        elif kind == _DATA:
            self._tally.frames += 1
            self._take_data(frame, now)
        elif kind in (Kind.CONFIG_2, Kind.CONFIG_3):
            try:
                configuration = self._reader.read(frame)
            except GridwardError as error:
                self.complain(str(error))
                configuration = None
                self._doubt()
            if configuration:
                self._take_configuration(configuration, kind == Kind.CONFIG_3, now)

    def _take_data(self, frame: bytes, now: float) -> None:
        if len(frame) != self._frame_bytes:
            if self._is_current:
                self.complain("a data frame does not fit the configuration")
            self._tally.dropped += 1
            self._doubt()
            return
        # The bit rises after a change in the 2005 standard, and falls at one in that of 2011.
        flags = bytes(self._stat_bytes(frame)).translate(_CHANGE_FLAGS)
        if flags != self._change_flags:
            if self._change_flags is not None:
                self._doubt()
            self._change_flags = flags
        if self._is_current:
            self.is_flowing, self.data_at = True, now
            self._on_data(frame, now)
        elif len(self._held) < _MOST_HELD_FRAMES:
            self._held.append(frame)
        else:
            self._tally.dropped += 1

    def _take_configuration(self, new: Configuration, is_third: bool, now: float) -> None:
        says_less = self._is_third and not is_third
        if says_less and self._can_ask and not self._is_current:
            if not self._asked_second:
                return
            says_less = False
        if self.configuration is None or new.replaces(self.configuration, says_less):
            if says_less and self._can_ask:
                self._doubt()  # To keep the long names, and the scales, ask for the new CFG-3.
                return
            self._drop_held()
            self.configuration, self._frame_bytes = new, new.frame_bytes
            self._is_third, self._change_flags = is_third, None
            # One more offset, so that a single PMU gives a tuple too.
            self._stat_bytes = itemgetter(0, *new.block_offsets[:-1])
            self._on_configuration(new, now)
        if not self._is_current:
            self._due_at = now
        self._is_current = self._is_answered = True
        self._tries, self._asked_second = 0, False
        for frame in self._held:
            self.data_at = now
            self._on_data(frame, now)
        self._held.clear()

    def _doubt(self) -> None:
        if self._is_current:
            self._is_current, self._due_at = False, self._asked_at + _LEAST_ASKING_GAP_S

    def _drop_held(self) -> None:
        self._tally.dropped += len(self._held)
        self._held.clear()
