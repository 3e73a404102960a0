"""Many chains, as three tables of arrays. Each table's rows follow the order of the chains."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from gridward.arrays import Bools, Bytes, Floats, Indices, Ints, Singles
from gridward.cascade.codes import BAND_EDGES, Ending, LossBand

Rows = TypeVar("Rows")


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One row for each chain."""

    loss_mw: Floats
    ending: Bytes
    layer_count: Bytes
    loss_count: Indices
    """Its rows in `Losses`."""
    loss_by_cause_mw: Singles
    """One column for each of `LOAD_CAUSES`."""


@dataclass(frozen=True, eq=False)
class Layers:
    """One row for each layer."""

    load_loss_mw: Singles
    voltage_offset_pu: Singles
    """The sum of what each energised bus lacks of 0.95 pu."""
    flow_shift: Singles
    """Summed over the branches whose flow rose."""
    islands: Indices
    """That are energised after it."""


@dataclass(frozen=True, eq=False)
class Losses:
    """One row for each element lost, or for each cause if a bus lost load for several."""

    index: Indices
    """Its row in the grid's branches or buses."""
    power_mw: Singles
    """What it carried, drew or generated."""
    layer: Bytes
    """From 1."""
    element: Bytes
    cause: Bytes


@dataclass(frozen=True, eq=False)
class Chains:
    """A study keeps only the branches that fail in `losses`; a replay gives every element."""

    FORMAT: ClassVar[str] = "cascade chains"
    FORMAT_VERSION: ClassVar[int] = 1

    outcomes: Outcomes
    layers: Layers
    losses: Losses

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One after another."""
        return cls(
            _joined([part.outcomes for part in parts]),
            _joined([part.layers for part in parts]),
            _joined([part.losses for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.outcomes.loss_mw)

    def part(self, start: int, stop: int) -> Self:
        """A run of the chains."""
        span = [start, min(stop, len(self))]
        return type(self)(
            _rows(self.outcomes, *span),
            _rows(self.layers, *self.layer_starts[span]),
            _rows(self.losses, *self.loss_starts[span]),
        )

    @cached_property
    def layer_starts(self) -> Ints:
        """Each chain's first row in `layers`, and then their number."""
        return np.cumulative_sum(self.outcomes.layer_count, dtype=np.int64, include_initial=True)

    @cached_property
    def loss_starts(self) -> Ints:
        """Each chain's first row in `losses`, and then their number."""
        return np.cumulative_sum(self.outcomes.loss_count, dtype=np.int64, include_initial=True)

    @cached_property
    def chain_of_loss(self) -> Indices:
        """For each row of `losses`."""
        return np.repeat(np.arange(len(self), dtype=np.uint32), self.outcomes.loss_count)

    @cached_property
    def is_blackout(self) -> Bools:
        """Class C. The others are class B if they lose load, and class A if not."""
        return np.asarray(self.outcomes.ending == Ending.BLACKOUT.code)

    def bands(self, load_mw: float) -> Bytes:
        """Each chain's `LossBand`."""
        band = np.searchsorted(BAND_EDGES, self.outcomes.loss_mw / load_mw)
        return np.where(self.is_blackout, LossBand.BLACKOUT.code, band).astype(np.uint8)

    def loss_from(self, losses: Ints) -> Floats:
        """For some rows of `losses`, the load that their chain lost in that layer and later."""
        lost_mw = np.cumulative_sum(self.layers.load_loss_mw, dtype=float, include_initial=True)
        chain = self.chain_of_loss[losses]
        first = self.layer_starts[chain] + self.losses.layer[losses] - 1
        return np.asarray(lost_mw[self.layer_starts[chain + 1]] - lost_mw[first], float)

    def having(self, losses: Bools) -> Bools:
        """For each chain, whether any of its losses is marked."""
        return np.bincount(self.chain_of_loss[losses], minlength=len(self)) > 0


def _joined(tables: Sequence[Any]) -> Any:
    columns = zip(*(vars(table).values() for table in tables), strict=True)
    return type(tables[0])(*map(np.concatenate, columns))


def _rows(table: Rows, start: int, stop: int) -> Rows:
    return type(table)(*(column[start:stop] for column in vars(table).values()))
