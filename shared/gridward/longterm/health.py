"""Which PMUs of a window can be trusted."""

from typing import NamedTuple

import numpy as np

from gridward.arrays import Bools, Ints
from gridward.errors import some_of
from gridward.longterm.verdicts import Assessment
from gridward.pmu.obstacles import Obstacle
from gridward.pmu.phasors import DEAD_BELOW_PU, IMPLAUSIBLE_ABOVE_PU, Phasors, is_frozen


class Health(NamedTuple):
    """Each fault marks windows by PMUs."""

    bus_ids: Ints
    faults: list[tuple[Obstacle, str, Bools]]

    @classmethod
    def of(cls, windows: Phasors, may_stand_still: Ints) -> "Health":
        """One constant PMU, such as that of a simulated slack, is ordinary if it always was."""
        vm_pu, frozen = windows.vm_pu, is_frozen(windows)
        frozen &= ~np.isin(windows.bus_ids, may_stand_still) | frozen.all(axis=1, keepdims=True)
        finite = np.isfinite(vm_pu) & np.isfinite(windows.va_deg)
        too_high = f"over {IMPLAUSIBLE_ABOVE_PU} pu; is it in per unit?"
        faults = [
            (Obstacle.MISSING_VALUE, "not a finite number", ~finite.all(axis=1)),
            (Obstacle.DEAD_PMU, f"under {DEAD_BELOW_PU} pu", (vm_pu < DEAD_BELOW_PU).any(axis=1)),
            (Obstacle.IMPLAUSIBLE_VALUE, too_high, (vm_pu > IMPLAUSIBLE_ABOVE_PU).any(axis=1)),
            (Obstacle.STALE, "frozen", frozen),
        ]
        return cls(windows.bus_ids, [(*words, np.asarray(marks)) for *words, marks in faults])  # type: ignore[misc]

    @property
    def sound(self) -> Bools:
        """Windows by PMUs."""
        return np.asarray(~np.any([marks for _, _, marks in self.faults], axis=0))

    def complaint(self, window: int, bus_ids: Ints) -> Assessment | None:
        """About the first thing wrong with those PMUs in a window."""
        if (absent := bus_ids[~np.isin(bus_ids, self.bus_ids)]).size:
            return Assessment.prevented(
                Obstacle.MISSING_PMU, f"there is no PMU data for bus {some_of(absent)}"
            )
        for obstacle, problem, marks in self.faults:
            if (buses := self.bus_ids[marks[window] & np.isin(self.bus_ids, bus_ids)]).size:
                return Assessment.prevented(obstacle, f"bus {some_of(buses)}: {problem}")
        return None
