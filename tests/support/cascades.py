"""Small cascade studies, and the grid that a layer of a chain leaves."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from gridward.cascade.codes import FAILURE_TYPES
from gridward.cascade.spec import Outage, StudySpec
from gridward.cascade.study import run_study
from gridward.grid import load_case
from tests.support.grids import dense_admittance, edited

# Three shards on case39.
SMALL_STUDY = StudySpec(trials=3000, seed=1, suggestions=1)


@cache
def small_study():
    return run_study(load_case("case39"), SMALL_STUDY)


def script(*layers):
    """Each layer is a branch or a tuple of them."""
    return [Outage(layer if isinstance(layer, tuple) else (layer,)) for layer in layers]


def failures_of(study):
    """For each chain, its failures as (layer, branch id, cause)."""
    lost, starts = study.chains.losses, study.chains.loss_starts.tolist()
    causes = [FAILURE_TYPES[code] for code in lost.cause]
    ids = study.grid.branches.id[lost.index].tolist()
    rows = list(zip(lost.layer.tolist(), ids, causes, strict=True))
    return [rows[start:stop] for start, stop in pairwise(starts)]


def grid_after(grid, layer):
    """With the layer's branches, loads, slacks and dispatch. A plant's units share it evenly."""
    loads, units = grid.loads, grid.generators
    served = np.where(grid.sum_by_bus(loads, loads.p_mw) > 0, layer.served_share, 1.0)
    served, unit_rows = served[grid.bus_rows(loads.bus)], grid.bus_rows(units.bus)
    p_mw = layer.generation_mw[unit_rows] / np.maximum(grid.sum_by_bus(units, 1.0)[unit_rows], 1)
    grid = edited(grid, "branches", in_service=~np.isnan(layer.flow_mw))
    grid = edited(grid, "loads", p_mw=loads.p_mw * served, q_mvar=loads.q_mvar * served)
    buses = replace(
        grid.buses,
        in_service=~np.isnan(layer.vm_pu),
        is_slack=np.isin(grid.buses.id, layer.slack_buses),
        va_deg=np.nan_to_num(layer.va_deg),
    )
    units = replace(units, p_mw=np.nan_to_num(p_mw), in_service=units.in_service & ~np.isnan(p_mw))
    return replace(grid, buses=buses, generators=units)


def voltages(layer):
    return layer.vm_pu * np.exp(1j * np.radians(layer.va_deg))


def supply_mva(after, layer):
    """What each bus must generate for the layer's voltages, by none of the solver's code."""
    loads, voltage = after.loads, np.nan_to_num(voltages(layer))
    load_mva = after.sum_by_bus(loads, loads.p_mw) + 1j * after.sum_by_bus(loads, loads.q_mvar)
    return load_mva + voltage * (dense_admittance(after) @ voltage).conj() * after.base_mva
