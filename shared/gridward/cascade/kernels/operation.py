"""Finding an island's operating point with the shared Newton solver."""

import math

from gridward.cascade.kernels.balance import choose_slack, rebalance, redispatch
from gridward.cascade.kernels.state import NO_BUS, Buses, Condition, Work
from gridward.compiled import kernel, routine
from gridward.powerflow.kernels.block_lu import positive_pivots, scaled
from gridward.powerflow.kernels.equations import demand_at
from gridward.powerflow.kernels.newton import SWITCH_TOGETHER, settle, start_at
from gridward.powerflow.kernels.switching import Island, confine_regulators
from gridward.powerflow.kernels.system import REGULATING, Demand

_BISECTIONS = 5
_MAX_DISPATCHES = 30
_SLACK_TOLERANCE = 1e-6
# Moving power off the slack changes the losses again. Moving a little more ends that at once.
_EXTRA_RELIEF = 0.2


@kernel
def _set_demand(demand: Demand, buses: Buses, now: Condition, island: Island, scale: float) -> None:
    """scale (served load + fixed - generation) inside the island, and nothing outside."""
    load, fixed = buses.load, buses.fixed
    for bus in range(len(island.inside)):
        weight, served = scale * island.inside[bus], now.served[bus]
        generation = complex(now.output[bus], buses.plant_q[bus] * now.online[bus])
        power = scaled(load.power[bus], served) + fixed.power[bus] - generation
        demand.power[bus] = scaled(power, weight)
        demand.current[bus] = scaled(scaled(load.current[bus], served) + fixed.current[bus], weight)
        impedance = scaled(load.impedance[bus], served) + fixed.impedance[bus]
        demand.impedance[bus] = scaled(impedance, weight)


@routine
def _solve(work: Work, island: Island, slack: int, scale: float, lifted: bool) -> bool:
    """Start from the condition's voltages, and replace them only with a solution.

    A lifted start keeps only their angles: magnitudes are the base case's, and no limit is held.
    """
    now, state, regulators = work.now, work.system.state, work.regulators
    _set_demand(work.system.demand, work.buses, now, island, scale)
    start_at(state, now.voltage, now.limit)
    for row, bus in enumerate(regulators.bus):
        if lifted or bus == slack:
            state.limit[row] = REGULATING
    if lifted:
        for bus in island.buses:
            base_pu = abs(work.base.voltage[bus])
            state.voltage[bus] = scaled(state.voltage[bus], base_pu / state.magnitude[bus])
            state.magnitude[bus] = base_pu
    if settle(work.system, SWITCH_TOGETHER) < 0:
        return False
    for bus in island.buses:
        if state.magnitude[bus] < work.rules.lowest_voltage_pu and not work.buses.is_star[bus]:
            return False
    for bus in island.buses:
        now.voltage[bus] = state.voltage[bus]
    for row, bus in enumerate(regulators.bus):
        if island.inside[bus]:
            now.limit[row] = state.limit[row]
    return True


@kernel
def _solve_from_below(work: Work, island: Island, slack: int) -> bool:
    """Approach the full loading by bisection, so that a poor start is not taken for a collapse.

    On failure the condition has the voltages near the limit, which show where they sag.
    """
    for bus in island.buses:
        work.now.voltage[bus] = work.base.voltage[bus]
    for row, bus in enumerate(work.regulators.bus):
        if island.inside[bus]:
            work.now.limit[row] = REGULATING
    regulators = work.system.regulators
    for row in range(len(regulators.bus)):
        # At a lighter loading the plants would have to absorb more than they ever really must.
        if regulators.q_min[row] < regulators.q_max[row]:
            regulators.q_min[row] = -math.inf
    solved, unsolved = 0.0, 1.0
    for _ in range(_BISECTIONS):
        middle = (solved + unsolved) / 2
        if _solve(work, island, slack, middle, False):
            solved = middle
        else:
            unsolved = middle
    confine_regulators(work.system, work.regulators, island.inside, work.now.online, slack)
    return unsolved == 1.0 and _solve(work, island, slack, 1.0, False)


@kernel
def _solve_on_upper_side(work: Work, island: Island, slack: int, thorough: bool) -> bool:
    """Limits held from the last state can lead Newton's method to the lower side of a nose."""
    solved = _solve(work, island, slack, 1.0, False)
    if not (solved or (thorough and _solve_from_below(work, island, slack))):
        return False
    if positive_pivots(work.system.jacobian) == 0:
        return True
    # The last solve only puts the first solution back in the system.
    return _solve(work, island, slack, 1.0, True) or _solve(work, island, slack, 1.0, False)


@routine
def operate(work: Work, island: Island, deficit: float, thorough: bool) -> bool:
    """Rebalance and solve, until the slack too is within its active limits."""
    buses, now, system = work.buses, work.now, work.system
    rebalance(buses, now, work.ledger, island.buses, deficit)
    for _ in range(_MAX_DISPATCHES):
        slack = choose_slack(buses, now, island.buses)
        if slack == NO_BUS:
            return False
        confine_regulators(system, work.regulators, island.inside, now.online, slack)
        if not _solve_on_upper_side(work, island, slack, thorough):
            return False
        drawn = system.power[slack] + demand_at(system.demand, slack, system.state.magnitude[slack])
        needed = now.output[slack] + drawn.real
        now.output[slack] = min(max(needed, buses.p_min[slack]), now.p_max[slack])
        beyond = needed - now.output[slack]
        if math.fabs(beyond) <= _SLACK_TOLERANCE:
            return True
        rebalance(buses, now, work.ledger, island.buses, beyond)
        redispatch(buses, now, island.buses, _EXTRA_RELIEF * beyond)
    return False
