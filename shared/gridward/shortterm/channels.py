"""What PMUs measure, by name: `bus.12.vm_pu`, `bus.12.load_mw`, `branch.7.from_mvar` and so on.

A PMU gives its bus's voltage, load and generation, and the flow into each branch at that bus.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from gridward.arrays import Ints
from gridward.errors import InvalidInputError, some_of
from gridward.grid.model import Grid
from gridward.grid.topology import Topology

_NAME = re.compile(r"(bus|branch)\.(-?\d+)\.(vm|load|generation|from|to)_(pu|mw|mvar)")


def voltage(bus: int) -> str:
    """The channel of a bus's voltage magnitude."""
    return f"bus.{bus}.vm_pu"


def powers(element: str, ids: Iterable[int], what: str) -> list[str]:
    """The active channels, and then the reactive ones."""
    ids = list(ids)
    return [f"{element}.{it}.{what}_{unit}" for unit in ("mw", "mvar") for it in ids]


def is_voltage(channel: str) -> bool:
    """Whether it is in per unit, and not in MW or Mvar."""
    return channel.endswith(".vm_pu")


def parse(channel: str) -> tuple[int, str]:
    """Its bus's or branch's id, and `vm`, `load`, `generation`, `from` or `to`."""
    if not (match := _NAME.fullmatch(channel)):
        raise InvalidInputError(f"'{channel[:50]}' is not a channel's name", "channels")
    return int(match[2]), match[3]


def measured_by(grid: Grid, channels: Sequence[str], pmu_buses: Sequence[int] = ()) -> Ints:
    """The columns that PMUs at those buses give; by default, at all but star points."""
    rows = grid.bus_rows(pmu_buses, "pmu_buses")
    if (dead := grid.buses.id[rows][~Topology.of(grid).energized[rows]]).size:
        raise InvalidInputError(f"bus {some_of(dead)} is not energised", "pmu_buses")
    buses, lines = set(pmu_buses or grid.buses.id[~grid.buses.is_star].tolist()), grid.branches
    at_from, at_to = (np.isin(it, list(buses)) for it in (lines.from_bus, lines.to_bus))
    seen = {"from": set(lines.id[at_from].tolist()), "to": set(lines.id[at_to].tolist())}
    return np.flatnonzero([it in seen.get(what, buses) for it, what in map(parse, channels)])
