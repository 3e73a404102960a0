"""A grid's dynamic data: tables of devices, each of one model."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gridward.arrays import Floats, Ints
from gridward.errors import InvalidInputError, require_between


@dataclass(frozen=True, eq=False)
class Devices:
    """`dynamics/models` declares the parameters. They are checked when a case is set up."""

    model: str
    rows: Ints
    """Of each device's generator or load in the grid, from 0."""
    parameters: dict[str, Floats]

    @classmethod
    def of(cls, model: str, rows: ArrayLike, **parameters: ArrayLike) -> Self:
        """A number stands for every device."""
        rows = np.asarray(rows, np.int64).reshape(-1)
        try:
            columns = {
                name: np.broadcast_to(np.asarray(values, float), rows.shape).copy()
                for name, values in parameters.items()
            }
        except ValueError:
            raise InvalidInputError(f"{model} needs one number a device", "dynamics") from None
        return cls(model, rows, columns)

    def take(self, chosen: ArrayLike) -> Self:
        """Some of the devices, by position or mask."""
        at = np.asarray(chosen)
        columns = {name: values[at] for name, values in self.parameters.items()}
        return type(self)(self.model, self.rows[at], columns)


@dataclass(frozen=True, eq=False)
class Dynamics:
    """Whatever has no device, be it load, generation or an injection, is a constant impedance."""

    FORMAT: ClassVar[str] = "dynamics"
    FORMAT_VERSION: ClassVar[int] = 1

    devices: tuple[Devices, ...]
    frequency_hz: float = 60.0
    assumed: bool = False
    """Whether any are not the grid's own: typical values, or models left out or replaced."""
    notes: tuple[str, ...] = ()
    borrowed: tuple[Devices, ...] = ()
    """Of the models that only ANDES runs."""
    moves_limits: bool = False
    """Whether a limit that the start is past is moved, with a note, and not refused."""

    def __post_init__(self) -> None:
        require_between("frequency_hz", self.frequency_hz, 10, 500)
