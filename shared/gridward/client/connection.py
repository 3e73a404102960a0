"""Calls on one channel, with their errors turned back into the library's."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import grpc
from google.rpc import status_pb2
from grpc_status import rpc_status

from gridward.client.channels import open_channel
from gridward.errors import (
    GridwardError,
    PermissionDeniedError,
    UnauthenticatedError,
    UnavailableError,
)
from gridward.wire.credentials import Credentials
from gridward.wire.limits import MAX_MESSAGE_BYTES
from gridward.wire.status import from_status

Response = TypeVar("Response")

_REFUSALS = (UnauthenticatedError, PermissionDeniedError)
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # Otherwise an http_proxy variable would carry even loopback traffic off the machine.
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_reconnect_backoff_ms", 2000),
]


class Connection:
    """A channel to one address. Calls have a deadline; streams stay open as long as they like."""

    def __init__(self, address: str, timeout_s: float, credentials: Credentials) -> None:
        self.channel = open_channel(address, credentials, _OPTIONS)
        self._address, self._timeout_s, self._credentials = address, timeout_s, credentials

    def call(self, method: Callable[..., Response], request: object) -> Response:
        """Make a call that has one response."""
        with self._translated():
            return method(request, timeout=self._timeout_s)

    def stream(self, responses: Iterable[Response]) -> Iterator[Response]:
        """Read a call's responses, and cancel it if the reader stops early."""
        try:
            with self._translated():
                yield from responses
        finally:
            responses.cancel()  # type: ignore[attr-defined]

    def pages(self, method: Callable[..., Response], request: Any) -> Iterator[Response]:
        """Every page of a list."""
        while True:
            page = self.call(method, request)
            yield page
            request.page_token = page.next_page_token  # type: ignore[attr-defined]
            if not request.page_token:
                return

    def close(self) -> None:
        """Close the channel."""
        self.channel.close()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise self._library_error(error) from None

    def _library_error(self, call: Any) -> GridwardError:
        if call.code() == grpc.StatusCode.UNIMPLEMENTED:
            return UnavailableError(
                f"{self._address} does not serve this method. If its service runs apart, give that "
                "address too, as in GRIDWARD_TRAINING_ADDRESS"
            )
        error = from_status(
            rpc_status.from_call(call)
            or status_pb2.Status(
                code=call.code().value[0], message=f"{self._address}: {call.details()}"
            )
        )
        if self._credentials.is_a_services and isinstance(error, _REFUSALS):
            return UnavailableError(
                f"{self._address} refused this service's own credential: {error}"
            )
        return error
