"""The inference service's monitors and alarms."""

import time
from collections.abc import Iterator

from gridward.client.connection import Connection
from gridward.errors import UnavailableError
from gridward.monitoring.alarms import Alarm, AlarmEvent
from gridward.monitoring.status import MonitorStatus
from gridward.v1 import inference_pb2_grpc
from gridward.v1 import monitoring_pb2 as pb
from gridward.wire.messages import from_message

_RETRY_INTERVAL_S = 0.2


class AlarmsClient:
    """What an EMS needs."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._stub = inference_pb2_grpc.InferenceServiceStub(connection.channel)

    def monitors(self) -> list[MonitorStatus]:
        """What each makes of its grid now."""
        response = self._connection.call(self._stub.ListMonitors, pb.ListMonitorsRequest())
        return [from_message(MonitorStatus, it) for it in response.monitors]

    def list(self, monitor: str = "", *, standing_only: bool = False) -> Iterator[Alarm]:
        """Newest first."""
        request = pb.ListAlarmsRequest(monitor=monitor, standing_only=standing_only)
        for page in self._connection.pages(self._stub.ListAlarms, request):
            yield from (from_message(Alarm, it) for it in page.alarms)

    def cursor(self) -> str:
        """To `watch` from now on."""
        return self._connection.call(
            self._stub.ListAlarms, pb.ListAlarmsRequest(page_size=1)
        ).cursor

    def acknowledge(self, name: str, operator: str = "") -> Alarm:
        """The first acknowledgement stands."""
        request = pb.AcknowledgeAlarmRequest(name=name, operator=operator)
        return from_message(Alarm, self._connection.call(self._stub.AcknowledgeAlarm, request))

    def watch(self, cursor: str = "", *, patience_s: float = 30.0) -> Iterator[AlarmEvent]:
        """Every change after a cursor, in order and without end. It resumes after a disconnect.

        A service that stays away for `patience_s` is an error: silence must not pass for calm.
        """
        heard_at_s = time.monotonic()
        while True:
            try:
                # The deadline ends a connection that has died without a word.
                request = pb.WatchAlarmsRequest(cursor=cursor)
                responses = self._stub.WatchAlarms(request, timeout=patience_s)
                for response in self._connection.stream(responses):
                    for event in response.events:
                        cursor = event.cursor
                        yield from_message(AlarmEvent, event)
                    heard_at_s = time.monotonic()
            except UnavailableError:
                if time.monotonic() - heard_at_s > patience_s:
                    raise
            time.sleep(_RETRY_INTERVAL_S)
