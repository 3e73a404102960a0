"""Emergency control, for an island that has no operating point."""

import math

from gridward.arrays import Indices
from gridward.cascade.kernels.balance import shed, trip
from gridward.cascade.kernels.operation import operate
from gridward.cascade.kernels.state import (
    CONTROL_BY_DFI,
    CONTROL_UNIFORMLY,
    DFI,
    UNDERVOLTAGE,
    UNIFORM,
    Work,
    copy_into,
)
from gridward.cascade.kernels.tracing import NO_GROUP, TO_LOADS, TO_SOURCES, group_by_dfi, trace
from gridward.compiled import kernel, routine
from gridward.powerflow.kernels.switching import Island

# A limit can come with no voltage under the threshold. Loads this close to the lowest always go.
_BAND_PU = 0.05


@routine
def rescue(work: Work, island: Island, failures: Indices, has_surplus: bool) -> bool:
    """Act in steps until the island solves. False if the last step still leaves it unsolved.

    An island left with a surplus trips plants before it sheds load; any other sheds first.
    """
    if work.rules.control == CONTROL_UNIFORMLY:
        return _shed_uniformly(work, island)
    if work.rules.control == CONTROL_BY_DFI:
        for of_plants in (has_surplus, not has_surplus):
            if _cut_by_dfi(work, island, failures, of_plants):
                return True
    return _shed_by_voltage(work, island)


@kernel
def _shed_uniformly(work: Work, island: Island) -> bool:
    copy_into(work.scratch.served_at_start, work.now.served)
    for _ in range(math.ceil(1 / work.rules.least_step) - 1):
        relief = 0.0
        for bus in island.buses:
            share = work.rules.least_step * work.scratch.served_at_start[bus]
            relief += shed(work.buses, work.now, work.ledger, bus, share, UNIFORM)
        if operate(work, island, -relief, False):
            return True
    return False


@kernel
def _cut_by_dfi(work: Work, island: Island, failures: Indices, of_plants: bool) -> bool:
    """The loads that the failed branches fed, or the plants that fed them: rounds of groups."""
    ledger, scratch = work.ledger, work.scratch
    way, ends = (TO_SOURCES, ledger.output_before) if of_plants else (TO_LOADS, ledger.load_before)
    flow = trace(
        work.wiring, ledger.flow_before, failures, way, ends, scratch.pending, scratch.influence
    )
    highest = group_by_dfi(work.rules, scratch.influence, ends, flow, island.buses, scratch.group)
    for share in work.rules.round_shares:
        for group in range(highest, NO_GROUP, -1):
            deficit = _cut_group(work, island, group, share, of_plants)
            if deficit != 0 and operate(work, island, deficit, False):
                return True
    return False


@kernel
def _cut_group(work: Work, island: Island, group: int, share: float, of_plants: bool) -> float:
    """Cut a share of each bus's influenced power, and at least the least step of its own.

    Returns the deficit that this leaves.
    """
    buses, now, ledger, deficit = work.buses, work.now, work.ledger, 0.0
    for bus in island.buses:
        if work.scratch.group[bus] == group:
            own = ledger.output_before[bus] if of_plants else ledger.load_before[bus]
            power = max(share * work.scratch.influence[bus], work.rules.least_step * own)
            if of_plants:
                deficit += trip(buses, now, ledger, bus, min(power, max(now.output[bus], 0.0)), DFI)
            else:
                deficit -= shed(buses, now, ledger, bus, power / buses.load_p[bus], DFI)
    return deficit


@kernel
def _shed_by_voltage(work: Work, island: Island) -> bool:
    """Each round sheds its share of the loads whose voltage sags, as seen near the limit."""
    buses, now, rules = work.buses, work.now, work.rules
    copy_into(work.scratch.served_at_start, now.served)
    if operate(work, island, 0.0, True):
        return True
    for share in rules.round_shares:
        relief, below_pu = (
            0.0,
            max(rules.undervoltage_pu, _lowest_load_voltage(work, island) + _BAND_PU),
        )
        for bus in island.buses:
            if abs(now.voltage[bus]) < below_pu:
                part = max(share, rules.least_step) * work.scratch.served_at_start[bus]
                relief += shed(buses, now, work.ledger, bus, part, UNDERVOLTAGE)
        if operate(work, island, -relief, True):
            return True
    return False


@kernel
def _lowest_load_voltage(work: Work, island: Island) -> float:
    lowest_pu = math.inf
    for bus in island.buses:
        if work.now.served[bus] * work.buses.load_p[bus] > 0:
            lowest_pu = min(lowest_pu, abs(work.now.voltage[bus]))
    return lowest_pu
