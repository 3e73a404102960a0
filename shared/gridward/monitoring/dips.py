"""Finding a fault and its clearing in the voltage magnitudes."""

from typing import NamedTuple

import numpy as np

from gridward.arrays import Floats
from gridward.pmu.phasors import DEAD_BELOW_PU

EDGE_S = 0.095
"""A PMU's filter spreads a step over up to this long."""
_WITNESS_PU = 0.01
_CLEARED_SHARE = 0.85  # of the deepest sag so far


class Dip(NamedTuple):
    """The frames on either side of a sudden fall."""

    before_s: float
    onset_s: float


def find_dip(time_s: Floats, vm_pu: Floats, first: int, depth_pu: float) -> Dip | None:
    """The earliest from that frame on. A second live PMU, if there is one, must confirm it."""
    before = np.searchsorted(time_s, time_s[first:] - EDGE_S, "right") - 1
    sag_pu = np.nan_to_num(vm_pu[before] - vm_pu[first:])
    is_deep = (before >= 0) & (sag_pu.max(axis=1) > depth_pu)
    for row in np.flatnonzero(is_deep):
        witnesses = (sag_pu[row] > _WITNESS_PU) & (vm_pu[first + row] > DEAD_BELOW_PU)
        if (vm_pu[before[row]] > DEAD_BELOW_PU).sum() > 1:
            witnesses[sag_pu[row].argmax()] = False
        if witnesses.any():
            return Dip(float(time_s[before[row]]), float(time_s[first + row]))
    return None


def find_clearing_s(time_s: Floats, vm_pu: Floats, dip: Dip) -> float | None:
    """The middle of the steepest rise, once the PMUs nearest the fault have clearly risen."""
    before, onset = np.searchsorted(time_s, dip)
    time_s, sag_pu = time_s[onset:], vm_pu[before] - vm_pu[onset:]
    weights = np.maximum(np.nan_to_num(sag_pu[0]), 0) ** 2 * np.isfinite(sag_pu)
    seen = weights.sum(axis=1) > weights[0].sum() / 2
    time_s, weights = time_s[seen], weights[seen]
    mean_sag_pu = (weights * np.nan_to_num(sag_pu[seen])).sum(axis=1) / weights.sum(axis=1)
    has_risen = mean_sag_pu < _CLEARED_SHARE * np.maximum.accumulate(mean_sag_pu)
    risen_s = time_s[has_risen.argmax()]
    if not has_risen.any() or time_s[-1] < risen_s + EDGE_S / 2:
        return None
    is_near = abs(time_s[1:] - risen_s) <= EDGE_S / 2
    steepest = np.where(is_near, np.diff(mean_sag_pu), np.inf).argmin()
    return float(time_s[steepest : steepest + 2].mean())
