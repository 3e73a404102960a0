"""One layer: branches open, and each island that they leave is stabilised or lost."""

import math

from gridward.arrays import Indices
from gridward.cascade.kernels.balance import choose_slack, served_load, shed, trip
from gridward.cascade.kernels.control import rescue
from gridward.cascade.kernels.failures import next_overload_chance
from gridward.cascade.kernels.operation import operate
from gridward.cascade.kernels.state import (
    COLLAPSE,
    ISLANDED,
    NO_BUS,
    Condition,
    Work,
    copy_into,
)
from gridward.compiled import entry, kernel, routine
from gridward.powerflow.kernels.equations import squared
from gridward.powerflow.kernels.switching import (
    Island,
    Wiring,
    branch_powers,
    branches_at,
    connect,
    island_of,
)

_SURPLUS_FROM = 1e-4


@routine
def run_layer(work: Work, failures: Indices) -> None:
    """Leaves the new condition, and the layer's losses in the ledger."""
    wiring, now, handled = work.wiring, work.now, work.scratch.handled
    _open_ledger(work)
    for branch in failures:
        now.closed[branch] = False
    handled[:] = False
    for end in range(2 * len(failures)):
        bus = (wiring.start, wiring.end)[end % 2][failures[end // 2]]
        if not handled[bus]:
            island = island_of(wiring, now.closed, bus, work.scratch.island)
            for member in island.buses:
                handled[member] = True
            _stabilise(work, island, failures)
    _measure_flows(wiring, now)
    for branch, chance in enumerate(now.overload_chance):
        load_ratio = now.apparent[branch] / work.protection.rating[branch]
        now.overload_chance[branch] = next_overload_chance(work.rules, chance, load_ratio)


@kernel
def _open_ledger(work: Work) -> None:
    now, ledger = work.now, work.ledger
    copy_into(ledger.flow_before, now.flow)
    copy_into(ledger.output_before, now.output)
    for bus, served in enumerate(now.served):
        ledger.load_before[bus] = served * work.buses.load_p[bus]
    ledger.lost_load[:] = 0.0
    ledger.lost_generation[:] = 0.0


@routine
def _stabilise(work: Work, island: Island, failures: Indices) -> None:
    if not _is_viable(work, island):
        _black_out(work, island, ISLANDED)
        return
    connect(work.system.admittance, work.wiring, work.now.closed, island.inside)
    deficit = _lost_import(work, island, failures)
    if operate(work, island, deficit, True):
        return
    if not _is_viable(work, island):
        _black_out(work, island, ISLANDED)
    elif not rescue(work, island, failures, deficit < -_SURPLUS_FROM):
        _black_out(work, island, COLLAPSE)


@kernel
def _is_viable(work: Work, island: Island) -> bool:
    has_load = served_load(work.buses, work.now, island.buses) > 0
    return choose_slack(work.buses, work.now, island.buses) != NO_BUS and has_load


@kernel
def _lost_import(work: Work, island: Island, failures: Indices) -> float:
    """What the failed branches brought into the island, less what they took out."""
    total = 0.0
    for branch in failures:
        total += work.ledger.flow_before[branch] * island.inside[work.wiring.end[branch]]
        total -= work.ledger.flow_before[branch] * island.inside[work.wiring.start[branch]]
    return total


@kernel
def _black_out(work: Work, island: Island, cause: int) -> None:
    now, ledger = work.now, work.ledger
    for bus in island.buses:
        shed(work.buses, now, ledger, bus, 1.0, cause)
        trip(work.buses, now, ledger, bus, math.inf, cause)
        now.energized[bus] = now.is_slack[bus] = False
        for branch in branches_at(work.wiring, bus):
            if now.closed[branch]:
                now.closed[branch], ledger.branch_cause[branch] = False, cause


@kernel
def _measure_flows(wiring: Wiring, now: Condition) -> None:
    for branch, closed in enumerate(now.closed):
        at_start, at_end = branch_powers(wiring, now.voltage, branch) if closed else (0j, 0j)
        now.flow[branch] = (at_start.real - at_end.real) / 2
        now.apparent[branch] = math.sqrt(max(squared(at_start), squared(at_end)))


@entry
def measure_flows(wiring: Wiring, now: Condition) -> None:
    """Fill in a condition's flows from its voltages."""
    _measure_flows(wiring, now)
