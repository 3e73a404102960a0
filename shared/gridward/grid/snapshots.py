"""A grid as its control centre last reported it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from gridward.errors import InvalidInputError, some_of
from gridward.grid.model import Grid

_SETTINGS = {
    "branches": ("in_service", "r_pu", "x_pu", "b_pu", "tap_ratio", "shift_deg"),
    "generators": ("in_service", "regulates", "setpoint_pu", "q_min_mvar", "q_max_mvar"),
    "shunts": ("in_service", "g_mw", "b_mvar"),
    "buses": ("in_service",),
}
_SAME = 0.002


class Equipment(StrEnum):
    """What can be switched."""

    BRANCH = "branch"
    GENERATOR = "generator"
    SHUNT = "shunt"


_TABLES = {
    Equipment.BRANCH: "branches",
    Equipment.GENERATOR: "generators",
    Equipment.SHUNT: "shunts",
}


@dataclass(frozen=True)
class Switching:
    """A branch is named by its id; a generator or a shunt by its row in the grid, from 1."""

    equipment: Equipment
    id: int
    in_service: bool


def switched(grid: Grid, switchings: Sequence[Switching]) -> Grid:
    """The grid after each in turn."""
    for equipment, name in _TABLES.items():
        table, wanted = (
            getattr(grid, name),
            {it.id: it.in_service for it in switchings if it.equipment == equipment},
        )
        ids = table.id.tolist() if equipment is Equipment.BRANCH else range(1, len(table) + 1)
        if unknown := sorted(set(wanted).difference(ids)):
            raise InvalidInputError(f"the grid has no {equipment} {some_of(unknown)}", "switchings")
        states = [wanted.get(*it) for it in zip(ids, table.in_service.tolist(), strict=True)]
        grid = replace(grid, **{name: replace(table, in_service=states)})
    return grid


def check_same_buses(base: Grid, snapshot: Grid) -> None:
    """Refuse a snapshot of another grid."""
    if (
        odd := np.setxor1d(base.buses.id, snapshot.buses.id)
    ).size or base.base_mva != snapshot.base_mva:
        found = f"bus {some_of(odd)} is in only one" if odd.size else "their base_mva differs"
        raise InvalidInputError(f"a snapshot must match its base grid, but {found}", "state")


def differences(base: Grid, snapshot: Grid) -> list[str]:
    """In words, all but load and dispatch."""
    found = []
    for name, columns in _SETTINGS.items():
        old, new = getattr(base, name), getattr(snapshot, name)
        if len(old) != len(new):
            found.append(f"the number of {name}")
            continue
        for column in columns:
            changed = ~np.isclose(
                1.0 * getattr(old, column), 1.0 * getattr(new, column), rtol=_SAME
            )
            ids = getattr(new, "id", np.arange(1, len(new) + 1))[changed]
            found += [f"{column} of {name} {some_of(ids)}"] if ids.size else []
    return found
