"""The monitors of this process, and the methods through which an EMS sees their alarms."""

import asyncio
import math
import threading
import time
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gridward.v1 import access_pb2
from gridward.v1 import monitoring_pb2 as pb
from gridward.wire.messages import to_message
from gridward_services.inference import alarm_log
from gridward_services.inference.live import LiveMonitor
from gridward_services.inference.monitor_metrics import monitor_metrics
from gridward_services.inference.roll_call import RollCall
from gridward_services.inference.served_models import ServedModels
from gridward_services.inference.snapshots import Snapshots
from gridward_services.inference.spool import Spool
from gridward_services.runtime.access import caller
from gridward_services.runtime.resources import Resources

_POLL_INTERVAL_S, _HEARTBEAT_INTERVAL_S = 0.05, 1.5
_STOP_TIMEOUT_S = 10.0
_WATCHING_THREADS = 2


def start_monitors(
    resources: Resources, models: ServedModels, snapshots: Snapshots
) -> list[LiveMonitor]:
    """Each on its own thread, until the server stops."""
    if not resources.monitors:
        return []
    spool, stop = Spool(resources), threading.Event()
    monitors = [LiveMonitor(it, models, snapshots, spool) for it in resources.monitors]
    threads = [
        threading.Thread(target=it.run, args=(stop, len(monitors)), daemon=True) for it in monitors
    ]
    courier = threading.Thread(target=spool.deliver, name="spool", daemon=True)
    for thread in [courier, *threads]:
        thread.start()

    def stop_all() -> None:
        stop.set()
        for thread in threads:
            thread.join(_STOP_TIMEOUT_S)
        spool.stop()
        courier.join(_STOP_TIMEOUT_S)

    resources.before_shutdown.append(stop_all)
    resources.metric_readers.append(lambda: monitor_metrics([it.status for it in monitors]))
    return monitors


class MonitoringMethods:
    """protos/gridward/v1/inference.proto describes each."""

    def __init__(self, resources: Resources, monitors: Sequence[LiveMonitor]) -> None:
        self._resources, self._roll_call = resources, RollCall(resources, monitors)
        # Threads of their own, so that no upload or assessment can hold up an alarm.
        self._watchers = resources.enter_context(ThreadPoolExecutor(_WATCHING_THREADS))
        if not resources.is_private:
            stop = threading.Event()
            threading.Thread(target=self._roll_call.keep, args=(stop,), daemon=True).start()
            resources.before_shutdown.append(stop.set)

    def ListMonitors(
        self, request: pb.ListMonitorsRequest, context: Any
    ) -> pb.ListMonitorsResponse:
        statuses = [to_message(pb.MonitorStatus, it) for it in self._roll_call.statuses()]
        return pb.ListMonitorsResponse(monitors=statuses)

    def ListAlarms(self, request: pb.ListAlarmsRequest, context: Any) -> pb.ListAlarmsResponse:
        with self._resources.database.read() as connection:
            return alarm_log.page(connection, request)

    def AcknowledgeAlarm(self, request: pb.AcknowledgeAlarmRequest, context: Any) -> pb.Alarm:
        with self._resources.database.write() as connection:
            return alarm_log.acknowledge(connection, request.name, request.operator, caller().name)

    def ListAuditRecords(
        self, request: access_pb2.ListAuditRecordsRequest, context: Any
    ) -> access_pb2.ListAuditRecordsResponse:
        with self._resources.database.read() as connection:
            return alarm_log.AUDIT.page(connection, request)

    async def WatchAlarms(
        self, request: pb.WatchAlarmsRequest, context: Any
    ) -> AsyncIterator[pb.WatchAlarmsResponse]:
        cursor, sent_at_s = request.cursor, -math.inf
        while True:
            events = await asyncio.wrap_future(self._watchers.submit(self._events_after, cursor))
            if events or time.monotonic() - sent_at_s > _HEARTBEAT_INTERVAL_S:
                yield pb.WatchAlarmsResponse(events=events)
                sent_at_s = time.monotonic()
            if events:
                cursor = events[-1].cursor
            else:
                await asyncio.sleep(_POLL_INTERVAL_S)

    def _events_after(self, cursor: str) -> list[pb.AlarmEvent]:
        with self._resources.database.read() as connection:
            return alarm_log.events_after(connection, cursor)
