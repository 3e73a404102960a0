"""The grid that every study reads. It is checked once, when it is made, and never changes.

Elements name their buses by the user's own ids. Per-unit values are on `Grid.base_mva`.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from gridward.arrays import Bools, Floats, Ints, Texts
from gridward.errors import InvalidInputError, TooLargeError, WrongStateError, some_of
from gridward.grid.table import TEXT, Table, column

MAX_BUSES = 200_000
MAX_BRANCHES = 500_000
OWN_BUS = -1


@dataclass(frozen=True, eq=False)
class Buses(Table):
    """Nodes, with the voltages that their source stored."""

    id: Ints = column(np.int64)
    name: Texts = column(TEXT, "")
    base_kv: Floats = column(float, np.nan, finite=False)
    """NaN where unknown."""
    area: Ints = column(np.int64, 1)
    is_slack: Bools = column(bool, False)
    vm_pu: Floats = column(float, 1.0)
    va_deg: Floats = column(float, 0.0)
    in_service: Bools = column(bool, True)
    is_star: Bools = column(bool, False)
    """Where a transformer's three windings meet, which is no real place."""


@dataclass(frozen=True, eq=False)
class Loads(Table):
    """Demand at 1 pu. The shares that are neither current nor impedance are constant power."""

    bus: Ints = column(np.int64)
    p_mw: Floats = column(float, 0.0)
    q_mvar: Floats = column(float, 0.0)
    p_current_share: Floats = column(float, 0.0)
    p_impedance_share: Floats = column(float, 0.0)
    q_current_share: Floats = column(float, 0.0)
    q_impedance_share: Floats = column(float, 0.0)
    in_service: Bools = column(bool, True)
    unit: Texts = column(TEXT, "")
    """The source's own id, which tells apart the loads of one bus."""
    area: Ints = column(np.int64, 0)
    """0 for its bus's."""
    zone: Ints = column(np.int64, 0)
    owner: Ints = column(np.int64, 0)
    """These two are 0 where the source has none."""


@dataclass(frozen=True, eq=False)
class Generators(Table):
    """Units that regulate a voltage within reactive limits, or else inject `q_mvar`."""

    bus: Ints = column(np.int64)
    p_mw: Floats = column(float, 0.0)
    q_mvar: Floats = column(float, 0.0)
    p_min_mw: Floats = column(float, 0.0, finite=False)
    p_max_mw: Floats = column(float, np.inf, finite=False)
    q_min_mvar: Floats = column(float, -np.inf, finite=False)
    q_max_mvar: Floats = column(float, np.inf, finite=False)
    regulates: Bools = column(bool, True)
    regulated_bus: Ints = column(np.int64, OWN_BUS)
    setpoint_pu: Floats = column(float, 1.0)
    reactive_share: Floats = column(float, np.nan, finite=False)
    """Its bus's weight among those that regulate one bus; NaN to go by the reactive range."""
    in_service: Bools = column(bool, True)
    unit: Texts = column(TEXT, "")
    """The source's own id, which tells apart the generators of one bus."""
    base_mva: Floats = column(float, np.nan, finite=False)
    """The machine's own base; NaN where unknown."""
    source_r_pu: Floats = column(float, np.nan, finite=False)
    source_x_pu: Floats = column(float, np.nan, finite=False)
    """The impedance behind which it is a voltage source, on its own base; NaN where unknown."""
    step_up_r_pu: Floats = column(float, 0.0)
    step_up_x_pu: Floats = column(float, 0.0)
    """A transformer that is not among the branches, and that only faults see. On the same base."""


@dataclass(frozen=True, eq=False)
class Branches(Table):
    """Lines and transformers: a pi section behind an ideal transformer at the from end."""

    id: Ints = column(np.int64)
    from_bus: Ints = column(np.int64)
    to_bus: Ints = column(np.int64)
    r_pu: Floats = column(float, 0.0)
    x_pu: Floats = column(float, 0.0)
    b_pu: Floats = column(float, 0.0)
    """Total charging susceptance."""
    tap_ratio: Floats = column(float, 1.0)
    shift_deg: Floats = column(float, 0.0)
    rating_mva: Floats = column(float, np.nan, finite=False)
    """NaN where unrated."""
    name: Texts = column(TEXT, "")
    in_service: Bools = column(bool, True)
    from_g_pu: Floats = column(float, 0.0)
    from_b_pu: Floats = column(float, 0.0)
    to_g_pu: Floats = column(float, 0.0)
    to_b_pu: Floats = column(float, 0.0)
    """Admittances to ground at the two buses, which open with the branch: reactors, iron losses."""


@dataclass(frozen=True, eq=False)
class Shunts(Table):
    """Admittances to ground: the MW consumed and the Mvar injected at 1 pu."""

    bus: Ints = column(np.int64)
    g_mw: Floats = column(float, 0.0)
    b_mvar: Floats = column(float, 0.0)
    in_service: Bools = column(bool, True)


