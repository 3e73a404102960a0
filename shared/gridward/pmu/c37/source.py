"""Where a stream comes from, and how it is doing."""

from dataclasses import dataclass
from enum import StrEnum

from gridward.errors import InvalidInputError, require_between
from gridward.pmu.c37.frames import MOST_ID_CODE

MOST_PORT = 65_535


class Transport(StrEnum):
    """How commands and data travel."""

    TCP = "tcp"
    UDP = "udp"
    TCP_UDP = "tcp-udp"
    """Commands over TCP, and data over UDP to `listen_port`."""
    UDP_LISTEN = "udp-listen"
    """No commands: the device sends data and configurations to `listen_port` unasked."""

    @classmethod
    def named(cls, name: str) -> "Transport":
        """Refuse an unknown name, and list the known ones."""
        try:
            return cls(name.lower())
        except ValueError:
            message = f"transport must be one of {', '.join(cls)}, not '{name}'"
            raise InvalidInputError(message, "transport") from None


@dataclass(frozen=True)
class Source:
    """A PMU or a concentrator that sends one stream."""

    name: str
    host: str
    port: int = 4712
    id_code: int = 1
    """The stream's, which may differ from that of any PMU in it."""
    transport: Transport = Transport.TCP
    config_frame: int = 3
    """The one to ask for. A device that does not answer for 3 is asked for 2."""
    listen_port: int | None = None
    """The local port that UDP data comes to."""
    prefix: str = ""
    """Put before each channel's name, to tell apart devices that use the same names."""
    timeout_s: float = 5.0
    """After this long without data, or three frames' time if longer, it is connected anew."""

    def __post_init__(self) -> None:
        vars(self)["transport"] = Transport.named(self.transport)
        for name in ("name", "host"):
            if not getattr(self, name).strip():
                raise InvalidInputError(f"a source needs a {name}", name)
        require_between("port", self.port, 1, MOST_PORT)
        require_between("id_code", self.id_code, 0, MOST_ID_CODE)
        require_between("config_frame", self.config_frame, 2, 3)
        require_between("timeout_s", self.timeout_s, 0.1, 3600)
        if self.listen_port is not None:
            require_between("listen_port", self.listen_port, 1, MOST_PORT)
            if self.transport is Transport.TCP:
                raise InvalidInputError("transport tcp has no listen_port", "listen_port")
        elif self.transport in (Transport.TCP_UDP, Transport.UDP_LISTEN):
            message = f"transport {self.transport} needs a listen_port"
            raise InvalidInputError(message, "listen_port")


@dataclass(frozen=True)
class SourceStatus:
    """The counts run from the concentrator's start."""

    name: str
    connected: bool
    """Whether data frames have come over the present connection."""
    last_error: str
    """The latest trouble, which may be over. Empty if there was none."""
    frames: int
    """Intact data frames, whatever became of them."""
    bad_crc: int
    """Damaged frames, and stretches of bytes that were no frame."""
    late: int
    repeated: int
    dropped: int
    """For want of a configuration, for a clock that is ahead, or because the reader is slow."""


@dataclass(slots=True)
class Tally:
    """What a `SourceStatus` is taken from."""

    last_error: str = ""
    frames: int = 0
    bad_crc: int = 0
    late: int = 0
    repeated: int = 0
    dropped: int = 0
