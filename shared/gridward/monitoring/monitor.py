"""One stream of readings through both studies.

Everything is timed by the stream's own clock, so that any monitor that is given the same frames
raises the same alarms, however the frames are batched and however fast they come.
"""

import itertools

import numpy as np

from gridward.arrays import Complexes, Floats
from gridward.errors import InvalidInputError
from gridward.longterm.assessment import Assessor
from gridward.longterm.verdicts import Assessment, Verdict
from gridward.monitoring import margin_watch
from gridward.monitoring.alarms import AlarmKind, AlarmRules, Severity
from gridward.monitoring.board import Board, Trouble
from gridward.monitoring.fault_watch import FaultWatch
from gridward.monitoring.history import History
from gridward.monitoring.pmu_watch import PmuWatch
from gridward.monitoring.status import GridView
from gridward.pmu.obstacles import Obstacle
from gridward.pmu.readings import Point, Readings, Role
from gridward.shortterm.model import RecoveryModel

_TICKS = 5  # to an interval: a margin that is low is assessed at each
_RECORDING_AGE_S = 86_400  # no buffer holds a day, so older frames are a recording's
_GRID_KINDS = *margin_watch.KINDS, AlarmKind.LOW_VOLTAGE, AlarmKind.FAULT
_SWINGING = Assessment.prevented(Obstacle.WAITING, "a fault's swings have not died away")
_UNRECOVERED = Assessment.prevented(Obstacle.WAITING, "the grid has not recovered from a fault")