@dataclass(frozen=True, eq=False)
class Injections(Table):
    """Fixed power into the grid that is neither load nor generation, such as a DC link's end."""

    bus: Ints = column(np.int64)
    p_mw: Floats = column(float, 0.0)
    q_mvar: Floats = column(float, 0.0)
    in_service: Bools = column(bool, True)


BusElements = Loads | Generators | Shunts | Injections
_NO_IDS = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Grid:
    """A balanced AC network and its operating schedule."""

    FORMAT: ClassVar[str] = "grid"
    FORMAT_VERSION: ClassVar[int] = 1

    buses: Buses
    branches: Branches
    generators: Generators
    loads: Loads = field(default_factory=lambda: Loads(_NO_IDS))
    shunts: Shunts = field(default_factory=lambda: Shunts(_NO_IDS))
    injections: Injections = field(default_factory=lambda: Injections(_NO_IDS))
    base_mva: float = 100.0
    name: str = ""
    notes: tuple[str, ...] = ()
    """What the reader converted or assumed."""
    frequency_hz: float | None = None
    """Nominal, if the source states it."""
    unrepresented: tuple[str, ...] = ()
    """What the source holds that this grid lacks, and that can change a result."""

    def __post_init__(self) -> None:
        self._check_size()
        self._check_ids()
        self._check_values()

    def require_faithful(self) -> None:
        """Refuse to study a grid that lacks part of its source."""
        if self.unrepresented:
            raise WrongStateError(
                f"{self.name or 'the grid'} is not represented faithfully: "
                f"{'; '.join(self.unrepresented)}. To study it all the same, store it with "
                "`gridward grids import --accept-approximation`, or call its `approximated()`",
                "grid",
            )

    def approximated(self) -> "Grid":
        """This grid, open to every study. Each result's notes say what it lacks."""
        if not self.unrepresented:
            return self
        caveats = (f"APPROXIMATE: {text}" for text in self.unrepresented)
        return replace(self, notes=(*caveats, *self.notes), unrepresented=())

    def bus_rows(self, bus_ids: ArrayLike, field: str = "bus_ids") -> Ints:
        """The positions in `buses` of the given ids."""
        ids = np.asarray(bus_ids, np.int64)
        rows = self._rows_by_id[np.searchsorted(self._sorted_ids[:-1], ids)]
        unknown = ids[self.buses.id[rows] != ids]
        if unknown.size:
            raise InvalidInputError(f"the grid has no bus {some_of(unknown)}", field)
        return rows

    def sum_by_bus(self, elements: BusElements, values: ArrayLike) -> Floats:
        """Add up one value for each element in service, bus by bus."""
        weights = np.where(elements.in_service, values, 0.0)
        return np.bincount(self.bus_rows(elements.bus), weights, len(self.buses)).astype(float)

    @cached_property
    def _rows_by_id(self) -> Ints:
        return np.argsort(self.buses.id)

    @cached_property
    def _sorted_ids(self) -> Ints:
        return self.buses.id[self._rows_by_id]

    def _check_size(self) -> None:
        if len(self.buses) == 0:
            raise InvalidInputError("the grid has no buses", "buses")
        if len(self.buses) > MAX_BUSES or len(self.branches) > MAX_BRANCHES:
            raise TooLargeError(
                f"the grid has {len(self.buses):,} buses and {len(self.branches):,} branches; "
                f"the limits are {MAX_BUSES:,} and {MAX_BRANCHES:,}"
            )

    def _check_ids(self) -> None:
        for identified in (self.buses, self.branches):
            repeated = np.ones(len(identified), bool)
            repeated[np.unique(identified.id, return_index=True)[1]] = False
            identified.refuse(repeated, "id", "is repeated")
        self.buses.refuse(self.buses.id < 0, "id", "is negative")
        at_buses = (self.loads, self.generators, self.shunts, self.injections)
        references: list[tuple[Table, str]] = [(table, "bus") for table in at_buses]
        for table, name in [*references, (self.branches, "from_bus"), (self.branches, "to_bus")]:
            table.refuse(~np.isin(getattr(table, name), self.buses.id), name, "names no bus")
        regulated = self.generators.regulated_bus
        unknown = (regulated != OWN_BUS) & ~np.isin(regulated, self.buses.id)
        self.generators.refuse(unknown, "regulated_bus", "names no bus")

    def _check_values(self) -> None:
        if not 0 < self.base_mva < np.inf:
            raise InvalidInputError(f"base_mva must be positive, not {self.base_mva}", "base_mva")
        self.branches.refuse(self.branches.tap_ratio <= 0, "tap_ratio", "is not positive")
        units = self.generators
        regulating = units.in_service & units.regulates
        units.refuse(regulating & (units.setpoint_pu <= 0), "setpoint_pu", "is not positive")
        units.refuse(np.isnan(units.p_min_mw), "p_min_mw", "is not a number")
        units.refuse(np.isnan(units.p_max_mw), "p_max_mw", "is not a number")
        in_order = (units.q_min_mvar <= units.q_max_mvar) & (units.q_min_mvar < np.inf)
        in_order &= units.q_max_mvar > -np.inf
        units.refuse(regulating & ~in_order, "q_min_mvar", "is not at or below q_max_mvar")
