"""Converters and other devices that the grid has no equations for, as the power at their buses.

Where the source stores a solved state, the balance at a device's bus gives its power. That is
taken only if it agrees with the device's own schedule, so a stale state never overrides an edit.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gridward.arrays import Floats
from gridward.grid.model import OWN_BUS, Generators, Grid, Injections
from gridward.grid.stored_state import StoredState

_AT_SETPOINT_PU = 1e-3
_AT_LIMIT_SHARE = 0.1


@dataclass(frozen=True)
class Terminal:
    """Where a device meets the grid. Power is into the grid."""

    device: str
    bus: int
    power_mva: complex
    """From its schedule."""
    p_tolerance_mw: float = 0.0
    q_range_mvar: tuple[float, float] | None = None
    """What it can inject, where the schedule leaves that open."""
    setpoint_pu: float | None = None
    """The voltage that it holds at `regulated_bus`, if it holds one."""
    regulated_bus: int = OWN_BUS
    is_guess: bool = False
    """Whether the schedule alone is too rough to rely on."""
    is_stored: bool = False


def at_stored_power(
    grid: Grid, state: StoredState, terminals: Sequence[Terminal]
) -> list[Terminal]:
    """The terminals, at their stored power where that is credible. `grid` has them as scheduled."""
    by_node = defaultdict(list)
    for terminal, row in zip(terminals, grid.bus_rows([it.bus for it in terminals]), strict=True):
        by_node[state.node[row]].append(terminal)
    is_edited = np.delete(state.is_far_off, list(by_node)).any()
    settled = []
    for node, together in by_node.items():
        shortage_mva = complex(state.shortage_mva[node])
        # A voltage controller answers to the whole grid, so an edit anywhere outdates its output.
        is_outdated = is_edited and any(it.setpoint_pu for it in together)
        if not is_outdated and _explain(grid, together, shortage_mva, state.tolerance_mva[node]):
            share_mva = shortage_mva / len(together)
            settled += [
                replace(it, power_mva=it.power_mva + share_mva, is_stored=True) for it in together
            ]
        else:
            settled += together
    return settled


def as_tables(terminals: Sequence[Terminal]) -> tuple[Injections, Generators]:
    """Fixed injections. A voltage controller with no stored output also regulates."""
    injections = Injections.from_columns(
        bus=[it.bus for it in terminals],
        p_mw=[it.power_mva.real for it in terminals],
        q_mvar=[it.power_mva.imag for it in terminals],
    )
    holding = [it for it in terminals if it.setpoint_pu and not it.is_stored]
    q_min, q_max = _q_ranges_mvar(holding).T
    return injections, Generators.from_columns(
        bus=[it.bus for it in holding],
        p_max_mw=0.0,
        q_min_mvar=q_min,
        q_max_mvar=q_max,
        regulated_bus=[it.regulated_bus for it in holding],
        setpoint_pu=[it.setpoint_pu or 1.0 for it in holding],
    )


def _q_ranges_mvar(terminals: Sequence[Terminal]) -> Floats:
    ranges = [it.q_range_mvar or (it.power_mva.imag,) * 2 for it in terminals]
    return np.sort(np.reshape(np.array(ranges, float), (-1, 2)))


def _explain(
    grid: Grid, terminals: list[Terminal], shortage_mva: complex, tolerance_mva: float
) -> bool:
    """Whether one node's terminals can account for its shortage."""
    low, high = _q_ranges_mvar(terminals).sum(axis=0)
    q_mvar = sum(it.power_mva.imag for it in terminals) + shortage_mva.imag
    p_fits = abs(shortage_mva.real) <= sum(it.p_tolerance_mw for it in terminals) + tolerance_mva
    q_fits = low - tolerance_mva <= q_mvar <= high + tolerance_mva
    may_be_at_limit = any(it.is_guess for it in terminals) or (
        min(q_mvar - low, high - q_mvar) <= _AT_LIMIT_SHARE * abs(q_mvar)
    )
    voltage_fits = may_be_at_limit or all(_holds_voltage(grid, it) for it in terminals)
    return bool(p_fits and q_fits and voltage_fits)


def _holds_voltage(grid: Grid, terminal: Terminal) -> bool:
    bus = terminal.bus if terminal.regulated_bus == OWN_BUS else terminal.regulated_bus
    vm_pu = grid.buses.vm_pu[grid.bus_rows([bus])].item()
    return not terminal.setpoint_pu or abs(vm_pu - terminal.setpoint_pu) <= _AT_SETPOINT_PU