class Monitor:
    """Alarms go to the board. Monitors of different `phase` take turns within an interval."""

    def __init__(
        self, points: tuple[Point, ...], board: Board, rules: AlarmRules, phase: int = 0
    ) -> None:
        self._pmus = sum(it.role is Role.VOLTAGE for it in points)
        if not self._pmus:
            raise InvalidInputError("the channel map gives no bus's voltage", "channel_map")
        self._board, self._rules, self._tick_s = board, rules, rules.assess_every_s / _TICKS
        self._phase = phase % _TICKS
        self._history = History(points)
        parts = self._history, board, rules
        self._faults, self._pmu_watch = FaultWatch(*parts), PmuWatch(*parts)
        self._margins = margin_watch.MarginWatch(*parts)
        self._last_s: float | None = None
        self.view = GridView(pmus=self._pmus)

    def use(self, assessor: Assessor | None, recovery_model: RecoveryModel | None) -> None:
        """From now on. Refuses a model that reads what the stream does not give."""
        self._faults.use(recovery_model)
        self._margins.use(assessor)
        if assessor:
            self._pmu_watch.may_stand_still = assessor.may_stand_still

    def push(self, readings: Readings, now_s: float | None = None) -> list[GridView]:
        """Take frames in order of time. Gives the view at each assessment.

        With the wall clock's `now_s`, late frames are an alarm, and a backlog is skipped over.
        """
        time_s, views, self._pmu_watch.causes = readings.time_s, [], readings.problems
        starts = np.flatnonzero(np.diff(self._tick(time_s), prepend=-np.inf)).tolist()
        for start, stop in itertools.pairwise([*starts, len(time_s)]):
            if self._is_due(float(time_s[start])):
                age_s = now_s - time_s[start] if now_s else 0.0
                age_s = age_s if age_s < _RECORDING_AGE_S else 0.0
                if min(age_s, time_s[-1] - time_s[start]) <= self._rules.assess_every_s:
                    views.append(self._assess(age_s))
            self._take(time_s[start:stop], readings.values_pu[start:stop])
        return views

    def silence(self, silent_s: float, now_s: float, cause: str = "") -> None:
        """No frame has come for that long."""
        if silent_s >= self._rules.data_lost_after_s:
            onset_s = now_s - silent_s if self._last_s is None else self._last_s
            detail = f"no frame has come for {silent_s:.0f} s" + (f": {cause}" if cause else "")
            self._break_off()
            trouble = self._data_lost(detail)
            self._board.wrong_since(AlarmKind.DATA_LOST, onset_s, onset_s + silent_s, trouble)
            self._show(Assessment.prevented(Obstacle.STALE, detail), (), None)

    def finish(self) -> list[GridView]:
        """At the end of a recording: assess its last frames, and close any open fault."""
        views = [self._assess(0.0)] if len(self._history) else []
        self._break_off()
        return views

    def _tick(self, time_s: Floats | float) -> Floats:
        """A timestamp is rounded to the source's time base, and may fall just short."""
        return np.asarray(np.floor((time_s + 0.001) / self._tick_s) + self._phase, float)

    def _is_due(self, next_s: float) -> bool:
        """Whether the frames held should be assessed before one of that time is added."""
        if self._last_s is None:
            return False
        if next_s <= self._last_s:
            self._break_off()
        else:
            self.silence(next_s - self._last_s, next_s)
        ticks = 1 if self._margins.is_urgent else _TICKS
        return len(self._history) > 0 and bool(
            self._tick(next_s) // ticks > self._tick(self._last_s) // ticks
        )

    def _take(self, time_s: Floats, values_pu: Complexes) -> None:
        self._history.extend(time_s, self._pmu_watch.freezes.screened(values_pu))
        self._last_s = float(time_s[-1])
        self._faults.look()

    def _break_off(self) -> None:
        self._faults.interrupt()
        self._history.clear()
        self._board.unknown(*AlarmKind)

    def _assess(self, age_s: float) -> GridView:
        time_s, board, pmus = float(self._history.time_s[-1]), self._board, self._pmu_watch
        pmus.look(time_s)
        found, is_late = None, age_s > self._rules.late_after_s
        if not pmus.lowest:
            bus, problem = min(pmus.problems.items())
            detail = f"no PMU can be used. At bus {bus}, {problem}"
            found = Assessment.prevented(Obstacle.DEAD_PMU, detail)
            board.wrong(AlarmKind.DATA_LOST, time_s, self._data_lost(found.detail))
            board.unknown(*AlarmKind)
        elif is_late:
            found = Assessment.prevented(Obstacle.STALE, f"frames come {age_s:.0f} s late")
            board.wrong(AlarmKind.DATA_LOST, time_s, self._data_lost(found.detail))
            board.unknown(*_GRID_KINDS)
        else:
            board.right(AlarmKind.DATA_LOST, time_s)
        if pmus.lowest:
            self._faults.judge(time_s, pmus.vm_pu)
        if pmus.lowest and self._margins.assessor:
            found = self._margin(time_s, late=found)
        return self._show(found, tuple(sorted(pmus.problems)), pmus.lowest)

    def _margin(self, time_s: float, late: Assessment | None) -> Assessment:
        """A doubt withholds "secure", and keeps alarms from clearing, but not from being raised."""
        faults, margins = self._faults, self._margins
        measured, doubt = (_SWINGING, None) if faults.is_disturbed else margins.assess()
        doubt = late or doubt or (_UNRECOVERED if faults.is_unrecovered else None)
        found = doubt if doubt and measured.verdict is Verdict.SECURE else measured
        margins.judge_margin(time_s, measured, is_doubted=bool(doubt), may_swing=faults.may_swing)
        if not late:
            margins.judge_verdict(time_s, found)
        return found

    def _data_lost(self, detail: str) -> Trouble:
        return Trouble(Severity.CRITICAL, detail, self._rules.data_lost_after_s)

    def _show(
        self, found: Assessment | None, lost: tuple[int, ...], lowest: tuple[float, int] | None
    ) -> GridView:
        self.view = GridView(
            time_s=self._last_s,
            long_term=found if self._margins.assessor else None,
            last_fault=self._faults.latest,
            lowest_vm_pu=lowest and lowest[0],
            lowest_bus=lowest and lowest[1],
            pmus=self._pmus,
            lost_pmus=lost,
        )
        return self.view
