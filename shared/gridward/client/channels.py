"""Channels. Any that may leave the machine use TLS, so a token never crosses a network in clear."""

import re
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import grpc

from gridward.wire.credentials import Credentials, is_loopback, is_socket_file, read_authorities


def open_channel(
    address: str, credentials: Credentials, options: Sequence[tuple[str, Any]]
) -> grpc.Channel:
    """On loopback, TLS is used if the credentials name any file of it."""
    if is_socket_file(address):
        return grpc.insecure_channel(address, options)
    numeric = re.sub("^localhost:", "127.0.0.1:", address)  # so that no resolver has a say
    if is_loopback(numeric) and not (credentials.ca_file or credentials.cert_file):
        channel = grpc.insecure_channel(numeric, options)
    else:
        trusted = read_authorities(credentials.ca_file) if credentials.ca_file else None
        key, chain = credentials.key_and_chain() or (None, None)
        tls = grpc.ssl_channel_credentials(trusted, key, chain)
        channel = grpc.secure_channel(address, tls, options)
    if credentials.token or credentials.token_file:
        return grpc.intercept_channel(channel, _Bearer(credentials))
    return channel


class _Bearer(
    grpc.UnaryUnaryClientInterceptor,
    grpc.UnaryStreamClientInterceptor,
    grpc.StreamUnaryClientInterceptor,
    grpc.StreamStreamClientInterceptor,
):
    """gRPC's own call credentials need TLS even on loopback, and start a thread for each call."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials

    def _intercept(
        self, continuation: Callable[[Any, Any], Any], details: Any, request: Any
    ) -> Any:
        header = ("authorization", f"Bearer {self._credentials.bearer()}")
        changed = details._asdict() | {"metadata": [*(details.metadata or ()), header]}
        return continuation(SimpleNamespace(**changed), request)

    intercept_unary_unary = intercept_unary_stream = _intercept  # type: ignore[assignment]
    intercept_stream_unary = intercept_stream_stream = _intercept  # type: ignore[assignment]
