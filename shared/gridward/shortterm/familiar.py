"""What a model's channels did in training. Beyond that, it does not answer "stable"."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gridward.arrays import Bools, Singles
from gridward.shortterm import channels
from gridward.shortterm.dataset import LabelledEvents

_VOLTAGE_SLACK_PU = 0.03
_OWN_SLACK, _USUAL_SLACK = 0.25, 0.05  # of a power channel's size, and of the mean size


@dataclass(frozen=True, eq=False)
class Familiar:
    """One value for each channel."""

    is_voltage: Bools
    lowest_before: Singles
    highest_before: Singles
    always_moves: Bools
    """After a fault."""
    lowest_recovering_pu: Singles
    """For each frame after clearing: of any voltage, in any event that proved stable."""

    @classmethod
    def of(cls, events: LabelledEvents) -> Self:
        """With some slack on each range."""
        is_voltage = np.array([channels.is_voltage(it) for it in events.channels])
        before, after = events.values[:, 0], events.values[:, 1:]
        size = abs(before).mean(axis=0)
        usual = size[~is_voltage].sum() / max((~is_voltage).sum(), 1)
        slack = np.where(is_voltage, _VOLTAGE_SLACK_PU, _OWN_SLACK * size + _USUAL_SLACK * usual)
        lowest_pu = after[..., is_voltage][~events.unstable].min(axis=(0, 2), initial=1)
        return cls(
            is_voltage,
            np.asarray(before.min(axis=0) - slack, np.float32),
            np.asarray(before.max(axis=0) + slack, np.float32),
            np.asarray(is_voltage & ~is_still(events.values).any(axis=0)),
            np.asarray(lowest_pu - _VOLTAGE_SLACK_PU, np.float32),
        )

    def is_outside(self, values: Singles) -> Bools:
        """Events by channels: beyond the range before the fault, or too low in the last frame."""
        before, floor_pu = values[:, 0], self.lowest_recovering_pu[values.shape[1] - 2]
        unusual = (before < self.lowest_before) | (before > self.highest_before)
        return np.asarray(unusual | (self.is_voltage & (values[:, -1] < floor_pu)))


def is_still(values: Singles) -> Bools:
    """Events by channels: whether the last frame repeats the two before it exactly."""
    return np.asarray((values[:, -3:] == values[:, -1:]).all(axis=1))
