"""What PMUs would read on a solved grid, worked out from its branch flows."""

import numpy as np

from gridward.pmu.phasors import Phasors
from gridward.powerflow import power_flow
from tests.support.grids import edited


def scaled(grid, factor):
    """Every load and generator."""
    loads, units = grid.loads, grid.generators
    grid = edited(grid, "loads", p_mw=loads.p_mw * factor, q_mvar=loads.q_mvar * factor)
    return edited(grid, "generators", p_mw=units.p_mw * factor)


def true_voltages(grid):
    flow = power_flow(grid)
    return flow.vm_pu * np.exp(1j * np.radians(flow.va_deg))


def window_of(grid, bus_ids, frames=8, noise_percent=0.0, seed=0):
    """A steady state, a little off nominal frequency. I = conj(S / V) at each measured end."""
    flow, lines, voltage_pu = power_flow(grid), grid.branches, true_voltages(grid)
    ends = np.concatenate([lines.from_bus, lines.to_bus])
    power_mva = np.concatenate(
        [flow.p_from_mw + 1j * flow.q_from_mvar, flow.p_to_mw + 1j * flow.q_to_mvar]
    )
    current_pu = (power_mva / grid.base_mva / voltage_pu[grid.bus_rows(ends)]).conj()
    measured, bus_ids = np.isin(ends, bus_ids), np.asarray(bus_ids)
    values_pu = np.concatenate([voltage_pu[grid.bus_rows(bus_ids)], current_pu[measured]])
    turning = np.exp(0.01j * np.arange(1 - frames, 1))[:, None]
    terminals = np.tile(lines.id, 2)[measured], ends[measured]
    window = Phasors.from_complex(bus_ids, turning * values_pu, terminals)
    return window.with_noise(noise_percent, np.random.default_rng(seed))
