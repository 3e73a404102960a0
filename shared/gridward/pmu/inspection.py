"""A recording's frame rate, gaps and dead channels."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from gridward.arrays import Floats, Ints, SingleComplexes
from gridward.errors import InvalidInputError, some_of
from gridward.pmu.recording import Recording

_GAP_IN_INTERVALS = 1.5
_SAME_RATE = 0.01
_BLOCK_VALUES = 2**20
_SAMPLE_VALUES = 2**21


@dataclass(frozen=True, eq=False)
class Timing:
    """When frames came."""

    rate_hz: float | None
    """None for a single frame."""
    after_gaps: Ints
    """The frames that follow one or more lost ones."""
    gaps_s: Floats
    """Between the frames on either side."""


def timing(time_s: Floats) -> Timing:
    """The rate is a whole number where the rounding of the times allows it."""
    steps_s = np.diff(time_s)
    if not steps_s.size:
        return Timing(None, np.empty(0, np.int64), steps_s)
    usual_s = float(np.quantile(steps_s, 0.5, method="lower"))
    is_gap = steps_s > _GAP_IN_INTERVALS * usual_s
    is_usual = ~is_gap & (steps_s > usual_s / 3)
    count, span_s = int(is_usual.sum()), float(steps_s[is_usual].sum())
    whole_hz = round(count / span_s)
    runs = 1 + len(steps_s) - count
    slack_s = runs * float(np.ptp(steps_s[is_usual])) + 1e-5 * span_s
    is_whole = whole_hz and abs(count / whole_hz - span_s) <= slack_s
    rate_hz = float(whole_hz if is_whole else f"{count / span_s:.6g}")
    return Timing(rate_hz, np.flatnonzero(is_gap) + 1, steps_s[is_gap])


def require_one_rate(rates_hz: dict[str, float]) -> None:
    """Refuse files, by name, whose rates differ."""
    if not math.isclose(min(rates_hz.values()), max(rates_hz.values()), rel_tol=_SAME_RATE):
        rates = some_of(f"{name} has {it:g}" for name, it in rates_hz.items())
        raise InvalidInputError(f"the frames a second differ: {rates}", "recording")


def instant(time_s: float) -> str:
    """As a date in UTC, or as seconds if it counts from a file's own start."""
    if abs(time_s) < 1e8:
        return f"{time_s:.3f} s"
    date = datetime.fromtimestamp(0, UTC) + timedelta(seconds=float(time_s) + 5e-4)
    return date.isoformat(" ", "milliseconds").replace("+00:00", " UTC")


def live_frames(recording: Recording) -> Ints:
    """For each channel, the frames in which it has a value other than exactly zero."""
    counts = np.zeros(len(recording.channels), np.int64)
    frames = max(_BLOCK_VALUES // max(len(counts), 1), 1)
    for start in range(0, len(recording), frames):
        block = recording.phasors[start : start + frames]
        counts += (np.isfinite(block) & (block != 0)).sum(axis=0)
    return counts


def sample_frames(recording: Recording) -> SingleComplexes:
    """Frames from all through it, with NaN for zeros."""
    sample = recording.phasors[:: recording.phasors.size // _SAMPLE_VALUES + 1]
    return np.where(sample == 0, np.nan, sample)


def usual_size(values: SingleComplexes) -> float:
    """A channel's magnitude, from near the top so that a long sag does not lower it."""
    sizes = np.abs(values[np.isfinite(values)].astype(complex))
    return float(np.percentile(sizes, 90)) if sizes.size else np.nan
