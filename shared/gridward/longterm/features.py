"""From PMU windows to the autoencoder's input: magnitudes, then angles against a reference PMU."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gridward.arrays import Bools, Singles
from gridward.pmu.phasors import Phasors, is_frozen

# In pu or radians. Regulated buses do not vary at all, and must not be scaled up without end.
_LEAST_SPREAD = 1e-3
_SLACK_PU = 0.03


@dataclass(frozen=True, eq=False)
class Scaler:
    """Fitted on training windows alone. The first PMU is the angle reference.

    All magnitudes share one gain and all angles another: a gain for each channel would blow up the
    noise on those that hardly move.
    """

    usual_angle_deg: Singles
    """Taken off before wrapping, so that the cut lies opposite each PMU's usual angle."""
    mean: Singles
    gain: Singles

    @classmethod
    def fit(cls, windows: Phasors) -> Self:
        """Measure the centre and spread of secure windows."""
        last_deg = windows.va_deg[:, -1]
        turned = np.exp(1j * np.radians(last_deg - last_deg[:, :1])).mean(axis=0)
        usual_deg = np.angle(turned, deg=True).astype(np.float32)
        channels = _channels(windows, usual_deg)
        variance = channels.var(axis=(0, 1), dtype=float).reshape(2, -1)
        spread = np.maximum(np.sqrt(variance.mean(axis=1)), _LEAST_SPREAD)
        gain = np.repeat(1 / spread, len(windows.bus_ids))
        mean = channels.mean(axis=(0, 1), dtype=float)
        return cls(usual_deg, mean.astype(np.float32), gain.astype(np.float32))

    def __call__(self, windows: Phasors) -> Singles:
        """The input: windows by frames by channels."""
        return (_channels(windows, self.usual_angle_deg) - self.mean) * self.gain


@dataclass(frozen=True, eq=False)
class Familiar:
    """What each PMU did in the training windows."""

    lowest_pu: Singles
    highest_pu: Singles
    always_moves: Bools
    """A simulated slack bus does not."""

    @classmethod
    def of(cls, windows: Phasors) -> Self:
        """From secure windows."""
        vm_pu = windows.vm_pu
        return cls(
            vm_pu.min(axis=(0, 1)),
            vm_pu.max(axis=(0, 1)),
            np.asarray(~is_frozen(windows).any(axis=0)),
        )

    def is_outside(self, vm_pu: Singles) -> Bools:
        """Whether magnitudes are well beyond any that were seen."""
        return (vm_pu < self.lowest_pu - _SLACK_PU) | (vm_pu > self.highest_pu + _SLACK_PU)


def recent(windows: Singles) -> Singles:
    """Each channel's mean over the newest third of the frames."""
    return np.asarray(windows[:, -max(windows.shape[1] // 3, 1) :].mean(axis=1))


def _channels(windows: Phasors, usual_deg: Singles) -> Singles:
    offset_deg = windows.va_deg - windows.va_deg[..., :1] - usual_deg
    offset_deg -= 360 * np.round(offset_deg / 360)
    return np.concatenate([windows.vm_pu, np.radians(offset_deg)], axis=-1)
