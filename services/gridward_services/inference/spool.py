"""Alarms go to disk first, and from there to the database, whenever that can be reached."""

import logging
import os
import tempfile
import threading
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from google.protobuf.message import DecodeError

from gridward.errors import GridwardError
from gridward.monitoring.alarms import Alarm
from gridward.v1 import monitoring_pb2 as pb
from gridward.wire.messages import from_message, to_message
from gridward_services.inference import alarm_log
from gridward_services.inference.monitor_metrics import SPOOLED
from gridward_services.runtime.resources import Resources

_log = logging.getLogger(__name__)
_RETRY_INTERVAL_S = 0.5


class Spool:
    """A file for each batch. Storing one twice does no harm, so processes may share the folder."""

    def __init__(self, resources: Resources) -> None:
        self._resources, self._folder = resources, resources.settings.folder / "spool"
        self._folder.mkdir(exist_ok=True)
        self._unwritten: deque[pb.ListAlarmsResponse] = deque()
        self._added, self._stopped = threading.Event(), threading.Event()
        self.inherited: tuple[Alarm, ...] | None = None
        """The alarms that stood when the database was first reached."""

    def add(self, alarms: Sequence[Alarm]) -> None:
        """Never waits for the database. If the disk is full, the alarms wait in memory."""
        batch = pb.ListAlarmsResponse(alarms=[to_message(pb.Alarm, it) for it in alarms])
        try:
            with tempfile.NamedTemporaryFile(dir=self._folder) as file:
                file.write(batch.SerializeToString())
                file.flush()
                os.fsync(file.fileno())
                os.link(file.name, self._folder / f"{time.time_ns():020}-{Path(file.name).name}.pb")
        except OSError as error:
            _log.error("cannot spool alarms: %s", error)
            self._unwritten.append(batch)
        self._added.set()

    def deliver(self) -> None:
        """Until `stop`, and once more after it."""
        last_complaint, is_last = "", False
        while not is_last:
            is_last = self._stopped.is_set()
            self._added.clear()
            try:
                self._store_all()
                last_complaint = ""
            except (GridwardError, OSError) as error:
                if str(error) != last_complaint:
                    _log.warning("alarms wait in %s: %s", self._folder, error)
                last_complaint = str(error)
            SPOOLED.set(len(list(self._folder.glob("*.pb"))) + len(self._unwritten))
            if not self._stopped.is_set():
                self._added.wait(_RETRY_INTERVAL_S)

    def stop(self) -> None:
        """End `deliver`."""
        self._stopped.set()
        self._added.set()

    def _store_all(self) -> None:
        for path in sorted(self._folder.glob("*.pb")):
            try:
                self._store(pb.ListAlarmsResponse.FromString(path.read_bytes()))
                path.unlink(missing_ok=True)
            except DecodeError:
                _log.error("%s is damaged", path.rename(path.with_suffix(".damaged")))
        while self._unwritten:
            self._store(self._unwritten[0])
            self._unwritten.popleft()
        if self.inherited is None:
            with self._resources.database.read() as connection:
                standing = alarm_log.standing(connection)
            self.inherited = tuple(from_message(Alarm, it) for it in standing)

    def _store(self, batch: pb.ListAlarmsResponse) -> None:
        with self._resources.database.write() as connection:
            for alarm in batch.alarms:
                alarm_log.record(connection, alarm)
