"""Voltage and current phasors from a set of PMUs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gridward.arrays import Bools, Complexes, Ints, Singles
from gridward.errors import InvalidInputError

DEAD_BELOW_PU = 0.1
IMPLAUSIBLE_ABOVE_PU = 2.0
_FROZEN_FRAMES = 5
Terminals = tuple[Ints, Ints]
"""The branch, and the bus, of each current."""
Index = int | slice | Ints | Bools | None


@dataclass(frozen=True, eq=False)
class Currents:
    """Into branches, at one of their buses, on the grid's base. The last axis is the terminal."""

    branch_ids: Ints
    bus_ids: Ints
    im_pu: Singles
    ia_deg: Singles

    def __post_init__(self) -> None:
        _convert(self, ("branch_ids", "bus_ids"), "im_pu", "ia_deg")
        if self.branch_ids.shape != self.bus_ids.shape:
            raise InvalidInputError("each current needs one branch and one bus", "branch_ids")

    def __getitem__(self, index: Index) -> Self:
        """Index the first axis."""
        return type(self)(self.branch_ids, self.bus_ids, self.im_pu[index], self.ia_deg[index])


@dataclass(frozen=True, eq=False)
class Phasors:
    """Positive-sequence bus voltages. The last axis is the PMU, and the one before it is time.

    Angles may have any reference, even a rotating one, and may wrap.
    """

    bus_ids: Ints
    vm_pu: Singles
    va_deg: Singles
    currents: Currents | None = None
    """On the same reference. With them, the grid's state can be estimated."""

    def __post_init__(self) -> None:
        _convert(self, ("bus_ids",), "vm_pu", "va_deg")
        if len(set(self.bus_ids.tolist())) != len(self.bus_ids):
            raise InvalidInputError("bus_ids names a bus twice", "bus_ids")
        if self.currents and self.currents.im_pu.shape[:-1] != self.vm_pu.shape[:-1]:
            raise InvalidInputError(
                "the currents and the voltages need the same frames", "currents"
            )

    @classmethod
    def from_complex(
        cls, bus_ids: Ints, values_pu: Complexes, terminals: Terminals | None = None
    ) -> Self:
        """From voltages and then, if their branches and buses are given, currents."""
        size, angle_deg = abs(values_pu), np.angle(values_pu, deg=True)
        parts = [
            np.split(it.astype(np.float32), [len(bus_ids)], axis=-1) for it in (size, angle_deg)
        ]
        (vm_pu, im_pu), (va_deg, ia_deg) = parts
        return cls(bus_ids, vm_pu, va_deg, terminals and Currents(*terminals, im_pu, ia_deg))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Along the first axis. There are currents if every part has them."""

        def joined(tables: Sequence[Any], *names: str) -> list[Singles]:
            return [np.concatenate([getattr(it, name) for it in tables]) for name in names]

        each, first = [it.currents for it in parts], parts[0].currents
        currents = None
        if first and all(each):
            currents = Currents(first.branch_ids, first.bus_ids, *joined(each, "im_pu", "ia_deg"))
        vm_pu, va_deg = joined(parts, "vm_pu", "va_deg")
        return cls(parts[0].bus_ids, vm_pu, va_deg, currents)

    def __len__(self) -> int:
        return len(self.vm_pu)

    def __getitem__(self, index: Index) -> Self:
        """Index the first axis."""
        currents = self.currents and self.currents[index]
        return type(self)(self.bus_ids, self.vm_pu[index], self.va_deg[index], currents)

    @property
    def terminals(self) -> Terminals | None:
        """The branch and the bus of each current."""
        return (self.currents.branch_ids, self.currents.bus_ids) if self.currents else None

    def as_complex(self) -> Complexes:
        """The voltages, and then any currents."""
        size, angle_deg = self.vm_pu, self.va_deg
        if self.currents:
            size = np.concatenate([size, self.currents.im_pu], axis=-1)
            angle_deg = np.concatenate([angle_deg, self.currents.ia_deg], axis=-1)
        with np.errstate(invalid="ignore"):
            return np.asarray(size * np.exp(1j * np.radians(angle_deg, dtype=float)))

    def at_buses(self, bus_ids: Ints) -> Self:
        """Those voltages alone, in that order. One that is absent is NaN."""
        if np.array_equal(bus_ids, self.bus_ids):
            return type(self)(bus_ids, self.vm_pu, self.va_deg)
        column = {bus: index for index, bus in enumerate(self.bus_ids.tolist())}
        columns = [column.get(bus, -1) for bus in bus_ids.tolist()]
        absent = np.full((*self.vm_pu.shape[:-1], 1), np.nan, np.float32)
        vm_pu, va_deg = (np.concatenate([it, absent], axis=-1) for it in (self.vm_pu, self.va_deg))
        return type(self)(bus_ids, vm_pu[..., columns], va_deg[..., columns])

    def with_noise(self, noise_percent: float, rng: np.random.Generator) -> Self:
        """As `noisy` adds it."""
        if not noise_percent:
            return self
        values_pu = noisy(self.as_complex(), noise_percent, rng)
        return self.from_complex(self.bus_ids, values_pu, self.terminals)


def noisy(values_pu: Complexes, noise_percent: float, rng: np.random.Generator) -> Complexes:
    """With independent Gaussian error whose RMS is that percentage of each magnitude."""
    parts = rng.standard_normal((2, *values_pu.shape)) * noise_percent / 100 / np.sqrt(2)
    return np.asarray(values_pu * (1 + parts[0] + 1j * parts[1]))


def _convert(table: Any, id_names: Sequence[str], size_name: str, angle_name: str) -> None:
    """Give a frozen table's fields their types, and check their shapes."""
    with np.errstate(over="ignore"):
        size = np.asarray(getattr(table, size_name), np.float32)
        angle_deg = _wrapped_singles(np.asarray(getattr(table, angle_name)))
    ids = {name: np.asarray(getattr(table, name), np.int64) for name in id_names}
    vars(table).update(ids, **{size_name: size, angle_name: angle_deg})
    if size.shape != angle_deg.shape or size.shape[-1:] != ids["bus_ids"].shape:
        raise InvalidInputError(
            f"{size_name} and {angle_name} must have the same shape, with a last axis for the "
            f"{ids['bus_ids'].size} bus_ids; theirs are {size.shape} and {angle_deg.shape}",
            size_name,
        )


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
