"""What a caller presents and trusts, and which addresses never leave the machine."""

import ipaddress
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from gridward.errors import InvalidInputError

_TOKEN = re.compile(rb"[!-~]{1,1024}")


@dataclass(frozen=True, kw_only=True)
class Credentials:
    """A token, a certificate for mutual TLS, or both. The files of TLS are in PEM form."""

    token: str = field(default="", repr=False)
    token_file: Path | str | None = field(default=None, repr=False)
    """Read for each call, so that a token can be replaced."""
    ca_file: Path | str | None = None
    """Who may sign a server's certificate. By default, the public authorities."""
    cert_file: Path | str | None = None
    key_file: Path | str | None = field(default=None, repr=False)
    is_a_services: bool = False
    """Their refusal is then an outage, so that the service's caller does not take it as theirs."""

    def bearer(self) -> str:
        """The token as it stands. No error shows it."""
        if self.token and self.token_file:
            raise InvalidInputError("give a token or a token file, not both")
        given = _read(self.token_file, "token") if self.token_file else self.token.encode()
        if not _TOKEN.fullmatch(token := given.strip()):
            raise InvalidInputError("a token is one word of ASCII, as `gridward access add` gives")
        return token.decode()

    def key_and_chain(self) -> tuple[bytes, bytes] | None:
        """This process's own, if it has them."""
        if not (self.cert_file or self.key_file):
            return None
        if not (self.cert_file and self.key_file):
            raise InvalidInputError("TLS needs both a certificate file and its key file")
        pair = _read(self.key_file, "TLS key"), _read(self.cert_file, "TLS certificate")
        try:  # gRPC would say only that it cannot listen or connect
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(
                self.cert_file, self.key_file, password=""
            )
        except OSError:
            raise InvalidInputError(
                f"{self.cert_file} and the TLS key file are not a PEM certificate and its "
                "unencrypted key"
            ) from None
        return pair


def read_authorities(path: Path | str) -> bytes:
    """A file of the certificates that may sign others."""
    content = _read(path, "certificate authority")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError:
        raise InvalidInputError(f"{path} holds no PEM certificate") from None
    return content


def is_socket_file(address: str) -> bool:
    """Whether file permissions guard an address."""
    return address.startswith("unix:")


def is_loopback(address: str) -> bool:
    """Only `IP:port` can be: a name, or another of gRPC's forms, could lead anywhere."""
    host, _, port = address.rpartition(":")
    try:
        return port.isdigit() and ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def _read(path: Path | str, what: str) -> bytes:
    """The path is not shown, because a secret set in its place by mistake would be."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InvalidInputError(f"cannot read the {what} file: {error.strerror}") from None
