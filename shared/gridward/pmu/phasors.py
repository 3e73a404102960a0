"""Voltage phasors from a set of PMUs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gridward.arrays import Bools, Complexes, Ints, Singles
from gridward.errors import InvalidInputError, some_of

DEAD_BELOW_PU = 0.1
IMPLAUSIBLE_ABOVE_PU = 2.0
_FROZEN_FRAMES = 5


@dataclass(frozen=True, eq=False)
class Phasors:
    """Positive-sequence bus voltages. The last axis is the PMU, and the one before it is time.

    Angles may have any reference, even a rotating one, and may wrap.
    """

    bus_ids: Ints
    vm_pu: Singles
    va_deg: Singles

    def __post_init__(self) -> None:
        object.__setattr__(self, "bus_ids", np.asarray(self.bus_ids, np.int64))
        with np.errstate(over="ignore"):
            object.__setattr__(self, "vm_pu", np.asarray(self.vm_pu, np.float32))
            object.__setattr__(self, "va_deg", _wrapped_singles(np.asarray(self.va_deg)))
        if self.vm_pu.shape != self.va_deg.shape or self.vm_pu.shape[-1:] != self.bus_ids.shape:
            raise InvalidInputError(
                f"vm_pu and va_deg must have the same shape, with a last axis for the "
                f"{self.bus_ids.size} bus_ids; "
                f"theirs are {self.vm_pu.shape} and {self.va_deg.shape}",
                "vm_pu",
            )
        if len(set(self.bus_ids.tolist())) != len(self.bus_ids):
            raise InvalidInputError("bus_ids names a bus twice", "bus_ids")

    @classmethod
    def from_complex(cls, bus_ids: Ints, voltage_pu: Complexes) -> Self:
        """From rectangular voltages."""
        vm_pu, va_deg = abs(voltage_pu), np.angle(voltage_pu, deg=True)
        return cls(bus_ids, vm_pu.astype(np.float32), va_deg.astype(np.float32))

    def __len__(self) -> int:
        return len(self.vm_pu)

    def __getitem__(self, index: "int | slice | Ints | None") -> Self:
        """Index the first axis."""
        return type(self)(self.bus_ids, self.vm_pu[index], self.va_deg[index])

    def at_buses(self, bus_ids: Ints) -> Self:
        """Those PMUs alone, in that order."""
        if np.array_equal(bus_ids, self.bus_ids):
            return self
        column = {bus: index for index, bus in enumerate(self.bus_ids.tolist())}
        if missing := [bus for bus in bus_ids.tolist() if bus not in column]:
            raise InvalidInputError(f"there is no PMU data for bus {some_of(missing)}", "bus_ids")
        columns = [column[bus] for bus in bus_ids.tolist()]
        return type(self)(bus_ids, self.vm_pu[..., columns], self.va_deg[..., columns])


def is_frozen(windows: Phasors) -> Bools:
    """Windows by PMUs: whether neither magnitude nor angle moves over the last few frames."""
    vm_pu, va_deg = windows.vm_pu[:, -_FROZEN_FRAMES:], windows.va_deg[:, -_FROZEN_FRAMES:]
    return np.asarray(((vm_pu == vm_pu[:, :1]) & (va_deg == va_deg[:, :1])).all(axis=1))


def _wrapped_singles(va_deg: np.ndarray) -> Singles:
    """An angle unwrapped over hours would lose its meaningful digits in single precision."""
    if va_deg.dtype == np.float32:
        return va_deg
    with np.errstate(invalid="ignore"):
        return np.asarray(va_deg - 360.0 * np.round(va_deg / 360.0), np.float32)


def add_noise(voltage_pu: Complexes, noise_percent: float, rng: np.random.Generator) -> Complexes:
    """Add independent Gaussian error whose RMS is that percentage of each phasor's magnitude."""
    parts = rng.standard_normal((2, *voltage_pu.shape)) * noise_percent / 100 / np.sqrt(2)
    return np.asarray(voltage_pu * (1 + parts[0] + 1j * parts[1]), complex)
