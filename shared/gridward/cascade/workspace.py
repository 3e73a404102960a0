"""A solved grid and a set of rules, translated into the arrays that the chain kernels take."""

import copy

import numpy as np

from gridward.arrays import Floats, Ints
from gridward.cascade.codes import Cause, Control
from gridward.cascade.kernels import layer
from gridward.cascade.kernels.state import (
    Buses,
    Condition,
    Ledger,
    Protection,
    Rules,
    Scratch,
    Work,
)
from gridward.cascade.spec import ChainRules
from gridward.errors import InvalidInputError
from gridward.powerflow.kernels.switching import Island
from gridward.powerflow.kernels.system import Demand
from gridward.powerflow.network import Network
from gridward.powerflow.solver import OperatingPoint


def new_work(network: Network, point: OperatingPoint, rules: ChainRules) -> Work:
    """With no branch rated. `point` is the base case."""
    buses, base = _base_case(network, point, rules)
    size, branches = len(network.bus_rows), len(network.branch_rows)
    regulators = copy.deepcopy(network.regulators)
    if not rules.q_limits:
        regulators.q_min[:], regulators.q_max[:] = -np.inf, np.inf
    system = network.new_system()._replace(slacks=network.slacks[:1].copy())
    return Work(
        wiring=network.wiring,
        buses=buses,
        regulators=regulators,
        protection=Protection(
            id=network.grid.branches.id[network.branch_rows],
            rating=np.full(branches, np.inf),
            relay_repaired=np.zeros(branches, bool),
        ),
        rules=_kernel_rules(rules, network.grid.base_mva),
        base=base,
        now=copy.deepcopy(base),
        ledger=Ledger(
            flow_before=np.zeros(branches),
            load_before=np.zeros(size),
            output_before=np.zeros(size),
            lost_load=np.zeros((len(Cause), size)),
            lost_generation=np.zeros((len(Cause), size)),
            branch_cause=np.zeros(branches, np.int8),
        ),
        scratch=_scratch(size, branches),
        system=system,
    )


def plant_total(network: Network, values_mw: Floats) -> Floats:
    """A column of the generators, summed at each position, in per unit."""
    grid = network.grid
    return grid.sum_by_bus(grid.generators, values_mw)[network.bus_rows] / grid.base_mva


def _base_case(
    network: Network, point: OperatingPoint, rules: ChainRules
) -> tuple[Buses, Condition]:
    """A plant that the base case has outside its limits may stay there."""
    units, size, branches = network.grid.generators, len(point.voltage_pu), len(network.branch_rows)
    vm_pu, load = np.abs(point.voltage_pu), network.scaled_demand(1.0, 1.0, 0.0)
    is_star = network.grid.buses.is_star[network.bus_rows]
    _check_base(network, np.where(is_star, np.inf, vm_pu), load, rules)
    load_p = np.maximum(load.at(np.ones(size)).real, 0.0)
    sheddable = Demand(*(part * (load_p > 0) for part in load))
    fixed, injections = load.plus(sheddable, -1.0), network.grid.injections
    fixed.power[:] -= network.per_bus(injections, injections.p_mw, injections.q_mvar)
    output = plant_total(network, units.p_mw)
    unscheduled = network.outflow(point.voltage_pu) + network.base_demand().at(vm_pu)
    output[network.slacks] += unscheduled.real[network.slacks]
    # Plants share a change by their room, which must be finite.
    reach = load_p.sum() + abs(output).sum()
    p_min = np.clip(plant_total(network, units.p_min_mw), -reach, output)
    p_max = np.clip(plant_total(network, units.p_max_mw), output, reach)
    plant_q = plant_total(network, np.where(units.regulates, 0.0, units.q_mvar))
    base = Condition(
        energized=np.ones(size, bool),
        is_slack=np.isin(np.arange(size), network.slacks),
        served=np.ones(size),
        online=plant_total(network, np.ones(len(units))) > 0,
        output=output,
        p_max=p_max,
        voltage=point.voltage_pu,
        limit=point.limit,
        closed=np.ones(branches, bool),
        flow=np.zeros(branches),
        apparent=np.zeros(branches),
        overload_chance=np.zeros(branches),
    )
    layer.measure_flows(network.wiring, base)
    return Buses(
        sheddable, load_p, fixed, plant_q, p_min, _slack_ranks(network, p_max), is_star
    ), base


def _check_base(network: Network, vm_pu: Floats, load: Demand, rules: ChainRules) -> None:
    if not (len(network.branch_rows) and (load.at(np.ones(1)).real > 0).any()):
        raise InvalidInputError("a cascade needs an energised branch and some load", "grid")
    if vm_pu.min() < rules.lowest_voltage_pu:
        raise InvalidInputError(
            f"bus {network.bus_ids[vm_pu.argmin()]} is at {vm_pu.min():.3f} pu in the base case, "
            f"under lowest_voltage_pu ({rules.lowest_voltage_pu})",
            "lowest_voltage_pu",
        )


def _slack_ranks(network: Network, p_max: Floats) -> Ints:
    """The base case's slacks first, then regulating plants by capacity."""
    buses = network.regulators.bus
    order = np.lexsort((-network.bus_ids[buses], p_max[buses], np.isin(buses, network.slacks)))
    ranks = np.zeros(len(p_max), np.int64)
    ranks[buses[order]] = np.arange(1, len(buses) + 1)
    return ranks


def _kernel_rules(rules: ChainRules, base_mva: float) -> Rules:
    """With exact types, or an int given for a float would compile every kernel again."""
    values = vars(rules) | {
        "least_flow": rules.least_flow_mw / base_mva,
        "control": Control(rules.control).code,
    }
    numbers = {
        name: kind(values[name])
        for name, kind in Rules.__annotations__.items()
        if kind in (int, float)
    }
    return Rules(round_shares=np.array(rules.round_shares, float), **numbers)


def _scratch(size: int, branches: int) -> Scratch:
    return Scratch(
        island=Island(np.zeros(size, np.uint32), np.zeros(size, bool)),
        handled=np.zeros(size, bool),
        served_at_start=np.zeros(size),
        pending=np.zeros(size),
        influence=np.zeros(size),
        group=np.zeros(size, np.int64),
        failures=np.zeros(branches, np.uint32),
        hops=np.zeros(branches, np.int8),
        nearness=np.zeros(branches),
        priority=np.zeros(branches),
    )
