"""Remedial actions applied to a grid, and how large each may be."""

from dataclasses import replace

import numpy as np

from gridward.arrays import Floats
from gridward.grid.model import OWN_BUS, Grid, Shunts
from gridward.planning.directions import load_mw
from gridward.planning.results import Action
from gridward.planning.spec import ActionKind, RemedySpec
from gridward.powerflow.network import Network


def with_action(grid: Grid, action: Action) -> Grid:
    """The grid after an action. Load is shed at its power factor, and the slack backs off."""
    if action.kind is ActionKind.SHUNT:
        added = vars(Shunts.from_columns(bus=[action.bus], b_mvar=action.amount))
        columns = {name: np.append(old, added[name]) for name, old in vars(grid.shunts).items()}
        return replace(grid, shunts=Shunts.from_columns(**columns))
    if action.kind is ActionKind.SHED_LOAD:
        loads = grid.loads
        at_bus = (loads.bus == action.bus) & loads.in_service
        kept = np.where(at_bus, 1 - action.amount / loads.p_mw[at_bus].sum(), 1.0)
        return replace(
            grid, loads=replace(loads, p_mw=loads.p_mw * kept, q_mvar=loads.q_mvar * kept)
        )
    units = grid.generators
    targets = np.where(units.regulated_bus == OWN_BUS, units.bus, units.regulated_bus)
    raised_pu = units.setpoint_pu + np.where(targets == action.bus, action.amount, 0.0)
    return replace(grid, generators=replace(units, setpoint_pu=raised_pu))


def greatest_amounts(kind: ActionKind, network: Network, spec: RemedySpec) -> Floats:
    """At each position; 0 or less where the action cannot be taken."""
    if kind is ActionKind.SHUNT:
        return np.full(len(network.bus_rows), spec.max_shunt_mvar)
    if kind is ActionKind.SHED_LOAD:
        return load_mw(network) * spec.max_shed_percent / 100
    room_pu = np.zeros(len(network.bus_rows))
    room_pu[network.regulators.target] = spec.max_vm_pu - network.regulators.setpoint
    return room_pu
