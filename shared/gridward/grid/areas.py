"""Areas for load growth."""

import numpy as np
from scipy.sparse import csgraph

from gridward.arrays import Ints
from gridward.grid.model import Grid
from gridward.grid.topology import Topology


def areas_of(grid: Grid, count: int | None, rng: np.random.Generator) -> Ints:
    """Each bus's area: the grid's own if it declares several and no count is asked for.

    Otherwise the graph is cut into connected parts round centres that are far apart. By default
    their number is half the square root of the bus count.
    """
    if count is None and len(np.unique(grid.buses.area)) > 1:
        return grid.buses.area
    topology = Topology.of(grid)
    live = np.flatnonzero(topology.energized)
    live = live[np.argsort(grid.buses.id[live])]
    links = topology.neighbours()[live][:, live]
    area, nearest_hops = np.zeros(len(grid.buses), np.int64), np.full(len(live), np.inf)
    for number in range(min(count or max(2, round(np.sqrt(len(live)) / 2)), len(live))):
        centre = rng.choice(np.flatnonzero(nearest_hops == nearest_hops.max()))
        hops = csgraph.dijkstra(links, indices=[centre], unweighted=True)[0]
        area[live[hops < nearest_hops]] = number + 1
        nearest_hops = np.minimum(nearest_hops, hops)
    return area
