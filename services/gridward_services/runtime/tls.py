"""What a server needs before it may listen on an address."""

import logging
from typing import Any

import grpc

from gridward.errors import InvalidInputError
from gridward.wire.credentials import is_loopback, is_socket_file, read_authorities
from gridward_services.runtime.principals import read_principals
from gridward_services.runtime.settings import Settings

_log = logging.getLogger(__name__)


def credentials_for(address: str, settings: Settings) -> grpc.ServerCredentials | None:
    """None for plain text. Settings that would leave a server open are refused."""
    if is_socket_file(address):
        return None
    has_tls = bool(settings.tls_cert_file or settings.tls_key_file)
    is_mutual = bool(settings.tls_client_ca_file)
    if (is_mutual or not is_loopback(address)) and not (has_tls and settings.access_file):
        why = "mutual TLS is on" if is_mutual else f"{address} is not a loopback address"
        raise InvalidInputError(
            f"{why}, so the server needs TLS and authentication: set GRIDWARD_TLS_CERT_FILE, "
            "GRIDWARD_TLS_KEY_FILE and GRIDWARD_ACCESS_FILE"
        )
    if settings.access_file:
        read_principals(settings.access_file)
    if not has_tls:
        return None
    certificates = _Certificates(settings)
    return grpc.dynamic_ssl_server_credentials(
        certificates.if_changed(), certificates.renewed, is_mutual
    )


class _Certificates:
    """gRPC asks at each new connection, so a renewed certificate needs no restart."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._in_use: object = None

    def if_changed(self) -> Any:
        pair, path = self._settings.credentials.key_and_chain(), self._settings.tls_client_ca_file
        authorities = read_authorities(path) if path else None
        if pair is None or (pair, authorities) == self._in_use:
            return None
        self._in_use = pair, authorities
        return grpc.ssl_server_certificate_configuration([pair], authorities)

    def renewed(self) -> Any:
        try:
            return self.if_changed()
        except InvalidInputError as error:  # as between the writes of a certificate and its key
            _log.warning("keeping the present certificates: %s", error)
            return None
