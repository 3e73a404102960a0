"""One case traced to its limit."""

from dataclasses import dataclass, replace

from gridward.errors import InvalidInputError, NumericalError, UnsolvableError
from gridward.planning.case import Base, Case
from gridward.planning.directions import Heading, after_outage
from gridward.planning.results import CaseMargin, Status
from gridward.planning.spec import Criteria, Direction
from gridward.powerflow.collapse import generation_limit, weakest_positions
from gridward.powerflow.solver import Solver
from gridward.powerflow.tracer import LONGEST_STEP, Trace


@dataclass(frozen=True, eq=False)
class Traced:
    """A case's curve along one direction."""

    solver: Solver
    heading: Heading
    trace: Trace


def check_direction(base: Base, direction: Direction) -> None:
    """Refuse a direction that makes no sense on the intact grid."""
    Heading.of(direction, base.network, q_limits=base.q_limits)


def trace_case(
    case: Case, direction: Direction, criteria: Criteria, longest_step: float = LONGEST_STEP
) -> tuple[CaseMargin, Traced | None]:
    """The margin and, if it is known, its curve. An unknown margin meets no criteria."""
    unknown = CaseMargin(outage=case.outage, status=case.status, lost_load_mw=case.lost_load_mw)
    if case.solver is None or case.status is Status.FAILED:
        return unknown, None
    network = case.solver.network
    try:
        heading = Heading.of(after_outage(direction, network), network, q_limits=case.base.q_limits)
        trace = case.trace(heading.stress.demand, longest_step)
    except InvalidInputError:
        if case.outage.is_intact:
            raise
        return unknown, None  # the outage has taken away what the direction stressed
    except (NumericalError, UnsolvableError):
        return replace(unknown, status=Status.FAILED if case.point else case.status), None
    lambda_max, stress = trace.loadings[-1], heading.stress
    if lambda_max >= 0 and not case.point:  # two curves disagree on whether there is a solution
        return replace(unknown, status=Status.FAILED), None
    margin_mw, margin_percent = lambda_max * stress.load_mw, heading.percent(lambda_max)
    margin = replace(
        unknown,
        meets_criteria=margin_percent >= criteria.least_percent(case.outage)
        and (margin_mw >= criteria.least_mw or not criteria.least_mw),
        lambda_max=lambda_max,
        margin_mw=margin_mw,
        margin_percent=margin_percent,
        stop_reason=trace.stop_reason,
        weak_buses=tuple(network.bus_ids[weakest_positions(network, trace)].tolist()),
        lambda_generation_limit=generation_limit(network, stress, trace) if case.point else None,
    )
    return margin, Traced(case.solver, heading, trace)
