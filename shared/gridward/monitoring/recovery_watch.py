"""Whether the voltages do come back after a fault, whatever the verdict on it was."""

import numpy as np

from gridward.arrays import Floats, Ints
from gridward.dynamics.spec import Criteria
from gridward.monitoring.alarms import AlarmKind, AlarmRules, Severity
from gridward.monitoring.board import Board, Trouble


class RecoveryWatch:
    """Clears the alarms of faults, and raises a critical one if the recovery is overdue."""

    def __init__(self, buses: Ints, board: Board, rules: AlarmRules) -> None:
        self._buses, self._board, self._rules = buses, board, rules
        self.criteria = Criteria()
        self._least_pu = rules.low_voltage_pu + rules.hysteresis_pu
        self._needed_pu = np.full(len(buses), self._least_pu)
        self._is_short = np.zeros(len(buses), bool)
        self._onset_s: float | None = None

    @property
    def is_unrecovered(self) -> bool:
        """Whether the alarm of an unstable fault stands."""
        return any(it.severity is Severity.CRITICAL for it in self._board.standing(AlarmKind.FAULT))

    def expect(self, onset_s: float, before_pu: Floats) -> None:
        """A bus that was low before the fault has only to get back near there."""
        self._onset_s = onset_s
        needed_pu = np.fmin(self.criteria.level_pu, before_pu - self._rules.hysteresis_pu)
        self._needed_pu = np.maximum(self._needed_pu, needed_pu)

    def judge(self, time_s: float, vm_pu: Floats) -> str:
        """Gives what is overdue, once. A lost PMU is NaN, and counts as it was last seen."""
        board, is_short = self._board, vm_pu < self._needed_pu
        if not (standing := board.standing(AlarmKind.FAULT)):
            self._needed_pu[:], self._is_short[:], self._onset_s = self._least_pu, False, None
            return ""
        self._is_short = np.where(np.isnan(vm_pu), self._is_short, is_short)
        if not self._is_short.any():
            for alarm in standing:
                board.right(AlarmKind.FAULT, time_s, alarm.subject)
            return ""
        board.unknown(AlarmKind.FAULT)
        after_s = 0.0 if self._onset_s is None else time_s - self._onset_s
        if after_s < self.criteria.deadline_s or self.is_unrecovered or not is_short.any():
            return ""
        worst = np.where(is_short, vm_pu, np.inf).argmin()
        detail = f"bus {self._buses[worst]} is at {vm_pu[worst]:.2f} pu after {after_s:.0f} s"
        trouble = Trouble(Severity.CRITICAL, f"the voltages have not recovered: {detail}")
        board.wrong(AlarmKind.FAULT, time_s, trouble, f"{self._onset_s:.3f} overdue")
        return detail
