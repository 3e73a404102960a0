"""Where to put PMUs. One observes its own bus and, through branch currents, its neighbours."""

import numpy as np
from scipy import optimize, sparse

from gridward.arrays import Bools, Floats, Ints
from gridward.errors import NumericalError
from gridward.grid.model import Grid
from gridward.grid.topology import Topology

# A bound on work rather than on time, so that the answer does not depend on the machine's load.
_MAX_SEARCH_NODES = 200


def place_pmus(grid: Grid, at_least: int = 0) -> Ints:
    """The fewest bus ids that observe every energised bus, with more added up to `at_least`."""
    topology = Topology.of(grid)
    live = np.flatnonzero(topology.energized)
    live = live[np.argsort(grid.buses.id[live])]
    sees = sparse.csr_array(topology.neighbours()[live][:, live] + sparse.eye_array(len(live)))
    sees.sort_indices()
    load_mw = abs(grid.sum_by_bus(grid.loads, grid.loads.p_mw)[live])
    is_real = ~grid.buses.is_star[live]
    chosen = _fewest_covering(sees, is_real)
    for _ in range(chosen.sum(), min(at_least, is_real.sum())):
        chosen[_most_useful_addition(sees, chosen, is_real, load_mw)] = True
    return grid.buses.id[live[chosen]]


def _fewest_covering(sees: sparse.csr_array, is_real: Bools) -> Bools:
    """Minimise sum(x) subject to sees x >= 1, with x binary, and 0 at a star point."""
    ones = np.ones(sees.shape[0])
    result = optimize.milp(
        ones,
        integrality=np.ones(len(ones), int),
        bounds=optimize.Bounds(0, is_real.astype(float)),
        constraints=optimize.LinearConstraint(sees, lb=1),
        options={"node_limit": _MAX_SEARCH_NODES},
    )
    if result.x is None:
        raise NumericalError(f"PMU placement failed: {result.message}")
    return np.asarray(result.x > 0.5)


def _most_useful_addition(
    sees: sparse.csr_array, chosen: Bools, is_real: Bools, load_mw: Floats
) -> int:
    """The bus that gives most others a second observer; among equals, the one with most load."""
    gain = sees @ (sees @ chosen.astype(float) == 1).astype(float)
    return int(np.lexsort((load_mw, gain, is_real & ~chosen))[-1])
