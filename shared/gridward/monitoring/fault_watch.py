"""The short-term study on a stream: each fault gets a verdict, which is also an alarm."""

import math

import numpy as np

from gridward.arrays import Floats
from gridward.dynamics.spec import MAX_DURATION_S
from gridward.monitoring.alarms import AlarmKind, AlarmRules, Severity
from gridward.monitoring.board import Board, Trouble
from gridward.monitoring.dips import EDGE_S, Dip, find_clearing_s, find_dip
from gridward.monitoring.history import History, mended
from gridward.monitoring.powers import Powers
from gridward.monitoring.recovery_watch import RecoveryWatch
from gridward.pmu.obstacles import Obstacle
from gridward.pmu.readings import Role
from gridward.shortterm.assessment import assess_recovery
from gridward.shortterm.event import Event, RecoveryAssessment, RecoveryVerdict
from gridward.shortterm.model import RecoveryModel

# A frame this near the clearing may hold some of the fault. The rise from it then looks like a
# quick recovery, even where there is none.
_SMEARED_S = 1 / 30
_SMALL_SWINGS_S = 30.0
_OUTCOMES = {
    RecoveryVerdict.STABLE: (Severity.INFO, "the voltages will recover"),
    RecoveryVerdict.UNSTABLE: (Severity.CRITICAL, "the voltages will not recover"),
    RecoveryVerdict.CANNOT_ASSESS: (Severity.WARNING, "there is no verdict"),
}


class FaultWatch:
    """It finds faults even with no model, because the long-term study must wait them out."""

    def __init__(self, history: History, board: Board, rules: AlarmRules) -> None:
        self._history, self._board, self._rules = history, board, rules
        self._voltages = np.flatnonzero([it.role is Role.VOLTAGE for it in history.points])
        buses = np.array([history.points[it].bus for it in self._voltages])
        self._recovery = RecoveryWatch(buses, board, rules)
        self._judge: tuple[RecoveryModel, Powers] | None = None
        self._dip: Dip | None = None
        self._searched_s = self._settled_s = self._dipped_s = -math.inf
        self.latest: RecoveryAssessment | None = None

    def use(self, model: RecoveryModel | None) -> None:
        """Refuses a model that reads more than the stream gives."""
        if model is not (self._judge and self._judge[0]):
            points = self._history.points
            self._judge = (model, Powers(model.grid, model.channels, points)) if model else None
        if model:
            self._recovery.criteria = model.dataset_spec.simulation.criteria

    @property
    def is_disturbed(self) -> bool:
        """Whether a fault is on, or the grid is still swinging from one."""
        return self._dip is not None or self._history.time_s[-1] < self._settled_s

    @property
    def is_unrecovered(self) -> bool:
        """Whether the alarm of an unstable fault stands."""
        return self._recovery.is_unrecovered

    @property
    def may_swing(self) -> bool:
        """Whether the machines' last, small swings may still move the margin."""
        return bool(self._history.time_s[-1] < self._settled_s + _SMALL_SWINGS_S)

    def judge(self, time_s: float, vm_pu: Floats) -> None:
        """The recovery from earlier faults, by the voltages, which are NaN where a PMU is lost."""
        if self._dip:
            self._board.unknown(AlarmKind.FAULT)
        elif overdue := self._recovery.judge(time_s, vm_pu):
            self.latest = RecoveryAssessment(RecoveryVerdict.UNSTABLE, detail=overdue)

    def look(self) -> None:
        """At the frames that have come since the last look."""
        time_s = self._history.time_s
        if not self._dip:
            first = int(np.searchsorted(time_s, self._searched_s, "right"))
            if first == len(time_s):
                return
            start = max(int(np.searchsorted(time_s, time_s[first] - EDGE_S, "right")) - 1, 0)
            self._dip = find_dip(*self._since(start), first - start, self._rules.fault_dip_pu)
            self._searched_s = time_s[-1]
        if self._dip:
            self._follow(self._dip)

    def interrupt(self) -> None:
        """The stream has broken off, or its clock has stepped."""
        if self._dip:
            stopped = _unknown(Obstacle.STALE, "the frames stopped")
            self._conclude(self._dip, None, stopped, self._history.time_s[-1])
        self._searched_s = self._settled_s = self._dipped_s = -math.inf

    def _since(self, frame: int) -> tuple[Floats, Floats]:
        history = self._history
        return history.time_s[frame:], np.abs(history.values_pu[frame:, self._voltages])

    def _follow(self, dip: Dip) -> None:
        before = int(np.searchsorted(self._history.time_s, dip.before_s))
        cleared_s, now_s = find_clearing_s(*self._since(before), dip), self._history.time_s[-1]
        if cleared_s is None:
            if now_s > dip.onset_s + MAX_DURATION_S:
                never = _unknown(Obstacle.OUT_OF_RANGE, "no clearing was seen")
                self._conclude(dip, None, never, dip.onset_s + MAX_DURATION_S)
        elif (found := self._assess(before, cleared_s)).obstacle is not Obstacle.WAITING:
            self._conclude(dip, cleared_s, found, cleared_s + (found.at_s or EDGE_S))

    def _assess(self, before: int, cleared_s: float) -> RecoveryAssessment:
        if not self._judge:
            return _unknown(None, "this monitor has no short-term model")
        (model, powers), history = self._judge, self._history
        earlier = slice(max(before - 2, 0), before + 1)
        later = history.time_s > cleared_s + _SMEARED_S
        _, before_pu = mended(history.time_s[earlier], history.values_pu[earlier])
        time_s, after_pu = mended(history.time_s[later], history.values_pu[later])
        event = Event(model.channels, powers(before_pu)[-1], time_s - cleared_s, powers(after_pu))
        return assess_recovery(model, event, explain=True)

    def _conclude(
        self, dip: Dip, cleared_s: float | None, found: RecoveryAssessment, time_s: float
    ) -> None:
        self._dip, self._searched_s = None, time_s
        quiet_s, self._dipped_s = dip.onset_s - self._dipped_s, time_s
        self._board.unknown(AlarmKind.FAULT)
        # The swings after one grave fault are not further faults, and do not put off the margin.
        if self.is_unrecovered and quiet_s < self._rules.settle_s:
            return
        times_s, vm_pu = self._since(int(np.searchsorted(self._history.time_s, dip.before_s)))
        self._recovery.expect(dip.onset_s, vm_pu[0])
        began_s = (dip.onset_s + times_s[times_s < dip.onset_s].max(initial=dip.before_s)) / 2
        self.latest, self._settled_s = found, time_s + self._rules.settle_s
        severity, outcome = _OUTCOMES[found.verdict]
        lasted = f" of about {cleared_s - began_s:.2f} s" if cleared_s else ""
        detail = f": {found.detail}" if found.detail else ""
        trouble = Trouble(severity, f"a fault{lasted}; {outcome}{detail}", recovery=found)
        subject = f"{dip.onset_s:.3f}"
        self._board.wrong_since(AlarmKind.FAULT, dip.onset_s, float(time_s), trouble, subject)


def _unknown(obstacle: Obstacle | None, detail: str) -> RecoveryAssessment:
    return RecoveryAssessment(RecoveryVerdict.CANNOT_ASSESS, obstacle=obstacle, detail=detail)
