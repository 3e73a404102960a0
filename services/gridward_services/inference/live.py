"""One configured monitor at work: sources in, the promoted models, alarms out."""

import functools
import logging
import math
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from gridward.errors import GridwardError
from gridward.grid.model import Grid
from gridward.longterm.assessment import Assessor
from gridward.longterm.model import Model
from gridward.monitoring.alarms import Alarm, AlarmKind, Severity, alarm_name
from gridward.monitoring.board import Board, Trouble
from gridward.monitoring.config import MonitorConfig
from gridward.monitoring.monitor import Monitor
from gridward.monitoring.status import MonitorStatus
from gridward.pmu.c37.concentrator import USUAL_GATHER_S, Concentrator
from gridward.pmu.recording import Recording
from gridward.shortterm.model import RecoveryModel
from gridward_services.inference.monitor_metrics import VERDICT_DELAY
from gridward_services.inference.served_models import ServedModels
from gridward_services.inference.snapshots import Snapshots
from gridward_services.inference.spool import Spool

_log = logging.getLogger(__name__)
_READ_TIMEOUT_S, _REFRESH_INTERVAL_S, _STUCK_AFTER_S = 0.2, 0.2, 10.0
_HANGS_AFTER_S = 30.0
_LONGEST_GATHER_S = 0.2
_TURN, _LONGEST_WAIT_FOR_TURN_S = threading.Lock(), 1.0


@contextmanager
def _in_turn() -> Iterator[None]:
    """Monitors that compute at once waste their time passing the GIL. One that hangs stops none."""
    has_turn = _TURN.acquire(timeout=_LONGEST_WAIT_FOR_TURN_S)
    try:
        yield
    finally:
        if has_turn:
            _TURN.release()


