"""A grid while a reader puts it together, with what the reader has to say about it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridward.arrays import Bools, Complexes, Floats, Ints
from gridward.errors import InvalidInputError, some_of
from gridward.grid.admittance import TIE_REACTANCE_PU, TwoPorts
from gridward.grid.devices import Terminal, as_tables, at_stored_power
from gridward.grid.model import Branches, Buses, Generators, Grid, Injections, Loads, Shunts
from gridward.grid.stored_state import StoredState, with_voltages_filled
from gridward.grid.table import Table, TableType
from gridward.grid.ties import with_tied_regulators_joined
from gridward.grid.topology import Topology

_NEARLY_NO_LOAD_MW = 1e-9
_NO_CHARGING_PU = 1e-8

Numbers = NDArray[np.inexact[Any]]


def star_legs(between: Complexes) -> Complexes:
    """Three windings' own impedances, from those between 1 and 2, 2 and 3, and 3 and 1."""
    return np.asarray(between.sum(axis=0) / 2 - between[[1, 2, 0]])


class Draft:
    """Collects tables piece by piece. `buses` are the source's own."""

    def __init__(self, name: str, base_mva: float, buses: Buses) -> None:
        if not len(buses):
            raise InvalidInputError("the grid has no buses", "buses")
        if not base_mva > 0:
            raise InvalidInputError(f"the base power must be positive, not {base_mva}")
        self.name, self.base_mva, self.buses = name, base_mva, buses
        self.frequency_hz: float | None = None
        self.tie_pu = TIE_REACTANCE_PU
        """The source takes buses that no more impedance joins as one."""
        self.branch_count = 0
        self.terminals: list[Terminal] = []
        self._order = np.argsort(buses.id)
        self._next_bus_id = int(buses.id.max()) + 1
        self._parts: dict[type[Table], list[Any]] = defaultdict(list, {Buses: [buses]})
        self._notes: dict[str, None] = {}
        self._counts: Counter[str] = Counter()
        self._unrepresented: dict[str, None] = {}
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

    def add_inner_buses(self, beside: Ints, **columns: Any) -> Ints:
        """Buses inside elements, under ids after the source's. A voltage of 0 is worked out."""
        ids = self._next_bus_id + np.arange(len(beside))
        self._next_bus_id += len(ids)
        like = self.buses.take(self.bus_rows(beside))
        self.add(Buses.from_columns(id=ids, base_kv=like.base_kv, area=like.area, **columns))
        return ids

    def add_stars(self, beside: Ints, transformers: Iterable[str], in_service: Any) -> Ints:
        """The buses at which three windings meet."""
        self.note_count(len(beside), "three-winding transformers are three branches and a star bus")
        names = [f"star of {it}" for it in transformers]
        return self.add_inner_buses(
            beside, name=names, in_service=in_service, vm_pu=0, is_star=True
        )

    def add_branches(
        self,
        series_pu: Numbers,
        from_shunt_pu: Numbers | float = 0.0,
        to_shunt_pu: Numbers | float = 0.0,
        closed_ends: tuple[Bools, Bools] | None = None,
        **columns: Any,
    ) -> None:
        """Append branches, by default under the next ids."""
        columns.setdefault("id", self.branch_count + 1 + np.arange(len(series_pu)))
        self.branch_count += len(series_pu)
        branches = Branches.from_columns(
            r_pu=series_pu.real,
            x_pu=series_pu.imag,
            from_g_pu=from_shunt_pu.real,
            from_b_pu=from_shunt_pu.imag,
            to_g_pu=to_shunt_pu.real,
            to_b_pu=to_shunt_pu.imag,
            **columns,
        )
        self.add(self._opened(branches, *closed_ends) if closed_ends else branches)

    def add_transformers(
        self,
        series_pu: Numbers,
        ratios: tuple[Numbers, Numbers],
        shunts_pu: tuple[Numbers, Numbers],
        **columns: Any,
    ) -> None:
        """Append pi sections that have an ideal transformer at each end."""
        first, second = ratios
        self.add_branches(
            series_pu * np.abs(second) ** 2,
            shunts_pu[0] / np.abs(first) ** 2,
            shunts_pu[1] / np.abs(second) ** 2,
            tap_ratio=np.abs(first / second),
            shift_deg=np.angle(first / second, deg=True),
            **columns,
        )

    def _opened(self, branches: Branches, from_closed: Bools, to_closed: Bools) -> Branches:
        """A branch that is open at one end is out of service, but still charges from the other."""
        ports = TwoPorts.of(branches)
        through = ports.from_to * ports.to_from
        seen_pu = np.where(
            from_closed,
            ports.from_from - through / ports.to_to,
            ports.to_to - through / ports.from_from,
        )
        hangs = branches.in_service & (from_closed != to_closed) & (abs(seen_pu) > _NO_CHARGING_PU)
        bus = np.where(from_closed, branches.from_bus, branches.to_bus)[hangs]
        seen_mva = seen_pu[hangs] * self.base_mva
        self.add(Shunts(bus, seen_mva.real, seen_mva.imag))
        self.note_count(len(bus), "branches that are open at one end are shunts at the other")
        return replace(branches, in_service=branches.in_service & from_closed & to_closed)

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
        self._unrepresented[text] = None

    def verify_at(self, bus_ids: Ints, element: str) -> None:
        """Hold an element's conversion to the stored state, if that turns out to be solved."""
        self._to_verify.update(dict.fromkeys(bus_ids.tolist(), element))

    def joined(self, kind: type[TableType]) -> TableType:
        """The rows of one kind so far."""
        return kind.joined(self._parts[kind])

    def finish(self, departures: Injections | None = None) -> Grid:
        """The checked grid.

        A source that says its voltages are a solution gives what that injects beyond its schedule.
        """
        grid, live = self._network(), set(self.buses.id[self.buses.in_service].tolist())
        terminals = [it for it in self.terminals if it.bus in live]
        self._to_verify |= {it.bus: it.device for it in terminals}
        if self._to_verify:
            scheduled = _with_terminals(grid, [replace(it, is_stored=True) for it in terminals])
            state, rows = StoredState.of(scheduled), grid.bus_rows(list(self._to_verify))
            if departures is not None or state.looks_solved(except_rows=rows):
                terminals = at_stored_power(scheduled, state, terminals)
                solved = _with_terminals(grid, terminals)
                injections = Injections.joined([solved.injections, *filter(None, [departures])])
                self._verify(StoredState.of(replace(solved, injections=injections)), rows)
        self._describe(terminals)
        grid = self._with_dc_fed_islands(_with_terminals(grid, terminals), terminals)
        counted = (f"{text} ({count:,})" for text, count in self._counts.items() if count)
        return replace(
            grid,
            notes=(*self._notes, *counted),
            unrepresented=tuple(self._unrepresented),
        )

    def _network(self) -> Grid:
        branches = self.joined(Branches)
        grid = Grid(
            buses=self.joined(Buses),
            branches=branches.take(np.argsort(branches.id)),
            generators=self.joined(Generators),
            loads=self.joined(Loads),
            shunts=self.joined(Shunts),
            injections=self.joined(Injections),
            base_mva=self.base_mva,
            name=self.name,
            frequency_hz=self.frequency_hz,
        )
        grid = with_tied_regulators_joined(grid, self.tie_pu)
        return grid if (grid.buses.vm_pu > 0).all() else with_voltages_filled(grid)

    def _verify(self, state: StoredState, rows: Ints) -> None:
        """A mismatch at an element that formats leave no doubt about is an edit, not our error."""
        mismatch_mva, elements = state.mismatch_mva[state.node[rows]], list(self._to_verify.items())
        off = np.flatnonzero(state.is_far_off[state.node[rows]])
        places = (
            f"{mismatch_mva[at]:,.2f} MVA at bus {elements[at][0]} ({elements[at][1]})"
            for at in off[np.argsort(-mismatch_mva[off])]
        )
        if off.size:
            self.cannot_represent(f"the file's solved state is missed by {some_of(places)}")

    def _with_dc_fed_islands(self, grid: Grid, terminals: list[Terminal]) -> Grid:
        """An island with no machine would count as dead, so its converter becomes its slack."""
        feeding = grid.bus_rows([it.bus for it in terminals if it.power_mva.real > 0])
        alone = np.unique(feeding[~Topology.of(grid).energized[feeding]]) if terminals else feeding
        if not len(alone):
            return grid
        buses = grid.buses.take(alone)
        self.cannot_represent(
            f"the converter at bus {some_of(buses.id)} feeds an island that has no machine, and "
            "stands as an unlimited source"
        )
        sources = Generators.from_columns(bus=buses.id, setpoint_pu=buses.vm_pu)
        return replace(grid, generators=Generators.joined([grid.generators, sources]))

    def _describe(self, terminals: list[Terminal]) -> None:
        def names(is_chosen: Callable[[Terminal], object]) -> str:
            return some_of(dict.fromkeys(it.device for it in terminals if is_chosen(it)))

        if stored := names(lambda it: it.is_stored):
            self.note(f"fixed injections, at the stored power: {stored}")
        if scheduled := names(lambda it: not it.is_stored and not it.is_guess):
            self.note(f"fixed injections, at the scheduled power: {scheduled}")
        if holding := names(lambda it: not it.is_stored and it.setpoint_pu):
            self.note(f"regulating as generators, for want of a stored output: {holding}")
        if guessed := names(lambda it: not it.is_stored and it.is_guess):
            self.cannot_represent(f"no stored solution gives the power of {guessed}")


def _with_terminals(grid: Grid, terminals: list[Terminal]) -> Grid:
    if not terminals:
        return grid
    injections, generators = as_tables(terminals)
    return replace(
        grid,
        injections=Injections.joined([grid.injections, injections]),
        generators=Generators.joined([grid.generators, generators]),
    )
