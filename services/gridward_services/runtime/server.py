"""A gRPC server with reflection, and health on a port of its own."""

import asyncio
import tempfile
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Protocol

import grpc
from google.protobuf import descriptor_pool
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse
from grpc_reflection.v1alpha import reflection

from gridward.errors import UnavailableError
from gridward.wire.credentials import is_socket_file
from gridward.wire.limits import MAX_MESSAGE_BYTES
from gridward_services.runtime.interceptor import Interceptor
from gridward_services.runtime.resources import Resources
from gridward_services.runtime.tls import credentials_for

Run = Callable[[Coroutine[Any, Any, Any]], Any]

READY = "ready"
"""The health check of readiness. That of liveness has an empty name."""
_FLUSH_S = 1.0
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server would silently share the port
    ("grpc.keepalive_time_ms", 30_000),  # so that a vanished caller gives up its streams
    # New calls then find new replicas. Streams that are open keep their connection.
    ("grpc.max_connection_age_ms", 180_000),
]
_MAX_HEALTH_REQUEST_BYTES = 1024


class Mount(Protocol):
    """Adds a service to a server, and returns the full names of what it added."""

    def __call__(self, server: grpc.aio.Server, resources: Resources) -> Sequence[str]: ...


class Listening(NamedTuple):
    """Where a server can be reached. Port 0 has been replaced by the one chosen."""

    address: str
    health_address: str | None
    metrics_address: str | None = None


@contextmanager
def serving(
    mounts: Mapping[str, Mount], resources: Resources, address: str, health_address: str | None
) -> Iterator[Listening]:
    """Serve from a background thread until the block ends, and then stop gracefully."""
    settings = resources.settings
    tls, interceptor = credentials_for(address, settings), Interceptor(settings)
    with ExitStack() as stack:
        stack.callback(interceptor.close)
        run = stack.enter_context(_event_loop())
        checks, health_address = stack.enter_context(_health(run, health_address))
        server = run(_new_server([interceptor], MAX_MESSAGE_BYTES))
        address = own = _listen(server, address, tls)
        resources.is_private = is_socket_file(address)
        if len(mounts) > 1 and not resources.is_private:
            # Services in one process need no credentials for each other.
            own = _listen(server, stack.enter_context(private_socket()))
        stack.callback(lambda: run(server.stop(_FLUSH_S)))
        resources.local_addresses = dict.fromkeys(mounts, own)
        names = list(
            dict.fromkeys(name for mount in mounts.values() for name in mount(server, resources))
        )
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        reflection.enable_server_reflection(
            [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        run(server.start())
        stack.callback(lambda: run(interceptor.admission.drain(settings.shutdown_grace_s)))
        for callback in resources.before_shutdown:
            stack.callback(callback)
        stack.enter_context(_ready(run, checks, [READY, *names]))
        yield Listening(address, health_address)


@contextmanager
def serving_health(address: str | None) -> Iterator[Callable[[], None]]:
    """For a process with no services. Gives the function that marks it ready."""
    with _event_loop() as run, _health(run, address) as (checks, _):
        yield lambda: run(checks.set(READY, HealthCheckResponse.SERVING))


@contextmanager
def private_socket() -> Iterator[str]:
    """An address that only this user can open."""
    with tempfile.TemporaryDirectory(prefix="gridward-", dir="/tmp") as folder:
        yield f"unix:{folder}/socket"


@contextmanager
def _health(run: Run, address: str | None) -> Iterator[tuple[Any, str | None]]:
    """Alive but not yet ready. Its own port, if it has one, is plain and serves nothing else."""
    checks = health.aio.HealthServicer()
    run(checks.set(READY, HealthCheckResponse.NOT_SERVING))
    with ExitStack() as stack:
        if address:
            server = run(_new_server([], _MAX_HEALTH_REQUEST_BYTES))
            address = _listen(server, address)
            health_pb2_grpc.add_HealthServicer_to_server(checks, server)
            health_alone = descriptor_pool.DescriptorPool()
            health_alone.AddSerializedFile(health_pb2.DESCRIPTOR.serialized_pb)
            reflection.enable_server_reflection([health.SERVICE_NAME], server, health_alone)
            run(server.start())
            stack.callback(lambda: run(server.stop(0)))
        yield checks, address


@contextmanager
def _ready(run: Run, checks: Any, names: Sequence[str]) -> Iterator[None]:
    for name in names:
        run(checks.set(name, HealthCheckResponse.SERVING))
    try:
        yield
    finally:
        for name in names:
            run(checks.set(name, HealthCheckResponse.NOT_SERVING))


@contextmanager
def _event_loop() -> Iterator[Run]:
    """An event loop on its own thread. Gives a function that runs a coroutine there."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="grpc", daemon=True)
    thread.start()
    try:
        yield lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


async def _new_server(
    interceptors: Sequence[grpc.aio.ServerInterceptor], max_request_bytes: int
) -> grpc.aio.Server:
    options = [*_OPTIONS, ("grpc.max_receive_message_length", max_request_bytes)]
    return grpc.aio.server(interceptors=interceptors, options=options)


def _listen(
    server: grpc.aio.Server, address: str, tls: grpc.ServerCredentials | None = None
) -> str:
    try:
        port = server.add_secure_port(address, tls) if tls else server.add_insecure_port(address)
    except RuntimeError:
        raise UnavailableError(f"cannot listen on {address}; is the port in use?") from None
    return f"{address.removesuffix(':0')}:{port}" if address.endswith(":0") else address
