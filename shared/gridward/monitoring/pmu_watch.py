"""What needs no model: PMUs that are lost, and voltages that stay low."""

import numpy as np

from gridward.arrays import Bools, Floats, Ints
from gridward.longterm.health import Health
from gridward.monitoring.alarms import AlarmKind, AlarmRules, Severity
from gridward.monitoring.board import Board, Trouble
from gridward.monitoring.freezes import Freezes
from gridward.monitoring.history import History
from gridward.pmu.obstacles import Obstacle

_FRAMES = 6


class PmuWatch:
    """A PMU is its bus's voltage, with the currents that are measured there."""

    def __init__(self, history: History, board: Board, rules: AlarmRules) -> None:
        self._history, self._board, self._rules = history, board, rules
        self._buses = np.array([it.bus for it in history.points])
        self.may_stand_still: Ints = self._buses
        self.freezes = Freezes(history.points)
        self.vm_pu: Floats = np.empty(0)
        """Of each voltage, and NaN where it is lost."""
        self._is_low: Bools | bool = False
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
            bus: f"its voltage is {'missing' if kind is Obstacle.MISSING_VALUE else problem}"
            for kind, problem, marks in reversed(faults)
            for bus in window.bus_ids[marks[0]].tolist()
        }
        self.problems = dict.fromkeys(absent.tolist(), "a current is missing") | of_voltages
        self.problems |= dict.fromkeys(self.freezes.buses.tolist(), "it repeats one value")
        for cause in self.causes:
            self.problems |= {it: cause for it in self.problems if f" at bus {it} " in cause}
        vm_pu = np.where(np.isin(window.bus_ids, list(of_voltages)), np.nan, window.vm_pu[-1])
        self.vm_pu, self.lowest = vm_pu, None
        if np.isfinite(vm_pu).any():
            self.lowest = float(np.nanmin(vm_pu)), int(window.bus_ids[np.nanargmin(vm_pu)])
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
        """Losing a PMU that was low does not clear the alarm."""
        assert self.lowest
        board, rules, (lowest_pu, bus) = self._board, self._rules, self.lowest
        stands = bool(board.standing(AlarmKind.LOW_VOLTAGE))
        is_low = vm_pu < rules.low_voltage_pu + rules.hysteresis_pu
        self._is_low = np.where(np.isnan(vm_pu) & stands, self._is_low, is_low)
        if lowest_pu < rules.low_voltage_pu:
            low = (vm_pu < rules.low_voltage_pu).sum()
            message = f"bus {bus} is at {lowest_pu:.3f} pu; {low} under {rules.low_voltage_pu:g} pu"
            trouble = Trouble(Severity.CRITICAL, message, rules.low_voltage_after_s)
            board.wrong(AlarmKind.LOW_VOLTAGE, time_s, trouble)
        elif stands and self._is_low.any():
            board.unknown(AlarmKind.LOW_VOLTAGE)
        else:
            board.right(AlarmKind.LOW_VOLTAGE, time_s)
