"""Which branches fail next: by overload, or by a hidden failure of their protection."""

import numpy as np

from gridward.arrays import Bools, Floats, Indices, Signs
from gridward.cascade.kernels.chance import extend, uniform
from gridward.cascade.kernels.state import HIDDEN, OVERLOAD, Rules, Work
from gridward.compiled import kernel, routine
from gridward.powerflow.kernels.switching import Wiring, branches_at, far_end

_FAR = 3  # equation 4 counts only distances under this
_RISE_WEIGHT = 2.0
_LOADING_TIE_BREAK = 1e-6


@kernel
def next_overload_chance(rules: Rules, chance: float, load_ratio: float) -> float:
    """Equation 3: it grows with every layer of overload, and resets when that ends."""
    if load_ratio <= rules.overload_from:
        return 0.0
    severe = load_ratio >= rules.severe_overload_from
    return chance + (rules.severe_overload_step if severe else rules.overload_step)


@kernel
def flow_shift(rules: Rules, before: float, after: float) -> float:
    """Equation 5: S = X |P - P_norm| / |P_norm|, with a floor under the divisor."""
    weight = _RISE_WEIGHT if abs(after) > abs(before) else 1.0
    return weight * abs(after - before) / max(abs(before), rules.least_flow)


@kernel
def measure_nearness(
    wiring: Wiring, closed: Bools, failures: Indices, hops: Signs, nearness: Floats
) -> None:
    """Equation 4: 1 / ED = sum(1 / D). Branches that share a bus are at D = 1."""
    nearness[:] = 0.0
    for failure in failures:
        hops[:] = _FAR
        for bus in (wiring.start[failure], wiring.end[failure]):
            for near in branches_at(wiring, bus):
                if closed[near]:
                    hops[near] = 1
                    for further in branches_at(wiring, far_end(wiring, near, bus)):
                        hops[further] = min(hops[further], 2)
        for branch in range(len(hops)):
            if hops[branch] < _FAR:
                nearness[branch] += 1 / hops[branch]


@kernel
def _take_likeliest(work: Work, count: int, most: int, cause: int) -> int:
    """Of the branches whose draw came up, append the likeliest to the failures."""
    priority = work.scratch.priority
    for _ in range(most):
        best = 0
        for branch in range(len(priority)):
            best = branch if priority[branch] > priority[best] else best
        if priority[best] == 0:
            break
        priority[best], work.scratch.failures[count] = 0.0, best
        work.ledger.branch_cause[best] = cause
        count += 1
    return count


@kernel
def _comes_up(key: np.uint64, cause: int, branch_id: int, chance: float) -> bool:
    return chance > 0 and uniform(extend(extend(key, cause), branch_id)) < chance


@routine
def draw_failures(work: Work, previous: Indices, key: np.uint64) -> int:
    """List the next layer's failures in the scratch space, and return their number.

    Drawing for every branch and keeping the likeliest is the paper's search in descending order.
    """
    now, rules, scratch, protection = work.now, work.rules, work.scratch, work.protection
    measure_nearness(work.wiring, now.closed, previous, scratch.hops, scratch.nearness)
    for branch, chance in enumerate(now.overload_chance):
        fails = _comes_up(key, OVERLOAD, protection.id[branch], chance)
        load_ratio = now.apparent[branch] / protection.rating[branch]
        scratch.priority[branch] = chance + _LOADING_TIE_BREAK * load_ratio if fails else 0.0
    count = _take_likeliest(work, 0, rules.overloads_per_layer, OVERLOAD)
    for branch in scratch.failures[:count]:
        scratch.nearness[branch] = 0.0
    for branch, nearness in enumerate(scratch.nearness):
        scratch.priority[branch] = 0.0
        if nearness > 0 and now.closed[branch] and not protection.relay_repaired[branch]:
            # Equation 6: S / ED, up to its cap.
            odds = nearness * flow_shift(rules, work.ledger.flow_before[branch], now.flow[branch])
            if _comes_up(key, HIDDEN, protection.id[branch], min(odds, rules.hidden_cap)):
                scratch.priority[branch] = odds
    return _take_likeliest(work, count, rules.hidden_per_layer, HIDDEN)
