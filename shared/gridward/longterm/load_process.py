"""How load moves from frame to frame. Nothing here knows where the limit is."""

import numpy as np

from gridward.arrays import Floats

RAMP_PER_FRAME = 0.001
"""The paper's rate: a load with k = 1 adds a thousandth of its base value each frame."""
_TRENDS = np.array([1.0, 0.0, -1.0])
_TREND_CHANCES = np.array([0.7, 0.15, 0.15])
_TREND_FRAMES = 100
_CORRELATION_FRAMES = 10.0

MEAN_RAMP_PER_FRAME = RAMP_PER_FRAME * float(_TRENDS @ _TREND_CHANCES)


def ramp(frames: int, rng: np.random.Generator) -> Floats:
    """Lambda at each frame, from 0: stretches that rise, hold or fall, each at its own rate."""
    stretch = (np.arange(frames) + rng.integers(_TREND_FRAMES)) // _TREND_FRAMES
    count = stretch[-1] + 1
    trends = _TRENDS[np.searchsorted(np.cumsum(_TREND_CHANCES), rng.random(count))]
    rates = RAMP_PER_FRAME * trends * rng.uniform(0.5, 1.5, count)
    return np.asarray(np.cumsum(rates[stretch]) - rates[stretch[0]], float)


def fluctuation(frames: int, start: Floats, rng: np.random.Generator) -> Floats:
    """A first-order autoregression of unit variance for each load, with `start` as its first row.

    It looks the same run backwards, so it can also be grown back from a window's last frame.
    """
    memory = np.exp(-1 / _CORRELATION_FRAMES)
    values = np.sqrt(1 - memory**2) * rng.standard_normal((frames, len(start)))
    values[0] = start
    for frame in range(1, frames):
        values[frame] += memory * values[frame - 1]
    return np.asarray(values, float)
