"""Admits each call, runs plain methods off the event loop, and turns errors into statuses."""

import asyncio
import contextvars
import inspect
import logging
import threading
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc_status import rpc_status

from gridward.errors import (
    CancelledError,
    GridwardError,
    InvalidInputError,
    PermissionDeniedError,
    UnauthenticatedError,
    UnavailableError,
)
from gridward.interruption import interruptible
from gridward.v1.access_pb2 import TRAFFIC_ENDLESS
from gridward.wire.credentials import is_socket_file
from gridward.wire.status import to_status
from gridward_services.runtime.access import ANYONE, CALLER, Authenticator, caller
from gridward_services.runtime.admission import Admission
from gridward_services.runtime.logs import logged_as, logging_for, request_id_of
from gridward_services.runtime.metrics import observed_call
from gridward_services.runtime.rules import Rule, roles_of_fields, rule_for
from gridward_services.runtime.settings import Settings

_log = logging.getLogger(__name__)
_THREADS_PER_SERVICE = 8
_RECHECK_INTERVAL_S = 1.0


class Interceptor(grpc.aio.ServerInterceptor):
    """Each service has its own threads, so that one waiting on another cannot deadlock with it."""

    def __init__(self, settings: Settings) -> None:
        self.admission = Admission(settings)
        self._authenticator = Authenticator(settings.access_file)
        self._stall_timeout_s = settings.stall_timeout_s
        self._threads: dict[str, ThreadPoolExecutor] = defaultdict(
            lambda: ThreadPoolExecutor(_THREADS_PER_SERVICE)
        )

    def close(self) -> None:
        """Let the threads go."""
        for threads in self._threads.values():
            threads.shutdown(cancel_futures=True)

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        handler, path = await continuation(handler_call_details), handler_call_details.method
        if handler is None:
            return None

        async def call(_: object, context: Any) -> Any:
            with logging_for(request_id=request_id_of(handler_call_details.invocation_metadata)):
                async with _errors_as_statuses(context, path):
                    with observed_call(path, is_timed=not handler.response_streaming):
                        return await self._admit(handler, path, context)

        # To gRPC every request is a stream, so that none is read before its call is admitted.
        shape = "stream_stream" if handler.response_streaming else "stream_unary"
        return getattr(grpc, f"{shape}_rpc_method_handler")(
            call, handler.request_deserializer, handler.response_serializer
        )

    async def _admit(self, handler: Any, path: str, context: Any) -> Any:
        rule, service = rule_for(path), path.split("/")[1]
        self._authorize(path, rule, context)
        is_own = is_socket_file(context.peer())
        async with self.admission.slot(service, rule.traffic, is_own=is_own):
            with _abandoned_at_exit():
                return await self._serve(handler, path, rule, context)

    def _authorize(self, path: str, rule: Rule, context: Any) -> None:
        principal = self._authenticator.identify(context) if rule.roles else ANYONE
        principal.require(rule.roles, path.rpartition("/")[2])
        CALLER.set(principal)

    async def _serve(self, handler: Any, path: str, rule: Rule, context: Any) -> Any:
        method = (
            handler.unary_unary
            or handler.unary_stream
            or handler.stream_unary
            or handler.stream_stream
        )
        if handler.request_streaming:
            request = self._requests(rule, context)
        elif (request := await self._read(context, self._stall_timeout_s)) is grpc.aio.EOF:
            raise InvalidInputError("the call has no request")
        if inspect.isasyncgenfunction(method):
            return await self._send(method(request, context), path, rule, context)
        if inspect.iscoroutinefunction(method):
            return await method(request, context)
        threads = self._threads[path.split("/")[1]]
        work = threads.submit(contextvars.copy_context().run, method, request, context)
        return await asyncio.wrap_future(work)

    async def _requests(self, rule: Rule, context: Any) -> AsyncIterator[Any]:
        patience_s = None if rule.traffic == TRAFFIC_ENDLESS else self._stall_timeout_s
        while (request := await self._read(context, patience_s)) is not grpc.aio.EOF:
            yield request

    async def _read(self, context: Any, patience_s: float | None) -> Any:
        try:
            async with asyncio.timeout(patience_s):
                request = await context.read()
        except DecodeError:
            raise InvalidInputError("the request is not a valid message") from None
        except TimeoutError:
            raise UnavailableError(f"the caller sent nothing for {patience_s:g} s") from None
        if request is not grpc.aio.EOF:
            caller().require(roles_of_fields(request), "this request")
        return request

    async def _send(self, responses: Any, path: str, rule: Rule, context: Any) -> None:
        """The next response is made only once the last has been taken, so none pile up."""
        checked_at_s = time.monotonic()
        async with aclosing(responses):
            async for response in responses:
                if time.monotonic() - checked_at_s > _RECHECK_INTERVAL_S:
                    self._authorize(path, rule, context)  # a revocation ends open streams too
                    checked_at_s = time.monotonic()
                try:
                    async with asyncio.timeout(self._stall_timeout_s):
                        await context.write(response)
                except TimeoutError:
                    raise UnavailableError(
                        f"the caller read nothing for {self._stall_timeout_s:g} s"
                    ) from None


@contextmanager
def _abandoned_at_exit() -> Iterator[None]:
    """gRPC cancels the task of a call whose caller has gone. Its threads stop at a checkpoint."""
    ended = threading.Event()

    def check() -> None:
        if ended.is_set():
            raise CancelledError("the call has ended")

    try:
        with interruptible(check):
            yield
    finally:
        ended.set()


@asynccontextmanager
async def _errors_as_statuses(context: Any, path: str) -> AsyncIterator[None]:
    try:
        yield
    except grpc.aio.BaseError:
        raise
    except NotImplementedError:
        await context.abort(grpc.StatusCode.UNIMPLEMENTED, f"{path} is not supported")
    except GridwardError as error:
        is_intruding = isinstance(error, UnauthenticatedError | PermissionDeniedError)
        level = logging.WARNING if is_intruding else logging.INFO
        _log.log(level, "refused %s from %s: %s", path, context.peer(), error)
        await context.abort_with_status(rpc_status.to_status(to_status(error)))
    except Exception:
        _log.exception("%s crashed", path)
        status = to_status(
            GridwardError(f"internal error; the server's log has it, as {logged_as()}")
        )
        await context.abort_with_status(rpc_status.to_status(status))
