"""Every fault that a grid can have, at some positions and for some durations."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gridward.arrays import Bools
from gridward.dynamics.spec import Engine, Fault
from gridward.powerflow.kernels.switching import label_islands
from gridward.powerflow.network import Network

_BUS_FAULTS_PER_BATCH = 12_000  # about half a second
_MOST_BATCHES = 500


def every_fault(
    network: Network, positions: Sequence[float], durations_s: Sequence[float], *, lines_only: bool
) -> list[Fault]:
    """At each energised bus, with no trip; and along each branch, which trips.

    `lines_only` leaves out transformers, and branches whose trip would split the grid.
    """
    branch_ids = network.grid.branches.id[network.branch_rows]
    if lines_only:
        branch_ids = branch_ids[_is_line(network) & ~_splits(network)]
    positions, durations_s = sorted(set(positions)), sorted(set(durations_s))
    at_buses: list[dict[str, Any]] = [{"bus": bus} for bus in sorted(network.bus_ids.tolist())]
    along = [{"branch": it, "position": share} for it in branch_ids.tolist() for share in positions]
    return [Fault(**place, duration_s=it) for place in [*at_buses, *along] for it in durations_s]


def in_batches(faults: list[Fault], total: int, buses: int, engine: Engine) -> list[list[Fault]]:
    """Some of a study's `total` faults, cut into tasks."""
    size = max(math.ceil(_BUS_FAULTS_PER_BATCH / buses), math.ceil(total / _MOST_BATCHES))
    size = 1 if engine == Engine.ANDES else size
    return [faults[start : start + size] for start in range(0, len(faults), size)]


def _is_line(network: Network) -> Bools:
    grid, rows, topology = network.grid, network.branch_rows, network.topology
    from_kv, to_kv = grid.buses.base_kv[[topology.from_rows[rows], topology.to_rows[rows]]]
    turns = (grid.branches.tap_ratio[rows] != 1) | (grid.branches.shift_deg[rows] != 0)
    return np.asarray(~turns & ~(abs(from_kv - to_kv) > 0))


def _splits(network: Network) -> Bools:
    wiring, places = network.wiring, np.arange(len(network.branch_rows))

    def splits(place: int) -> bool:
        island = label_islands(wiring, places != place)
        return bool(island[wiring.start[place]] != island[wiring.end[place]])

    return np.array([splits(place) for place in places.tolist()], bool)
