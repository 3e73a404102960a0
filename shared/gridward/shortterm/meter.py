"""From a simulation's waveforms to what PMUs at every bus would report."""

import numpy as np
from scipy import sparse

from gridward.arrays import Complexes, Ints, Singles
from gridward.dynamics import spec
from gridward.dynamics.case import NOWHERE, Case
from gridward.dynamics.simulator import Run
from gridward.dynamics.waveforms import Waveforms
from gridward.shortterm import channels
from gridward.shortterm.config import FRAME_RATE_HZ


class Meter:
    """A bus's load is all that its machines and its network leave over."""

    def __init__(self, case: Case) -> None:
        self._case, network, grid = case, case.network, case.grid
        self._buses = np.argsort(network.bus_ids)
        has_load = grid.sum_by_bus(grid.loads, np.hypot(grid.loads.p_mw, grid.loads.q_mvar)) > 0
        self._loads = self._buses[has_load[network.bus_rows[self._buses]]]
        self._plants = self._buses[np.isin(self._buses, case.machine_positions)]
        self._machine_size = np.concatenate([bank["size"] for bank in case.machines])
        self._machines, self._starts, self._ends = (
            summing(positions, len(self._buses))
            for positions in (case.machine_positions, network.wiring.start, network.wiring.end)
        )
        branch_ids = grid.branches.id[network.branch_rows].tolist()
        self.channels = (
            *map(channels.voltage, network.bus_ids[self._buses].tolist()),
            *channels.powers("bus", network.bus_ids[self._plants].tolist(), "generation"),
            *channels.powers("bus", network.bus_ids[self._loads].tolist(), "load"),
            *channels.powers("branch", branch_ids, "from"),
            *channels.powers("branch", branch_ids, "to"),
        )

    def generation_pu(self, waves: Waveforms, frames: Ints) -> Complexes:
        """Those frames by the network's positions."""
        output = (waves.machine_p_pu[frames] + 1j * waves.machine_q_pu[frames]) * self._machine_size
        return np.asarray(output @ self._machines, complex)

    def read(self, run: Run, frames_after: int) -> Singles:
        """Frames by channels: one before the fault, and that many after clearing."""
        _, site, timeline, waves = run
        assert waves
        stride = spec.FRAME_RATE_HZ // FRAME_RATE_HZ
        frames = np.concatenate([[0], timeline.cleared + stride * np.arange(1, frames_after + 1)])
        wiring, voltage = self._case.network.wiring, waves.voltage_pu[frames]
        start, end = voltage[:, wiring.start], voltage[:, wiring.end]
        at_start = start * (wiring.from_from * start + wiring.from_to * end).conj()
        at_end = end * (wiring.to_from * start + wiring.to_to * end).conj()
        if site.tripped != NOWHERE:
            at_start[1:, site.tripped] = at_end[1:, site.tripped] = 0
        generation = self.generation_pu(waves, frames)
        load = generation - at_start @ self._starts - at_end @ self._ends
        load -= abs(voltage) ** 2 * wiring.shunt.conj()
        flows: list[Complexes] = [
            generation[:, self._plants],
            load[:, self._loads],
            at_start,
            at_end,
        ]
        parts = [part * self._case.grid.base_mva for it in flows for part in (it.real, it.imag)]
        return np.hstack([abs(voltage[:, self._buses]), *parts], dtype=np.float32)


def summing(positions: np.ndarray, size: int) -> sparse.csr_array:
    """Adds up elements by bus, from the right."""
    count = len(positions)
    return sparse.csr_array((np.ones(count), (np.arange(count), positions)), shape=(count, size))
