"""The devices of one model, laid out in a simulation's memory."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gridward.arrays import Complexes, Floats, Ints
from gridward.dynamics.data import Devices
from gridward.dynamics.kernels import banks
from gridward.dynamics.kernels.lanes import LANES, ROW_BYTES, for_each_device
from gridward.dynamics.models import known_models
from gridward.dynamics.models.device import Kind


@functools.cache
def _rows(name: str) -> dict[str, int]:
    """In the order that `kernels/banks.py` describes."""
    model = known_models()[name]
    states, signals, values, parameters = (
        list(model.fields(kind)) for kind in (Kind.STATE, Kind.SIGNAL, Kind.VALUE, Kind.PARAMETER)
    )
    names = [part + it for part in ("", "rate.", "anchor.") for it in states]
    names += [part + it for part in ("", "heading.") for it in signals]
    return {it: row for row, it in enumerate([*names, *values, *parameters])}


def _record(rows: dict[str, int], size: int, **nested: Any) -> np.dtype[Any]:
    fields = {name: (float, row * ROW_BYTES) for name, row in rows.items()}
    fields |= {name: (kind, 0) for name, kind in nested.items()}
    formats, offsets = zip(*fields.values(), strict=True) if fields else ((), ())
    layout = {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size}
    return np.dtype(layout)  # type: ignore[call-overload,no-any-return]


@functools.cache
def _address(name: str, stage: str) -> int:
    model = known_models()[name]
    if not hasattr(model, stage):
        return banks.NO_STAGE
    rows, states = _rows(name), model.fields(Kind.STATE)
    size = len(rows) * ROW_BYTES
    rates = {"rate": _record({it: rows[f"rate.{it}"] for it in states}, size)} if states else {}
    device = _record({it: row for it, row in rows.items() if "." not in it}, size, **rates)
    return int(for_each_device(f"{model.NAME}_{stage}", getattr(model, stage), device).address)


class Bank:
    """Fields are read and written by name, with one value for each device."""

    def __init__(self, devices: Devices, first: int) -> None:
        self.model, self.devices = known_models()[devices.model], devices
        self._rows, self._first = _rows(devices.model), first
        self._blocks, self._block_size = -(-len(devices.rows) // LANES), len(self._rows) * LANES
        self.span = slice(first, first + self._blocks * self._block_size)
        block, lane = np.divmod(np.arange(self._blocks * LANES), LANES)
        self._lanes: Ints = first + block * self._block_size + lane
        self.memory = np.empty(0)
        """Set by whoever lays out all the banks."""

    def __len__(self) -> int:
        return len(self.devices.rows)

    def __contains__(self, name: str) -> bool:
        return name in self._rows

    def __getitem__(self, name: str) -> Floats:
        return self.memory[self.slots(name)]

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        """Spare lanes repeat the last device, so that they compute something harmless."""
        every, slots = np.asarray(values, float).reshape(-1), self._lanes + self._rows[name] * LANES
        self.memory[slots] = every[np.minimum(np.arange(len(slots)), len(every) - 1)]

    def slots(self, name: str) -> Ints:
        """A field's indices in memory."""
        return self._lanes[: len(self)] + self._rows[name] * LANES

    def pair(self, real: str, imag: str) -> Complexes:
        """Two fields as one complex number."""
        return np.asarray(self[real] + 1j * self[imag], complex)

    def run(self, *stages: str) -> None:
        """Run those of the stages that the model has."""
        for stage in stages:
            if address := _address(self.model.NAME, stage):
                banks.run_stage(self.memory, address, self._first, self._blocks)

    def description(self) -> np.void:
        """For the stepping kernel, with one substep and no wires."""
        fields = {stage: _address(self.model.NAME, stage) for stage in banks.STAGES} | {
            "first": self._first,
            "blocks": self._blocks,
            "block_size": self._block_size,
            "states_size": len(self.model.fields(Kind.STATE)) * LANES,
            "signals_size": len(self.model.fields(Kind.SIGNAL)) * LANES,
            "substeps": 1,
        }
        row = tuple(fields.get(name, 0) for name in banks.BANK.names or ())
        return np.void(row, banks.BANK)
