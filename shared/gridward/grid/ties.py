"""Branches of next to no impedance, such as closed switches, which make one node of two buses."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csgraph

from gridward.arrays import Bools, Ints
from gridward.grid.model import OWN_BUS, Grid
from gridward.grid.topology import adjacency

PSSE_TIE_PU = 1e-4
"""PSS/E solves a line of no more impedance than this as a tie."""


def find_ties(grid: Grid, tie_pu: float) -> tuple[Bools, Ints]:
    """Which branches are closed ties; and for each bus, the row of the first bus tied to it."""
    lines = grid.branches
    start, end = grid.bus_rows(lines.from_bus), grid.bus_rows(lines.to_bus)
    is_tie = lines.in_service & grid.buses.in_service[start] & grid.buses.in_service[end]
    is_tie &= (np.hypot(lines.r_pu, lines.x_pu) <= tie_pu) & (lines.tap_ratio == 1)
    is_tie &= lines.shift_deg == 0
    links = adjacency(len(grid.buses), start[is_tie], end[is_tie])
    label = csgraph.connected_components(links, directed=False)[1]
    return is_tie, np.unique(label, return_index=True)[1][label]


def with_tied_regulators_joined(grid: Grid, tie_pu: float) -> Grid:
    """Generators that regulate tied buses regulate one of them, so that they share its needs."""
    units = grid.generators
    targets = np.where(units.regulated_bus == OWN_BUS, units.bus, units.regulated_bus)
    active = np.flatnonzero(units.in_service & units.regulates)
    nodes = find_ties(grid, tie_pu)[1][grid.bus_rows(targets[active])]
    _, first, group = np.unique(nodes, return_index=True, return_inverse=True)
    common = targets.copy()
    common[active] = targets[active[first[group]]]
    regulated_bus = np.where(common == targets, units.regulated_bus, common)
    return replace(grid, generators=replace(units, regulated_bus=regulated_bus))
