"""What needs no model: PMUs that are lost, and voltages that stay low."""

import numpy as np

from gridward.arrays import Floats, Ints
from gridward.longterm.health import Health
from gridward.monitoring.alarms import AlarmKind, AlarmRules, Severity
from gridward.monitoring.board import Board, Trouble
from gridward.monitoring.history import History

_FRAMES = 6


class PmuWatch:
    """A PMU is its bus's voltage, with the currents that are measured there."""

    def __init__(self, history: History, board: Board, rules: AlarmRules) -> None:
        self._history, self._board, self._rules = history, board, rules
        self._buses = np.array([it.bus for it in history.points])
        self.may_stand_still: Ints = self._buses
        self.causes: tuple[str, ...] = ()
        """What the channel map says of the points that it withholds."""
        self.problems: dict[int, str] = {}
        """Of each PMU that is lost, in whole or in part."""
        self.lowest: tuple[float, int] | None = None
        """The voltage and the bus; None if no voltage can be used."""

    def look(self, time_s: float) -> None:
        """At the newest frames."""
        readings = self._history.latest(_FRAMES)
        window = readings.phasors()
        health = Health.of(window[None], self.may_stand_still)
        faults = health.faults if len(window) == _FRAMES else health.faults[:-1]
        absent = self._buses[~np.isfinite(readings.values_pu).any(axis=0)]
        of_voltages = {
            bus: f"its voltage is {problem}"
            for _, problem, marks in reversed(faults)
            for bus in window.bus_ids[marks[0]].tolist()
        }
        self.problems = dict.fromkeys(absent.tolist(), "a current is missing") | of_voltages
        for cause in self.causes:
            self.problems |= {it: cause for it in self.problems if f" at bus {it} " in cause}
        vm_pu = np.where(np.isin(window.bus_ids, list(of_voltages)), np.inf, window.vm_pu[-1])
        self.lowest = None
        if np.isfinite(vm_pu).any():
            self.lowest = float(vm_pu.min()), int(window.bus_ids[vm_pu.argmin()])
            self._judge_pmus(time_s)
            self._judge_voltage(time_s, vm_pu)

    def _judge_pmus(self, time_s: float) -> None:
        board, lost = self._board, {f"bus {bus}": it for bus, it in self.problems.items()}
        for subject in sorted(board.subjects(AlarmKind.PMU_LOST) - lost.keys()):
            board.right(AlarmKind.PMU_LOST, time_s, subject)
        for subject, problem in lost.items():
            message = f"the PMU at {subject} is lost: {problem}"
            trouble = Trouble(Severity.WARNING, message, self._rules.data_lost_after_s)
            board.wrong(AlarmKind.PMU_LOST, time_s, trouble, subject)

    def _judge_voltage(self, time_s: float, vm_pu: Floats) -> None:
        """A fault's alarm stands until the voltages are back."""
        assert self.lowest
        board, rules, (lowest_pu, bus) = self._board, self._rules, self.lowest
        kinds = AlarmKind.LOW_VOLTAGE, AlarmKind.FAULT
        if lowest_pu < rules.low_voltage_pu:
            low = (vm_pu < rules.low_voltage_pu).sum()
            message = f"bus {bus} is at {lowest_pu:.2f} pu; {low} under {rules.low_voltage_pu:g} pu"
            trouble = Trouble(Severity.CRITICAL, message, rules.low_voltage_after_s)
            board.wrong(AlarmKind.LOW_VOLTAGE, time_s, trouble)
        elif not board.standing(AlarmKind.LOW_VOLTAGE):
            board.right(AlarmKind.LOW_VOLTAGE, time_s)
        if lowest_pu < rules.low_voltage_pu + rules.hysteresis_pu:
            board.unknown(*kinds)
        else:
            for alarm in (it for kind in kinds for it in board.standing(kind)):
                board.right(alarm.kind, time_s, alarm.subject)
