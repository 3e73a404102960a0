"""Turns the halves of phasors into complex numbers, in place."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gridward.arrays import SingleComplexes
from gridward.pmu.files.options import AngleUnit, unsettled

_BLOCK_VALUES = 2**16
_FULL_TURN = {AngleUnit.DEGREES: 360.0, AngleUnit.RADIANS: 2 * np.pi}
_ROUNDING = 1.01
_FRAMES_SEEN = 1000


class Form(NamedTuple):
    """How a phasor's two halves are written."""

    is_polar: bool
    angle_unit: str = ""
    """Empty if the file does not say."""


def make_complex(
    halves: SingleComplexes, forms: Sequence[Form], angle_unit: AngleUnit | None
) -> list[str]:
    """Each value comes with its first half as the real part. Returns what was assumed."""
    unstated = [at for at, it in enumerate(forms) if it.is_polar and not it.angle_unit]
    notes = []
    if unstated and angle_unit is None:
        angle_unit, reason = _angle_unit(halves, unstated)
        notes = [f"angles are taken as {angle_unit}, because {reason}"] if reason else []
    units = [AngleUnit(it.angle_unit or angle_unit or AngleUnit.DEGREES) for it in forms]
    turn = np.array([_FULL_TURN[it] for it in units], np.float32)
    is_polar = np.array([it.is_polar for it in forms], bool)
    for block in _blocks(halves):
        first, second = block.real.copy(), block.imag.copy()
        angle_rad = (second - turn * np.rint(second / turn)) * (2 * np.pi / turn)
        # Historians write a negative magnitude, such as -9999, for a missing one.
        size = np.where(first < 0, np.nan, first)
        block.real = np.where(is_polar, size * np.cos(angle_rad), first)
        block.imag = np.where(is_polar, size * np.sin(angle_rad), second)
        block[~np.isfinite(block)] = np.nan
    return notes


def _blocks(halves: SingleComplexes) -> Iterator[SingleComplexes]:
    frames = max(_BLOCK_VALUES // max(halves.shape[1], 1), 2)
    return (halves[start : start + frames] for start in range(0, len(halves), frames))


def _angle_unit(halves: SingleComplexes, columns: list[int]) -> tuple[AngleUnit, str]:
    seen = halves[:: max(len(halves) // _FRAMES_SEEN, 1)][:, columns]
    angles = np.where((seen.real > 0) & np.isfinite(seen), seen.imag, np.nan)
    apart = np.abs(np.diff(angles))
    if (seen.real > 0).any() and not (np.abs(angles) > 0).any():
        return AngleUnit.DEGREES, ""
    thirds = {}
    for unit, turn in _FULL_TURN.items():
        is_third = np.abs(np.abs(apart / turn % 1 - 0.5) - 1 / 6) < 0.01
        runs = is_third[:, 1:] & is_third[:, :-1] & (apart[:, 1:] + apart[:, :-1] < 1.4 * turn)
        # Among many buses, a few are that far apart by chance.
        thirds[unit] = 8 * (runs.mean(axis=0) > 0.8).sum() >= len(columns)
    if thirds[AngleUnit.DEGREES]:
        return AngleUnit.DEGREES, "three phases are 120 apart"
    sizes = np.abs(angles[np.isfinite(angles)])
    largest = float(np.percentile(sizes, 99.5)) if sizes.size else 0.0
    is_small = largest <= 2 * np.pi * _ROUNDING
    if thirds[AngleUnit.RADIANS] and (is_small or largest > 360 * _ROUNDING):
        return AngleUnit.RADIANS, "three phases are 2.09 apart"
    if not is_small and largest <= 360 * _ROUNDING and not thirds[AngleUnit.RADIANS]:
        return AngleUnit.DEGREES, f"they reach {largest:.0f}"
    if not sizes.size:
        return AngleUnit.DEGREES, ""
    if is_small and any(_wraps(it.imag[:, columns]) for it in _blocks(halves)):
        return AngleUnit.RADIANS, "they wrap by 6.28"
    raise unsettled(
        f"the unit of the angles is ambiguous: it is not stated, and they reach {largest:.3g}",
        "angle_unit",
        "degrees or radians",
    )


def _wraps(angles: np.ndarray) -> bool:
    """Whether an angle jumps from one end of a turn in radians to the other."""
    low, high = np.minimum(angles[1:], angles[:-1]), np.maximum(angles[1:], angles[:-1])
    at_ends = (np.abs(low + np.pi - 0.15) <= 0.151) | (np.abs(low - 0.15) <= 0.151)
    return bool((at_ends & (np.abs(high - low - 2 * np.pi + 0.15) <= 0.151)).any())
