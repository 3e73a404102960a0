"""The jobs behind the planning RPCs. A job's input is its request, with the defaults filled in."""

from gridward.planning.contingency import ContingencyPlan
from gridward.planning.margins import MarginPlan
from gridward.planning.remedy import remedies
from gridward.planning.spec import ContingencySpec, CurveSpec, MarginSpec, RemedySpec
from gridward.planning.voltage_curves import curves
from gridward.v1 import planning_pb2
from gridward.wire.messages import from_message, to_message
from gridward_services.runtime.job_run import JobRun
from gridward_services.simulation.catalog import grid_of


def analyze_contingencies(job: JobRun) -> None:
    """In shards of outages."""
    request = planning_pb2.AnalyzeContingenciesRequest.FromString(job.input)
    plan = ContingencyPlan(grid_of(job, request.grid), from_message(ContingencySpec, request.spec))
    with job.shards(plan.runner_factory) as run_tasks:
        response = to_message(planning_pb2.Contingencies, plan.carry_out(run_tasks))
    job.succeed(lambda connection: response)


def rank_margins(job: JobRun) -> None:
    """In shards of outages."""
    request = planning_pb2.RankMarginsRequest.FromString(job.input)
    plan = MarginPlan(grid_of(job, request.grid), from_message(MarginSpec, request.spec))
    with job.shards(plan.runner_factory) as run_tasks:
        response = to_message(planning_pb2.MarginRanking, plan.carry_out(run_tasks))
    job.succeed(lambda connection: response)


def trace_curves(job: JobRun) -> None:
    """In the worker itself: it is a few traces."""
    request = planning_pb2.TraceCurvesRequest.FromString(job.input)
    found = curves(grid_of(job, request.grid), from_message(CurveSpec, request.spec))
    job.succeed(lambda connection: to_message(planning_pb2.Curves, found))


def find_remedies(job: JobRun) -> None:
    """In the worker itself: each trace depends on the one before."""
    request = planning_pb2.FindRemediesRequest.FromString(job.input)
    found = remedies(grid_of(job, request.grid), from_message(RemedySpec, request.spec))
    job.succeed(lambda connection: to_message(planning_pb2.Remedies, found))
