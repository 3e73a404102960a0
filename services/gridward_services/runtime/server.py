"""A gRPC server with reflection, and health on a port of its own."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Protocol, TypeVar

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from gridward.errors import UnavailableError
from gridward.wire.limits import MAX_MESSAGE_BYTES
from gridward_services.runtime.interceptor import Interceptor
from gridward_services.runtime.resources import Resources

Result = TypeVar("Result")

_GRACE_S = 1.0
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server would silently share the port
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
]


class Mount(Protocol):
    """Adds a service to a server, and returns the full names of what it added."""

    def __call__(self, server: grpc.aio.Server, resources: Resources) -> Sequence[str]: ...


class Listening(NamedTuple):
    """Where a server can be reached. Port 0 has been replaced by the one chosen."""

    address: str
    health_address: str | None


@contextmanager
def serving(
    mounts: Mapping[str, Mount], resources: Resources, address: str, health_address: str | None
) -> Iterator[Listening]:
    """Serve from a background thread until the block ends."""
    interceptor = Interceptor()
    with ExitStack() as stack:
        stack.callback(interceptor.close)
        run = stack.enter_context(_event_loop())

        def listen(wanted: str) -> tuple[grpc.aio.Server, str]:
            server, bound = run(_bind(wanted, interceptor))
            stack.callback(lambda: run(server.stop(_GRACE_S)))
            return server, bound

        server, address = listen(address)
        resources.local_addresses = dict.fromkeys(mounts, address)
        names = list(
            dict.fromkeys(name for mount in mounts.values() for name in mount(server, resources))
        )
        run(_start(server, names, names))
        if health_address:
            health_server, health_address = listen(health_address)
            run(_start(health_server, [], names))
        for callback in resources.before_shutdown:
            stack.callback(callback)
        yield Listening(address, health_address)


@contextmanager
def _event_loop() -> Iterator[Callable[[Coroutine[Any, Any, Result]], Result]]:
    """An event loop on its own thread. Gives a function that runs a coroutine there."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="grpc", daemon=True)
    thread.start()
    try:
        yield lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


async def _bind(address: str, interceptor: Interceptor) -> tuple[grpc.aio.Server, str]:
    server = grpc.aio.server(interceptors=[interceptor], options=_OPTIONS)
    try:
        port = server.add_insecure_port(address)
    except RuntimeError:
        raise UnavailableError(f"cannot listen on {address}; is the port in use?") from None
    return server, f"{address.removesuffix(':0')}:{port}" if address.endswith(":0") else address


async def _start(server: grpc.aio.Server, served: Sequence[str], healthy: Sequence[str]) -> None:
    checks = health.aio.HealthServicer()
    for name in healthy:
        await checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [*served, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    await server.start()
