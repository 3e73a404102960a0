"""Runs plain methods off the event loop, and turns errors into statuses."""

import asyncio
import inspect
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

import grpc
from grpc_status import rpc_status

from gridward.errors import GridwardError
from gridward.wire.status import to_status

_log = logging.getLogger(__name__)
_THREADS_PER_SERVICE = 8


class Interceptor(grpc.aio.ServerInterceptor):
    """Each service has its own threads, so that one waiting on another cannot deadlock with it."""

    def __init__(self) -> None:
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
        handler = await continuation(handler_call_details)
        if handler is None:
            return None
        shape = "_".join(
            "stream" if streaming else "unary"
            for streaming in (handler.request_streaming, handler.response_streaming)
        )
        wrap = self._streaming if handler.response_streaming else self._single
        return getattr(grpc, f"{shape}_rpc_method_handler")(
            wrap(getattr(handler, shape), handler_call_details.method),
            handler.request_deserializer,
            handler.response_serializer,
        )

    def _single(self, method: Callable[..., Any], path: str) -> Callable[..., Any]:
        async def call(request: Any, context: Any) -> Any:
            async with _errors_as_statuses(context, path):
                if inspect.iscoroutinefunction(method):
                    return await method(request, context)
                threads = self._threads[path.split("/")[1]]
                return await asyncio.wrap_future(threads.submit(method, request, context))

        return call

    def _streaming(self, method: Callable[..., Any], path: str) -> Callable[..., Any]:
        if not inspect.isasyncgenfunction(method):
            return method

        async def call(request: Any, context: Any) -> AsyncIterator[Any]:
            async with _errors_as_statuses(context, path):
                async for response in method(request, context):
                    yield response

        return call


@asynccontextmanager
async def _errors_as_statuses(context: Any, path: str) -> AsyncIterator[None]:
    try:
        yield
    except grpc.aio.BaseError:
        raise
    except NotImplementedError:
        await context.abort(grpc.StatusCode.UNIMPLEMENTED, f"{path} is not supported")
    except GridwardError as error:
        await context.abort_with_status(rpc_status.to_status(to_status(error)))
    except Exception:
        _log.exception("%s crashed", path)
        status = to_status(GridwardError("internal error; the server's log has the cause"))
        await context.abort_with_status(rpc_status.to_status(status))
