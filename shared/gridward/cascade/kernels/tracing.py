"""Power-flow tracing by proportional sharing, and the degree of failure impact."""

import math

from gridward.arrays import Floats, Indices, Ints
from gridward.cascade.kernels.state import NEGLIGIBLE, Rules
from gridward.compiled import kernel
from gridward.powerflow.kernels.switching import Wiring, branches_at, far_end

TO_LOADS, TO_SOURCES = 1.0, -1.0
NO_GROUP = -1
# Without a loop flow, the longest path bounds the sweeps. With one, each lap passes on a share.
_MAX_SWEEPS = 10_000
_DUST = 1e-12


@kernel
def _onward(wiring: Wiring, flow: Floats, way: float, branch: int, bus: int) -> float:
    leaving = flow[branch] if wiring.start[branch] == bus else -flow[branch]
    return float(max(way * leaving, 0.0))


@kernel
def _pass_on(
    wiring: Wiring, flow: Floats, way: float, bus: int, own: float, pending: Floats
) -> float:
    """Split what has reached a bus in proportion to its outflows. Returns its own part."""
    amount, through = pending[bus], own
    pending[bus] = 0.0
    for branch in branches_at(wiring, bus):
        through += _onward(wiring, flow, way, branch, bus)
    if through == 0:
        return float(amount)
    for branch in branches_at(wiring, bus):
        share = _onward(wiring, flow, way, branch, bus) / through
        pending[far_end(wiring, branch, bus)] += amount * share
    return float(amount * own / through)


@kernel
def trace(
    wiring: Wiring,
    flow: Floats,
    traced: Indices,
    way: float,
    ends: Floats,
    pending: Floats,
    influence: Floats,
) -> float:
    """Follow the flow of some branches to the loads or the sources, whose sizes are `ends`.

    Fills `influence` with each bus's part, and returns the flow, which is their sum.
    """
    pending[:], influence[:], total = 0.0, 0.0, 0.0
    for branch in traced:
        bus = wiring.end[branch] if way * flow[branch] > 0 else wiring.start[branch]
        pending[bus] += abs(flow[branch])
        total += abs(flow[branch])
    for _ in range(_MAX_SWEEPS):
        moved = False
        for bus in range(len(pending)):
            if pending[bus] > _DUST:
                influence[bus] += _pass_on(wiring, flow, way, bus, max(ends[bus], 0.0), pending)
                moved = True
        if not moved:
            break
    return total


@kernel
def _is_influenced(influence: Floats, ends: Floats, bus: int) -> bool:
    return bool(influence[bus] > NEGLIGIBLE and ends[bus] > NEGLIGIBLE)


@kernel
def _variation(count: int, total: float, squares: float) -> float:
    """The standard deviation over the mean, from sums."""
    return math.sqrt(max(count * squares / total**2 - 1, 0.0))


@kernel
def own_share_weight(influence: Floats, ends: Floats, members: Indices) -> float:
    """w1 of equation 1, in proportion to its term's coefficient of variation; w2 = 1 - w1."""
    count, shares, share_squares, powers, power_squares = 0, 0.0, 0.0, 0.0, 0.0
    for bus in members:
        if _is_influenced(influence, ends, bus):
            share = influence[bus] / ends[bus]
            count, shares, share_squares = count + 1, shares + share, share_squares + share**2
            powers, power_squares = powers + influence[bus], power_squares + influence[bus] ** 2
    first = _variation(count, shares, share_squares)
    second = _variation(count, powers, power_squares)
    return first / (first + second) if first + second > 1e-6 else 0.5


@kernel
def group_by_dfi(
    rules: Rules, influence: Floats, ends: Floats, flow: float, members: Indices, group: Ints
) -> int:
    """Equation 1: DFI = w1 P / P_l + w2 P / P_f, cut into intervals. Returns the highest group."""
    weight, highest = own_share_weight(influence, ends, members), NO_GROUP
    for bus in members:
        group[bus] = NO_GROUP
        dfi = weight * influence[bus] / ends[bus] + (1 - weight) * influence[bus] / flow
        if _is_influenced(influence, ends, bus) and dfi >= rules.dfi_threshold:
            group[bus] = int(dfi / rules.dfi_interval + NEGLIGIBLE)
            highest = max(highest, group[bus])
    return highest
