"""How a record names generators and loads."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from gridward.dynamics.dyr.catalogue import SUBSYSTEMS, Layout
from gridward.dynamics.dyr.records import Record
from gridward.grid.model import Generators, Grid, Loads

_ANY_UNIT = "*"


class Address(NamedTuple):
    """A generator's has no subsystem."""

    subsystem: str
    number: int
    unit: str

    @classmethod
    def of(cls, record: Record, layout: Layout) -> "Address":
        """Refuses a record that has no bus number."""
        if not (record.place.isascii() and record.place.isdigit()):
            raise record.problem(f"has {record.place!r} where a bus number belongs")
        number = 0 if layout.subsystem == "AL" else int(record.place)
        return cls(layout.subsystem, number, record.unit or "1")


class Directory:
    """The addresses of a grid's generators and loads. Those with no id count from 1 at each bus."""

    def __init__(self, grid: Grid) -> None:
        generators, loads = grid.generators, grid.loads
        self.generators: dict[int, Address] = {}
        """Those in service, by row."""
        self.loads: dict[int, list[Address]] = {}
        """Likewise, with all that cover each, from the narrowest."""
        self.idle: set[Address] = set()
        for row, (bus, unit, is_live) in enumerate(_listed(grid, generators)):
            self.idle.add(Address("", bus, unit))
            if is_live:
                self.generators[row] = Address("", bus, unit)
        areas = np.where(loads.area, loads.area, grid.buses.area[grid.bus_rows(loads.bus)])
        numbers = np.array([loads.bus, loads.owner, loads.zone, areas, 0 * areas]).T.tolist()
        self._lacking = {"OW": "owners"} if not loads.owner.any() else {}
        self._lacking |= {"ZN": "zones"} if not loads.zone.any() else {}
        for row, (_, unit, is_live) in enumerate(_listed(grid, loads)):
            groups = zip(SUBSYSTEMS, numbers[row], strict=True)
            covering = [Address(kind, at, it) for kind, at in groups for it in (unit, _ANY_UNIT)]
            self.idle.update(covering)
            if is_live:
                self.loads[row] = covering
        self.live = set(self.generators.values()).union(*self.loads.values())
        self.idle -= self.live

    def lacks(self, address: Address) -> str:
        """What the grid would need to hold, to say which loads those are."""
        return self._lacking.get(address.subsystem, "")


def _listed(grid: Grid, elements: Generators | Loads) -> list[tuple[int, str, bool]]:
    live = elements.in_service & grid.buses.in_service[grid.bus_rows(elements.bus)]
    listed, counts = [], Counter[int]()
    for bus, unit, is_live in zip(
        elements.bus.tolist(), elements.unit.tolist(), live.tolist(), strict=True
    ):
        counts[bus] += 1
        listed.append((bus, unit.strip().upper() or str(counts[bus]), is_live))
    return listed
