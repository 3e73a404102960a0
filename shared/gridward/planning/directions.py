"""A `Direction` applied to one network, which an outage may have changed."""

from dataclasses import dataclass, replace

import numpy as np

from gridward.arrays import Bools, Floats
from gridward.errors import InvalidInputError, some_of
from gridward.planning.spec import Direction
from gridward.powerflow.growth import Growth
from gridward.powerflow.network import Network
from gridward.powerflow.stress import Stress


@dataclass(frozen=True, eq=False)
class Heading:
    """A stress, and what turns its lambda into a percentage."""

    stress: Stress
    load_factors: Floats
    """k_p at each position."""
    growing_mw: float
    """The scheduled load at the buses where it grows."""
    mean_factor: float
    """Of that load; 1 if none grows."""
    matched: bool
    """Whether the generators' growth is sized to the load's."""

    @classmethod
    def of(cls, direction: Direction, network: Network, *, q_limits: bool) -> "Heading":
        """Refuses a direction that stresses nothing on this network."""
        growth = _transfer(direction, network) if direction.to_areas else direction.growth
        stress = Stress.of(growth, network, q_limits=q_limits)
        others = float(growth.is_uniform)
        factors = np.array([growth.load_p.get(bus, others) for bus in network.bus_ids.tolist()])
        growing_mw = np.where(factors > 0, load_mw(network), 0.0)
        total_mw = float(growing_mw.sum())
        by_default = (
            not (growth.is_uniform or growth.generator_p) and growth.other_generators is None
        )
        return cls(
            stress,
            factors,
            total_mw,
            mean_factor=float(growing_mw @ factors) / total_mw if total_mw > 0 else 1.0,
            matched=by_default or bool(direction.to_areas),
        )

    def percent(self, loading: float) -> float:
        """The load added by then, as a percentage of the load that grows."""
        return 100 * loading * self.mean_factor


def load_mw(network: Network) -> Floats:
    """The scheduled load at each position."""
    grid = network.grid
    return grid.sum_by_bus(grid.loads, grid.loads.p_mw)[network.bus_rows]


def after_outage(direction: Direction, network: Network) -> Direction:
    """Less the generators that are out. The slack takes over their share."""
    growth, units = direction.growth, network.grid.generators
    running = set(units.bus[units.in_service].tolist())
    if running >= set(growth.generator_p):
        return direction
    left = {bus: factor for bus, factor in growth.generator_p.items() if bus in running}
    growth = replace(growth, generator_p=left, other_generators=growth.other_generators or 0.0)
    if growth.is_uniform:
        raise InvalidInputError("every generator that was to grow is out", "growth")
    return replace(direction, growth=growth)


def spare_source_mw(direction: Direction, network: Network) -> float:
    """The capacity above their schedule of the generators that supply a transfer."""
    grid, units = network.grid, network.grid.generators
    spare_mw = grid.sum_by_bus(units, units.p_max_mw - units.p_mw)
    return float(spare_mw[_live_in(direction.from_areas, network)].sum())


def _transfer(direction: Direction, network: Network) -> Growth:
    grid = network.grid
    taken_mw = grid.sum_by_bus(grid.loads, grid.loads.p_mw)
    output_mw = grid.sum_by_bus(grid.generators, grid.generators.p_mw)
    sinks = _live_in(direction.to_areas, network) & (taken_mw > 0)
    sources = _live_in(direction.from_areas, network) & (output_mw > 0)
    if not sinks.any():
        raise InvalidInputError(f"area {some_of(direction.to_areas)} has no load", "to_areas")
    if not sources.any():
        areas = some_of(direction.from_areas)
        raise InvalidInputError(f"area {areas} has no generation", "from_areas")
    factor = float(taken_mw[sinks].sum() / output_mw[sources].sum())
    return Growth(
        load_p=dict.fromkeys(grid.buses.id[sinks].tolist(), 1.0),
        generator_p=dict.fromkeys(grid.buses.id[sources].tolist(), factor),
    )


def _live_in(areas: tuple[int, ...], network: Network) -> Bools:
    present = np.unique(network.grid.buses.area).tolist()
    if absent := sorted(set(areas) - set(present)):
        raise InvalidInputError(
            f"the grid has no area {some_of(absent)}; it has area {some_of(present)}", "direction"
        )
    return np.isin(network.grid.buses.area, areas) & network.topology.energized
