"""The present value of each phasor, from a window of noisy frames."""

from typing import NamedTuple

import numpy as np

from gridward.arrays import Complexes

SMALLEST_PU = 0.02
"""The error of a smaller phasor is taken to be that of this one."""
_AGREEMENT = 4.0  # in RMS errors, which a complex Gaussian passes once in nine million
_MEDIAN_OVER_RMS = np.sqrt(np.log(2))


class Smoothed(NamedTuple):
    """Phasors at the angle of the newest frame."""

    values_pu: Complexes
    noise: float
    """The RMS error that is left in each, over its size."""


def smooth(frames_pu: Complexes, voltages: int) -> Smoothed:
    """The mean of as many of the newest frames as agree, within their noise, with fewer.

    So clean data is not averaged at all, and noise does not hide a sudden change. The first
    `voltages` columns show the noise, because load moves them least.
    """
    relative = frames_pu[::-1] / np.maximum(abs(frames_pu[-1]), SMALLEST_PU)
    turn = (relative * relative[0].conj()).sum(axis=1)
    relative *= np.exp(-1j * np.angle(turn))[:, None]
    steps = abs(np.diff(relative[:, :voltages], axis=0))
    noise = float(np.median(steps) / _MEDIAN_OVER_RMS / np.sqrt(2)) if steps.size else 0.0

    counts = np.unique(np.minimum(2 ** np.arange(len(relative).bit_length() + 1), len(relative)))
    means, chosen = np.cumsum(relative, axis=0)[counts - 1] / counts[:, None], 0
    for index in range(1, len(counts)):
        allowed = _AGREEMENT * noise * np.sqrt(1 / counts[:index] - 1 / counts[index])
        if (abs(means[:index] - means[index]).max(axis=1) > allowed).any():
            break
        chosen = index
    values_pu = means[chosen] * np.maximum(abs(frames_pu[-1]), SMALLEST_PU)
    return Smoothed(values_pu, noise / float(np.sqrt(counts[chosen])))
