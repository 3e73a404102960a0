"""A short-term model's channels, from the phasors that PMUs measure."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from gridward.arrays import Complexes, Singles
from gridward.errors import InvalidInputError, some_of
from gridward.grid.model import Grid
from gridward.grid.topology import Topology
from gridward.pmu.readings import Point, Role
from gridward.shortterm import channels

_Terms = dict[Point, complex]
"""A current, as a weighted sum of measurements."""


class Powers:
    """S = V conj(I). A bus's load, or else its generation, can follow from its other currents."""

    def __init__(self, grid: Grid, names: Sequence[str], points: Sequence[Point]) -> None:
        self._base_mva, column = grid.base_mva, {it: index for index, it in enumerate(points)}
        sums = _Currents(grid, set(points))
        buses, terms = zip(*(sums.of(*channels.parse(it)) for it in names), strict=True)
        voltages = [Point(Role.VOLTAGE, bus) for bus in buses]
        needs = zip(names, voltages, terms, strict=True)
        if lacking := [name for name, *its in needs if not {its[0], *its[1]} <= column.keys()]:
            raise InvalidInputError(
                f"the channel map does not give {some_of(lacking)}, which the short-term model "
                "reads. Map those, or train with --pmu-bus for each bus that is fully measured",
                "channel_map",
            )
        self._voltages = np.array([column[it] for it in voltages])
        weights = sparse.dok_array((len(names), len(points)), dtype=complex)
        for row, current in enumerate(terms):
            for point, weight in current.items():
                weights[row, column[point]] = weight
        self._currents = weights.tocsr()
        self._is_voltage = np.array([channels.is_voltage(it) for it in names])
        self._is_active = np.array([it.endswith("_mw") for it in names])

    def __call__(self, values_pu: Complexes) -> Singles:
        """Frames by channels, from frames by points."""
        voltage_pu = values_pu[:, self._voltages]
        power_mva = voltage_pu * np.asarray(self._currents @ values_pu.T).T.conj() * self._base_mva
        powers = np.where(self._is_active, power_mva.real, power_mva.imag)
        return np.where(self._is_voltage, abs(voltage_pu), powers).astype(np.float32)


class _Currents:
    """Generation = load + what flows into the branches and shunts."""

    def __init__(self, grid: Grid, measured: set[Point]) -> None:
        self._measured, lines, shunts = measured, grid.branches, grid.shunts
        ids, bus_ids = lines.id.tolist(), grid.buses.id.tolist()
        self._ends = {
            "from": dict(zip(ids, lines.from_bus.tolist(), strict=True)),
            "to": dict(zip(ids, lines.to_bus.tolist(), strict=True)),
        }
        shunt_mva = grid.sum_by_bus(shunts, shunts.g_mw) + 1j * grid.sum_by_bus(
            shunts, shunts.b_mvar
        )
        self._outflows: dict[int, _Terms] = {
            bus: {Point(Role.VOLTAGE, bus): shunt / grid.base_mva}
            for bus, shunt in zip(bus_ids, shunt_mva.tolist(), strict=True)
        }
        for branch in lines.id[Topology.of(grid).closed].tolist():
            for bus in (it[branch] for it in self._ends.values()):
                self._outflows[bus][Point(Role.BRANCH, bus, branch)] = 1
        loads = grid.sum_by_bus(grid.loads, np.hypot(grid.loads.p_mw, grid.loads.q_mvar))
        self._has = {
            Role.LOAD: set(grid.buses.id[loads + grid.sum_by_bus(grid.injections, 1) > 0].tolist()),
            Role.GENERATION: set(grid.generators.bus[grid.generators.in_service].tolist()),
        }

    def of(self, element: int, what: str) -> tuple[int, _Terms]:
        """The bus of a channel, and its current."""
        if what == "vm":
            return element, {}
        if what in self._ends:
            bus = self._ends[what][element]
            return bus, {Point(Role.BRANCH, bus, element): 1}
        wanted = Point(Role(what), element)
        if wanted in self._measured:
            return element, {wanted: 1}
        other, sign = (Role.GENERATION, -1) if wanted.role is Role.LOAD else (Role.LOAD, 1)
        terms = {point: sign * weight for point, weight in self._outflows[element].items()}
        return element, terms | ({Point(other, element): 1} if element in self._has[other] else {})
