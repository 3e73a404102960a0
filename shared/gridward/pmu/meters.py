"""What PMUs measure, as a linear function of a network's voltages."""

import numpy as np
from scipy import sparse

from gridward.arrays import Bools, Ints
from gridward.errors import InvalidInputError, some_of
from gridward.grid.model import Grid
from gridward.pmu.phasors import Terminals
from gridward.powerflow.network import Network


def terminals_at(network: Network, bus_ids: Ints) -> Terminals:
    """Those of every closed branch at the given buses."""
    lines = network.grid.branches.take(network.branch_rows)
    branches, buses = np.tile(lines.id, 2), np.concatenate([lines.from_bus, lines.to_bus])
    measured = np.isin(buses, bus_ids)
    return branches[measured], buses[measured]


def branch_rows(grid: Grid, terminals: Terminals) -> tuple[Ints, Bools]:
    """For each terminal: its branch's row in the grid, and whether it is the from end."""
    (branch_ids, bus_ids), lines = terminals, grid.branches
    order = np.argsort(lines.id)
    rows = order[np.searchsorted(lines.id[order][:-1], branch_ids)]
    at_from = lines.from_bus[rows] == bus_ids
    wrong = (lines.id[rows] != branch_ids) | ~(at_from | (lines.to_bus[rows] == bus_ids))
    if wrong.any():
        named = map("{} at bus {}".format, branch_ids[wrong], bus_ids[wrong])
        raise InvalidInputError(f"the grid has no branch {some_of(named)}", "currents")
    return rows, at_from


def measurement_matrix(network: Network, bus_ids: Ints, terminals: Terminals) -> sparse.csr_array:
    """The voltages, and then the currents, by the network's positions.

    A row is empty for a bus that is not energised, and for a branch that is open.
    """
    topology, ports = network.topology, network.two_ports
    rows, at_from = branch_rows(network.grid, terminals)
    by_start = np.where(at_from, ports.from_from[rows], ports.to_from[rows])
    by_end = np.where(at_from, ports.from_to[rows], ports.to_to[rows])
    buses, currents = network.grid.bus_rows(bus_ids), len(bus_ids) + np.arange(len(rows))
    row = np.concatenate([np.arange(len(bus_ids)), currents, currents])
    column = network.position[
        np.concatenate([buses, topology.from_rows[rows], topology.to_rows[rows]])
    ]
    values = np.concatenate([np.ones(len(buses)), by_start, by_end])
    live = np.concatenate([topology.energized[buses], np.tile(topology.closed[rows], 2)])
    shape = (len(bus_ids) + len(rows), len(network.bus_rows))
    return sparse.csr_array((values[live], (row[live], column[live])), shape=shape)


def bus_admittance(network: Network) -> sparse.csr_array:
    """Y of I = Y V, by position."""
    links, every = network.admittance, np.arange(len(network.bus_rows))
    values = np.concatenate([links.own, links.first_second, links.second_first])
    rows = np.concatenate([every, links.first, links.second])
    columns = np.concatenate([every, links.second, links.first])
    return sparse.csr_array((values, (rows, columns)), shape=(len(every), len(every)))
