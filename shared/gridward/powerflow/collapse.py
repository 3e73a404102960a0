"""The margin to voltage collapse, reported in the user's ids and units."""

import numpy as np

from gridward.arrays import Complexes, Ints
from gridward.grid.model import Grid
from gridward.powerflow.growth import Growth
from gridward.powerflow.kernels.system import AT_MAXIMUM, AT_MINIMUM, REGULATING
from gridward.powerflow.network import Network
from gridward.powerflow.results import LimitEvent, Margin, RegulatorState
from gridward.powerflow.solver import Solver
from gridward.powerflow.stress import Stress
from gridward.powerflow.tracer import Trace, Tracer

_WEAK_BUS_COUNT = 5
_LEAST_RELATIVE_FALL = 1e-3  # under this, a bus takes no part in the collapse
CURVE_STEP = 0.15  # short enough for a smooth plot
_STATES = {
    REGULATING: RegulatorState.REGULATING,
    AT_MAXIMUM: RegulatorState.AT_Q_MAX,
    AT_MINIMUM: RegulatorState.AT_Q_MIN,
}


def margin(grid: Grid, growth: Growth | None = None, *, q_limits: bool = True) -> Margin:
    """Trace the P-V curve to its limit. Growth is uniform unless given."""
    growth = growth or Growth()
    solver = Solver(grid)
    network = solver.network
    stress = Stress.of(growth, network, q_limits=q_limits)
    trace = Tracer(solver).trace(stress.demand, q_limits=q_limits, longest_step=CURVE_STEP)
    weak = weakest_positions(network, trace)
    return Margin(
        direction=growth.name,
        lambda_max=trace.loadings[-1],
        margin_mw=trace.loadings[-1] * stress.load_mw,
        stop_reason=trace.stop_reason,
        weak_buses=tuple(network.bus_ids[weak].tolist()),
        lambda_generation_limit=generation_limit(network, stress, trace),
        base_load_mw=network.scheduled_load_mw(1.0),
        lost_load_mw=network.lost_load_mw(),
        events=tuple(
            LimitEvent(loading, int(network.regulator_ids[regulator]), _STATES[limit])
            for loading, regulator, limit in trace.switchings
        ),
        curve_loading=np.array(trace.loadings),
        curve_vm_pu=np.array([abs(point.voltage_pu[weak]) for point in trace.points]),
        notes=grid.notes,
    )


def weakest_positions(network: Network, trace: Trace) -> Ints:
    """Of the buses whose voltage falls fastest at the limit, weakest first. No star point."""
    fall = abs(trace.sensitivity.real * trace.points[-1].voltage_pu)
    # Rounded so that equally weak buses are ranked by id.
    relative_fall = np.round(fall / fall.max(), 6)
    relative_fall[network.grid.buses.is_star[network.bus_rows]] = 0.0
    ranked = np.lexsort((network.bus_ids, -relative_fall))[:_WEAK_BUS_COUNT]
    return np.asarray(ranked[relative_fall[ranked] > _LEAST_RELATIVE_FALL], np.int64)


def generation_limit(network: Network, stress: Stress, trace: Trace) -> float | None:
    """Where spare capacity first reaches zero, interpolated between the points of the trace."""
    grid, units, slacks = network.grid, network.grid.generators, network.slacks
    island = network.topology.island[network.bus_rows]
    reserve_pu = (
        grid.sum_by_bus(units, units.p_max_mw - units.p_mw)[network.bus_rows] / grid.base_mva
    )
    base = network.base_demand()

    def least_spare_pu(loading: float, voltage_pu: Complexes) -> float:
        demand = base.plus(stress.demand, loading)
        imbalance = network.outflow(voltage_pu) + demand.at(np.abs(voltage_pu))
        spare = reserve_pu - loading * stress.generation_pu
        spare[slacks] -= imbalance.real[slacks]
        return float(np.bincount(island, spare)[island[slacks]].min())

    last_loading = last_spare = 0.0
    for loading, point in zip(trace.loadings, trace.points, strict=True):
        spare = least_spare_pu(loading, point.voltage_pu)
        if spare < 0:
            return last_loading + (loading - last_loading) * last_spare / (last_spare - spare)
        last_loading, last_spare = loading, spare
    return None