class LiveMonitor:
    """Whatever goes wrong is an alarm, and the monitor goes on."""

    def __init__(
        self, config: MonitorConfig, models: ServedModels, snapshots: Snapshots, spool: Spool
    ) -> None:
        self._config, self._models, self._snapshots, self._spool = config, models, snapshots, spool
        self._board = Board(config.name, config.alarms.clear_after_s)
        self._monitor = self._new_monitor()
        self._assessor_for = functools.lru_cache(1)(Assessor)
        self._grid: Grid | None = None
        self._is_ready = self._has_inherited = False
        self._disputed: deque[tuple[Sequence[Alarm], Sequence[Alarm]]] = deque(maxlen=1)
        self._status, self._frames = MonitorStatus(name=config.name), 0
        self._stepped_time_s = 0.0
        self._heard_at_s, self._shown_at_s = time.monotonic(), math.inf
        self._refreshed_at_s, self._model_failure = -_REFRESH_INTERVAL_S, ""

    @property
    def status(self) -> MonitorStatus:
        """A verdict is not shown for long after the monitor has stopped renewing it."""
        is_fresh = time.monotonic() - self._shown_at_s < _STUCK_AFTER_S
        return self._status if is_fresh else self._status.unheard()

    @property
    def hang(self) -> Alarm | None:
        """The alarm that a monitor whose thread hangs cannot raise for itself."""
        if time.monotonic() - self._shown_at_s < _HANGS_AFTER_S:
            return None
        name, kind, onset_s = self._config.name, AlarmKind.MONITOR_FAILED, self._stepped_time_s
        return Alarm(
            name=alarm_name(name, kind, "", onset_s),
            monitor=name,
            kind=kind,
            severity=Severity.CRITICAL,
            message=self.status.failure,
            onset_time_s=onset_s,
            raise_time_s=time.time(),
        )

    def reconcile(self, orphans: Sequence[Alarm], cleared: Sequence[Alarm]) -> None:
        """From any thread: stored alarms that no replica holds, and own ones that one cleared."""
        self._disputed.append((orphans, cleared))

    def run(self, stop: threading.Event, monitors: int) -> None:
        """Until `stop` is set. The more monitors share the process, the more each takes at once."""
        gather_s = min(monitors * USUAL_GATHER_S, _LONGEST_GATHER_S)
        self._step(None)  # or the first frames would wait while the models load
        self._heard_at_s = time.monotonic()
        with Concentrator(self._config.source, self._config.wait_s, gather_s=gather_s) as sources:
            while not stop.is_set():
                failure = self._step(sources) or self._model_failure
                self._raise_alarms(failure)
                self._status = replace(
                    self._status,
                    view=self._monitor.view,
                    sources=sources.status(),
                    alarms=self._board.standing(),
                    failure=failure,
                    frames=self._frames,
                )
                self._shown_at_s, self._stepped_time_s = time.monotonic(), time.time()

    def _new_monitor(self) -> Monitor:
        config = self._config
        phase = zlib.crc32(config.name.encode())  # the same on every replica
        return Monitor(config.channel_map.points, self._board, config.alarms, phase)

    def _refresh(self) -> None:
        """Follow promotions and snapshots. If a new version does not fit, the last one stays."""
        if time.monotonic() - self._refreshed_at_s < _REFRESH_INTERVAL_S:
            return
        self._refreshed_at_s = time.monotonic()
        try:
            self._use_promoted_models()
            self._is_ready, self._model_failure = True, ""
        except GridwardError as error:
            self._model_failure = str(error)

    def _use_promoted_models(self) -> None:
        config, assessor, recovery, grid, versions = self._config, None, None, None, {}
        if config.short_term_model:
            _, versions["short_term_version"], recovery, _ = self._models.get(
                config.short_term_model, 0, RecoveryModel
            )
            grid = recovery.grid
        if config.long_term_model:
            served = self._models.get(config.long_term_model, 0, Model)
            assessor = self._assessor_for(served.model, self._snapshots.get(served.grid).grid)
            grid = served.model.base.grid if served.model.base else grid
            versions["long_term_version"] = served.version
        self._monitor.use(assessor, recovery)
        self._grid, self._status = grid, replace(self._status, **versions)  # type: ignore[arg-type]

    def _take(self, frames: Recording) -> None:
        if not len(frames):
            causes = (f"{it.name}: {it.last_error}" for it in self._status.sources if it.last_error)
            self._monitor.silence(
                time.monotonic() - self._heard_at_s, time.time(), next(causes, "")
            )
            return
        if self._is_ready:
            readings = self._config.channel_map.apply(frames, self._grid)
            for view in self._monitor.push(readings, time.time()):
                VERDICT_DELAY.observe(min(max(time.time() - (view.time_s or 0), 0), 3600))
        self._heard_at_s = time.monotonic()
        self._frames += len(frames)

    def _step(self, sources: Concentrator | None) -> str:
        """Gives the failure, if there is one."""
        try:
            self._refresh()
            if sources:
                frames = sources.read(_READ_TIMEOUT_S + _LONGEST_GATHER_S)
                with _in_turn():
                    self._take(frames)
            return ""
        except Exception as error:
            is_known = isinstance(error, GridwardError)
            failure = str(error) if is_known else "internal error; the server's log has the cause"
            if failure != self._status.failure:
                _log.error("monitor %s: %s", self._config.name, error, exc_info=not is_known)
            self._monitor, self._is_ready = self._new_monitor(), False
            time.sleep(_READ_TIMEOUT_S)
            return failure

    def _raise_alarms(self, failure: str) -> None:
        board, now_s = self._board, time.time()
        if not self._has_inherited and self._spool.inherited is not None:
            board.adopt(self._spool.inherited)
            self._has_inherited = True
        if self._disputed:
            orphans, cleared = self._disputed.pop()
            board.forget(cleared)
            board.adopt(orphans)
        if failure:
            trouble = Trouble(Severity.CRITICAL, failure, self._config.alarms.cannot_assess_after_s)
            board.wrong(AlarmKind.MONITOR_FAILED, now_s, trouble)
        elif self._monitor.view.time_s is not None:  # a new monitor has yet to show that it works
            board.right(AlarmKind.MONITOR_FAILED, now_s)
        if changes := board.take_changes():
            self._spool.add(changes)
