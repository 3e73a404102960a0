"""Limits that a device starts outside of, as those in real files often are at some load level."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from gridward.arrays import Bools
from gridward.dynamics.models.device import Fields, Limits

_ROUNDING = 1e-9


class Writable(Fields, Protocol):
    """Devices of one model."""

    def __setitem__(self, name: str, values: ArrayLike, /) -> None:
        """Set one field of each."""


def order_limits(devices: Writable, limits: Limits) -> Iterator[tuple[Bools, str]]:
    """Swap a pair that is the wrong way round. Gives which devices had one, and in words."""
    for low, high, _ in limits:
        if low and high and (swapped := devices[low] > devices[high]).any():
            devices[low], devices[high] = np.sort([devices[low], devices[high]], axis=0)
            yield swapped, f"{low} is above {high}, so they are swapped"


def admit_start(devices: Writable, limits: Limits) -> Iterator[tuple[Bools, str]]:
    """Move a limit just as far as the power flow needs, which leaves no room beyond it."""
    for low, high, needed in limits:
        values = devices[needed] if isinstance(needed, str) else needed(devices)
        for name, side in ((low, -1), (high, 1)):
            if name and (past := side * (values - devices[name]) > _ROUNDING).any():
                devices[name] = np.where(past, values, devices[name])
                yield past, f"the start is past {name}, which is moved to it"
