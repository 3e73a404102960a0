"""A grid while a reader puts it together, with what the reader has to say about it."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gridward.arrays import Bools, Complexes, Floats, Ints
from gridward.errors import InvalidInputError
from gridward.grid.model import Branches, Buses, Generators, Grid, Injections, Loads, Shunts
from gridward.grid.table import Table, TableType

_NEARLY_NO_LOAD_MW = 1e-9


class Draft:
    """Collects tables piece by piece. `buses` are the source's own."""

    def __init__(self, name: str, base_mva: float, buses: Buses) -> None:
        if not len(buses):
            raise InvalidInputError("the grid has no buses", "buses")
        if not base_mva > 0:
            raise InvalidInputError(f"the base power must be positive, not {base_mva}")
        self.name, self.base_mva, self.buses = name, base_mva, buses
        self.frequency_hz: float | None = None
        self.branch_count = 0
        self._order = np.argsort(buses.id)
        self._next_bus_id = int(buses.id.max()) + 1
        self._parts: dict[type[Table], list[Any]] = defaultdict(list, {Buses: [buses]})
        self._notes: dict[str, None] = {}
        self._counts: Counter[str] = Counter()
        self._unrepresented: list[str] = []
        self._to_verify: dict[int, str] = {}

    def bus_rows(self, bus_ids: Ints) -> Ints:
        """The positions in `buses` of ids that it holds."""
        return self._order[np.searchsorted(self.buses.id, bus_ids, sorter=self._order)]

    def base_kv(self, bus_ids: Ints) -> Floats:
        """The buses' base voltages."""
        return self.buses.base_kv[self.bus_rows(bus_ids)]

    def add(self, table: Table) -> None:
        """Append rows."""
        self._parts[type(table)].append(table)

    def add_inner_buses(self, beside: Ints, names: ArrayLike, in_service: ArrayLike) -> Ints:
        """Buses inside elements, such as star points. Their ids follow the source's highest."""
        ids = self._next_bus_id + np.arange(len(beside))
        self._next_bus_id += len(ids)
        like = self.buses.take(self.bus_rows(beside))
        changes: dict[str, Any] = {"name": names, "is_slack": False, "in_service": in_service}
        self.add(replace(like, id=ids, **changes))
        return ids

    def add_branches(
        self,
        series_pu: Complexes,
        from_shunt_pu: Complexes | float = 0.0,
        to_shunt_pu: Complexes | float = 0.0,
        **columns: ArrayLike,
    ) -> None:
        """Append branches, by default under the next ids."""
        columns.setdefault("id", self.branch_count + 1 + np.arange(len(series_pu)))
        self.branch_count += len(series_pu)
        self.add(
            Branches.from_columns(
                r_pu=series_pu.real,
                x_pu=series_pu.imag,
                from_g_pu=from_shunt_pu.real,
                from_b_pu=from_shunt_pu.imag,
                to_g_pu=to_shunt_pu.real,
                to_b_pu=to_shunt_pu.imag,
                **columns,
            )
        )

    def add_loads(
        self,
        power_mva: Complexes,
        current_mva: Complexes,
        impedance_mva: Complexes,
        **columns: ArrayLike,
    ) -> None:
        """Append loads, given their three parts at 1 pu."""
        parts = np.array([power_mva, current_mva, impedance_mva])
        for prefix, total_name, part in (("p", "p_mw", parts.real), ("q", "q_mvar", parts.imag)):
            total = part.sum(axis=0)
            # Parts that cancel at 1 pu still need a total to be shares of.
            divisor = np.where(total == 0, _NEARLY_NO_LOAD_MW, total)
            columns[total_name] = np.where(part.any(axis=0), divisor, 0.0)
            columns[f"{prefix}_current_share"] = part[1] / divisor
            columns[f"{prefix}_impedance_share"] = part[2] / divisor
        self.add(Loads.from_columns(**columns))

    def note(self, text: str) -> None:
        """Say, once, what was converted or assumed."""
        self._notes[text] = None

    def note_count(self, count: int | np.integer[Any], text: str) -> None:
        """Say how many elements were treated in some way, if any were."""
        self._counts[text] += int(count)

    def freeze(self, controls: str, is_automatic: Bools) -> None:
        """Say that controls which the source moves stay where it stored them."""
        self.note_count(is_automatic.sum(), f"automatic {controls} stay at their stored positions")

    def cannot_represent(self, text: str) -> None:
        """Say what is lost that can change a result."""
        self._unrepresented.append(text)

    def verify_at(self, bus_ids: Ints, element: str) -> None:
        """Hold an element's conversion to the stored state, if that turns out to be solved."""
        self._to_verify.update(dict.fromkeys(bus_ids.tolist(), element))

    def finish(self) -> Grid:
        """The checked grid."""
        branches = self._joined(Branches)
        counted = (f"{text} ({count:,})" for text, count in self._counts.items() if count)
        return Grid(
            buses=self._joined(Buses),
            branches=branches.take(np.argsort(branches.id)),
            generators=self._joined(Generators),
            loads=self._joined(Loads),
            shunts=self._joined(Shunts),
            injections=self._joined(Injections),
            base_mva=self.base_mva,
            name=self.name,
            notes=(*self._notes, *counted),
            frequency_hz=self.frequency_hz,
            unrepresented=tuple(self._unrepresented),
        )

    def _joined(self, kind: type[TableType]) -> TableType:
        return kind.joined(self._parts[kind])
