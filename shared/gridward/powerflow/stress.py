"""A `Growth` applied to one network."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gridward.arrays import Floats
from gridward.errors import InvalidInputError, some_of
from gridward.grid.model import Generators, Loads
from gridward.powerflow.growth import Growth
from gridward.powerflow.kernels.system import Demand
from gridward.powerflow.network import Network

_NEGLIGIBLE_PU = 1e-12


class Stress(NamedTuple):
    """What is added for each unit of lambda."""

    demand: Demand
    generation_pu: Floats
    """At each position. `demand` is already net of it."""
    load_mw: float

    @classmethod
    def of(cls, growth: Growth, network: Network, *, q_limits: bool) -> "Stress":
        """Refuses a direction that stresses nothing."""
        loads, units = network.grid.loads, network.grid.generators
        load_p = _by_bus(loads, growth.load_p, float(growth.is_uniform), "load_p")
        load_q = _by_bus(loads, growth.load_q, load_p, "load_q")
        others = _other_generators(growth, network, load_p)
        generator_p = _by_bus(units, growth.generator_p, others, "generator_p")
        demand = network.scaled_demand(load_p, load_q, generator_p)
        refusal = f"the growth direction ({growth.name}) stresses nothing"
        if not any((factors > 0).any() for factors in (load_p, load_q, generator_p)):
            raise InvalidInputError(f"{refusal}: no factor is positive", "growth")
        if not _reaches_network(demand, network, q_limits):
            raise InvalidInputError(
                f"{refusal}: no added power has to cross an energised branch", "growth"
            )
        generation_pu = network.per_bus(units, units.p_mw * generator_p, 0.0).real
        return cls(demand, generation_pu, network.scheduled_load_mw(load_p))


def _by_bus(
    elements: Loads | Generators, factors: Mapping[int, float], others: Floats | float, field: str
) -> Floats:
    absent = sorted(set(factors) - set(elements.bus[elements.in_service].tolist()))
    if absent:
        raise InvalidInputError(
            f"the grid has no {type(elements).__name__.lower()} in service at bus "
            f"{some_of(absent)}, so growth there stresses nothing",
            f"growth.{field}",
        )
    named = np.array([factors.get(bus, np.nan) for bus in elements.bus.tolist()], float)
    return np.where(np.isnan(named), others, named)


def _other_generators(growth: Growth, network: Network, load_p: Floats) -> Floats | float:
    if growth.other_generators is not None:
        return growth.other_generators
    if growth.is_uniform or growth.generator_p:
        return float(growth.is_uniform)
    grid, island = network.grid, network.topology.island
    added_mw = np.bincount(island, grid.sum_by_bus(grid.loads, grid.loads.p_mw * load_p))
    scheduled_mw = np.bincount(island, grid.sum_by_bus(grid.generators, grid.generators.p_mw))
    factor = np.divide(added_mw, scheduled_mw, out=np.zeros_like(added_mw), where=scheduled_mw > 0)
    return factor[island[grid.bus_rows(grid.generators.bus)]]


def _reaches_network(demand: Demand, network: Network, q_limits: bool) -> bool:
    """False if slacks and unlimited generators meet all of it at their own buses."""
    felt, regulators = np.array(demand), network.regulators
    unlimited = (np.isinf(regulators.q_min) & np.isinf(regulators.q_max)) | (not q_limits)
    felt.real[:, network.slacks] = 0.0
    felt.imag[:, regulators.bus[unlimited]] = 0.0
    return bool(abs(felt).max() > _NEGLIGIBLE_PU)
