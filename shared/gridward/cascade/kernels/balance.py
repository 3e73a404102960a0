"""Matching an island's generation to its load, within the plants' limits."""

import math

from gridward.arrays import Indices
from gridward.cascade.kernels.state import IMBALANCE, NEGLIGIBLE, NO_BUS, Buses, Condition, Ledger
from gridward.compiled import kernel


@kernel
def served_load(buses: Buses, now: Condition, members: Indices) -> float:
    """In total."""
    total = 0.0
    for bus in members:
        total += now.served[bus] * buses.load_p[bus]
    return total


@kernel
def shed(buses: Buses, now: Condition, ledger: Ledger, bus: int, share: float, cause: int) -> float:
    """Shed a share of a bus's base load, or what is left of it. Returns the power shed."""
    share = share if share < now.served[bus] - NEGLIGIBLE else now.served[bus]
    now.served[bus] -= share
    ledger.lost_load[cause, bus] += share * buses.load_p[bus]
    return float(share * buses.load_p[bus])


@kernel
def trip(buses: Buses, now: Condition, ledger: Ledger, bus: int, power: float, cause: int) -> float:
    """Take that much of a plant out for good; all, if the rest would be under its minimum."""
    if now.output[bus] - power < buses.p_min[bus]:
        power, now.online[bus] = now.output[bus], False
    now.output[bus] -= power
    now.p_max[bus] = now.output[bus]
    ledger.lost_generation[cause, bus] += power
    return power


@kernel
def _room(buses: Buses, now: Condition, bus: int, change: float) -> float:
    if not now.online[bus]:
        return 0.0
    limit = now.p_max[bus] if change > 0 else buses.p_min[bus]
    return float(max((limit - now.output[bus]) * math.copysign(1.0, change), 0.0))


@kernel
def redispatch(buses: Buses, now: Condition, members: Indices, change: float) -> float:
    """Share a change of output in proportion to each plant's room. Returns what did not fit."""
    room = 0.0
    for bus in members:
        room += _room(buses, now, bus, change)
    if room == 0:
        return change
    used = math.copysign(min(abs(change) / room, 1.0), change)
    for bus in members:
        now.output[bus] += used * _room(buses, now, bus, change)
    return change - used * room


@kernel
def _plant_to_trip(now: Condition, members: Indices, surplus: float) -> int:
    """The one whose output is nearest to the surplus."""
    nearest, least = NO_BUS, math.inf
    for bus in members:
        if now.output[bus] > NEGLIGIBLE and abs(now.output[bus] - surplus) < least:
            nearest, least = int(bus), abs(now.output[bus] - surplus)
    return nearest


@kernel
def rebalance(
    buses: Buses, now: Condition, ledger: Ledger, members: Indices, deficit: float
) -> None:
    """Redispatch; then trip plants for a surplus that remains, or shed evenly for a deficit."""
    deficit = redispatch(buses, now, members, deficit)
    while deficit < -NEGLIGIBLE:
        plant = _plant_to_trip(now, members, -deficit)
        if plant == NO_BUS:
            break
        deficit += trip(buses, now, ledger, plant, math.inf, IMBALANCE)
        deficit = redispatch(buses, now, members, deficit)
    if deficit > NEGLIGIBLE:
        share = deficit / max(served_load(buses, now, members), deficit)
        for bus in members:
            shed(buses, now, ledger, bus, share * now.served[bus], IMBALANCE)


@kernel
def choose_slack(buses: Buses, now: Condition, members: Indices) -> int:
    """NO_BUS if no regulating plant is online."""
    slack, best = NO_BUS, 0
    for bus in members:
        now.is_slack[bus] = False
        if now.online[bus] and buses.slack_rank[bus] > best:
            slack, best = int(bus), buses.slack_rank[bus]
    if slack != NO_BUS:
        now.is_slack[slack] = True
    return slack
