"""The calls in flight: how many a server takes, and how they end when it stops."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from gridward.errors import BusyError, UnavailableError
from gridward.v1 import access_pb2 as pb
from gridward_services.runtime.settings import Settings

_STOPPING = "the server is stopping; call again"
_DRAIN_POLL_S = 0.01


class Admission:
    """Each service is counted apart, so that a flood of studies cannot shut out alarms."""

    def __init__(self, settings: Settings) -> None:
        self._limits: dict[int, tuple[int, str]] = {
            pb.TRAFFIC_UNSPECIFIED: (settings.max_calls, "calls"),
            pb.TRAFFIC_ENDLESS: (settings.max_streams, "streams"),
            pb.TRAFFIC_TRANSFER: (settings.max_transfers, "uploads and downloads"),
        }
        self._counts: Counter[tuple[str, int]] = Counter()
        self._endings: dict[asyncio.Timeout, int] = {}
        self._is_stopping = False

    @asynccontextmanager
    async def slot(self, service: str, traffic: int, *, is_own: bool) -> AsyncIterator[None]:
        """Refuse a call at once, or count it. A call in flight may still call its own process."""
        if self._is_stopping and (traffic == pb.TRAFFIC_ENDLESS or not is_own):
            raise UnavailableError(_STOPPING)
        limit, what = self._limits[traffic]
        if self._counts[service, traffic] >= limit:
            raise BusyError(f"{service} takes {limit:,} {what} at once; try again later")
        self._counts[service, traffic] += 1
        ending = asyncio.timeout(None)
        try:
            async with ending:
                self._endings[ending] = traffic
                yield
        except TimeoutError:
            if ending.expired():
                raise UnavailableError(_STOPPING) from None
            raise
        finally:
            del self._endings[ending]
            self._counts[service, traffic] -= 1

    async def drain(self, grace_s: float) -> None:
        """Take no more calls, end the endless ones, and give the rest some time."""
        self._is_stopping = True
        now_s = asyncio.get_running_loop().time()
        for ending, traffic in self._endings.items():
            ending.reschedule(now_s if traffic == pb.TRAFFIC_ENDLESS else now_s + grace_s)
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_s + 10 * _DRAIN_POLL_S):
                while self._endings:  # noqa: ASYNC110 - simpler than an event for each change
                    await asyncio.sleep(_DRAIN_POLL_S)
