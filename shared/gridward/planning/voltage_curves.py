"""One case in detail: P-V and Q-V curves, and the buses that take part in its collapse."""

import numpy as np

from gridward.errors import InvalidInputError, NumericalError, UnsolvableError, some_of
from gridward.grid.model import Grid
from gridward.planning.case import Base, Case
from gridward.planning.limit import Traced, check_direction, trace_case
from gridward.planning.nose import participation
from gridward.planning.outages import check_outage
from gridward.planning.results import Curves, Participation, QvCurve
from gridward.planning.spec import Criteria, CurveSpec
from gridward.powerflow.collapse import CURVE_STEP
from gridward.powerflow.kernels.system import Demand
from gridward.powerflow.network import Network

_DEFAULT_BUS_COUNT = 3
_FACTORS_KEPT = 20
_LEAST_FACTOR = 1e-4
_SUPPORT_SHARE = 0.2  # of the grid's load: the most Mvar tried at a bus that needs support


def curves(grid: Grid, spec: CurveSpec | None = None) -> Curves:
    """By default, of the intact grid's weakest buses under uniform growth."""
    return CurvePlan(grid, spec or CurveSpec()).carry_out()


class CurvePlan:
    """A spec, checked against its grid."""

    def __init__(self, grid: Grid, spec: CurveSpec) -> None:
        self._base, self._spec = Base(grid, spec.q_limits), spec
        grid.bus_rows(spec.buses, "buses")
        check_outage(grid, spec.outage)
        check_direction(self._base, spec.direction)

    def carry_out(self) -> Curves:
        """A curve that cannot be traced is left out, with a note."""
        spec, grid = self._spec, self._base.grid
        case = Case(self._base, spec.outage)
        margin, traced = trace_case(case, spec.direction, Criteria(), CURVE_STEP)
        if traced is None:
            return Curves(
                direction=spec.direction.name,
                margin=margin,
                added_load_mw=np.empty(0),
                loading=np.empty(0),
                vm_pu=np.empty((0, 0)),
                notes=(*grid.notes, "no curve could be traced"),
            )
        network, notes = traced.solver.network, list(grid.notes)
        asked = spec.buses or margin.weak_buses[:_DEFAULT_BUS_COUNT]
        buses = [bus for bus in asked if bus in network.bus_ids]
        positions, loading = network.position[grid.bus_rows(buses)], np.array(traced.trace.loadings)
        factors = _greatest_factors(traced)
        qv_curves = [_qv_curve(case, network, position) for position in positions]
        if dead := [bus for bus in asked if bus not in buses]:
            notes.append(f"bus {some_of(dead)} is not energised")
        if missing := [bus for bus, curve in zip(buses, qv_curves, strict=True) if not curve]:
            notes.append(
                f"bus {some_of(missing)} has no Q-V curve: a generator without limits holds it, "
                "or no injection there was found to give a solution"
            )
        return Curves(
            direction=spec.direction.name,
            margin=margin,
            buses=tuple(buses),
            added_load_mw=loading * traced.heading.stress.load_mw,
            loading=loading,
            vm_pu=np.array([abs(point.voltage_pu[positions]) for point in traced.trace.points]),
            qv_curves=tuple(curve for curve in qv_curves if curve),
            participation=factors,
            notes=tuple(notes),
        )


def _greatest_factors(traced: Traced) -> tuple[Participation, ...]:
    factors, ids = participation(traced), traced.solver.network.bus_ids
    ranked = np.lexsort((ids, -factors.round(6)))[:_FACTORS_KEPT]
    ranked = ranked[factors[ranked] > _LEAST_FACTOR]
    return tuple(map(Participation, ids[ranked].tolist(), factors[ranked].tolist()))


def _qv_curve(case: Case, network: Network, position: int) -> QvCurve | None:
    """The curve along which only this bus's reactive load grows."""
    regulators, base_mva = network.regulators, network.grid.base_mva
    unlimited = np.isinf(regulators.q_max) | (not case.base.q_limits)
    if position in regulators.bus[unlimited]:
        return None
    unit_mvar = _SUPPORT_SHARE * abs(network.scheduled_load_mw(1.0)) or base_mva
    growth = Demand(*np.zeros((3, len(network.bus_rows)), complex))
    growth.power[position] = 1j * unit_mvar / base_mva
    try:
        trace = case.trace(growth, CURVE_STEP)
    except (InvalidInputError, NumericalError, UnsolvableError):
        return None
    return QvCurve(
        bus=int(network.bus_ids[position]),
        reactive_margin_mvar=trace.loadings[-1] * unit_mvar,
        injection_mvar=0.0 - np.array(trace.loadings) * unit_mvar,
        vm_pu=np.array([abs(point.voltage_pu[position]) for point in trace.points]),
    )
