"""Small grids, edits of grids, and a dense check of the power-flow equations."""

from dataclasses import replace

import numpy as np

from gridward.grid import Branches, Buses, Generators, Grid, Loads

TABLES = ("buses", "branches", "generators", "loads", "shunts", "injections")


def two_buses(p_mw=100.0, q_mvar=0.0, x_pu=0.1, **load_columns):
    """A load behind a reactance from a 1 pu source."""
    return Grid(
        buses=Buses([1, 2], is_slack=[True, False]),
        branches=Branches([1], [1], [2], x_pu=x_pu),
        generators=Generators([1]),
        loads=Loads([2], p_mw, q_mvar, **load_columns),
    )


def two_circuits(p_mw, **branch_columns):
    """`two_buses` with a second branch like the first."""
    branches = Branches([1, 2], 1, 2, x_pu=0.1, **branch_columns)
    return replace(two_buses(p_mw), branches=branches)


def edited(grid, table, **columns):
    return replace(grid, **{table: replace(getattr(grid, table), **columns)})


def with_rows(grid, table, extra):
    present = getattr(grid, table)
    columns = {
        name: np.concatenate([values, getattr(extra, name)])
        for name, values in vars(present).items()
    }
    return edited(grid, table, **columns)


def without_branches(grid, ids):
    in_service = grid.branches.in_service & ~np.isin(grid.branches.id, ids)
    return edited(grid, "branches", in_service=in_service)


def with_load_scaled(grid, factor):
    return edited(grid, "loads", p_mw=grid.loads.p_mw * factor, q_mvar=grid.loads.q_mvar * factor)


def scrambled(grid, rng):
    """The same grid with new bus ids and every table shuffled, and the map from old ids to new."""
    new_ids = rng.choice(10**6, len(grid.buses), replace=False)
    tables = {}
    for name in TABLES:
        table = getattr(grid, name)
        bus_columns = {"id"} if name == "buses" else {"bus", "from_bus", "to_bus"} & {*vars(table)}
        renamed = {each: new_ids[grid.bus_rows(getattr(table, each))] for each in bus_columns}
        tables[name] = replace(table, **renamed).take(rng.permutation(len(table)))
    return replace(grid, **tables), dict(zip(grid.buses.id.tolist(), new_ids.tolist(), strict=True))


def with_generators_split(grid, share):
    """Every generator as two, one with `share` of its output and of its limits."""
    units = grid.generators
    sized = ("p_mw", "q_mvar", "p_min_mw", "p_max_mw", "q_min_mvar", "q_max_mvar")
    first, second = (
        replace(units, **{name: getattr(units, name) * part for name in sized})
        for part in (share, 1 - share)
    )
    return with_rows(replace(grid, generators=first), "generators", second)


def dense_admittance(grid):
    """Built branch by branch, with none of the solver's code."""
    row = {bus: index for index, bus in enumerate(grid.buses.id)}
    matrix = np.zeros((len(row), len(row)), complex)
    lines, shunts = grid.branches, grid.shunts
    for k in np.flatnonzero(lines.in_service):
        start, end = row[lines.from_bus[k]], row[lines.to_bus[k]]
        series = 1 / complex(lines.r_pu[k], lines.x_pu[k])
        ratio = lines.tap_ratio[k] * np.exp(1j * np.radians(lines.shift_deg[k]))
        matrix[start, start] += (series + 0.5j * lines.b_pu[k]) / abs(ratio) ** 2
        matrix[end, end] += series + 0.5j * lines.b_pu[k]
        matrix[start, end] -= series / ratio.conjugate()
        matrix[end, start] -= series / ratio
    for k in np.flatnonzero(shunts.in_service):
        at = row[shunts.bus[k]]
        matrix[at, at] += complex(shunts.g_mw[k], shunts.b_mvar[k]) / grid.base_mva
    return matrix


def assert_balanced(grid, flow):
    """Generation less constant-power load is what the voltages send into the network."""
    voltage = np.nan_to_num(flow.vm_pu * np.exp(1j * np.radians(flow.va_deg)))
    outflow_mva = voltage * (dense_admittance(grid) @ voltage).conj() * grid.base_mva
    loads = grid.loads
    load_mva = grid.sum_by_bus(loads, loads.p_mw) + 1j * grid.sum_by_bus(loads, loads.q_mvar)
    supply_mva = flow.generation_mw + 1j * flow.generation_mvar - load_mva
    live = ~np.isnan(flow.vm_pu)
    np.testing.assert_allclose(outflow_mva[live], supply_mva[live], atol=1e-5)
