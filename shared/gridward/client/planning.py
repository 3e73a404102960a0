"""The planning studies of the simulation service."""

from gridward.client.connection import Connection
from gridward.client.jobs import Job, JobsClient
from gridward.planning.spec import ContingencySpec, CurveSpec, MarginSpec, RemedySpec
from gridward.v1 import planning_pb2, planning_spec_pb2, simulation_pb2_grpc
from gridward.wire.messages import to_message


class PlanningClient:
    """`from_message` turns each job's response into its class of `gridward.planning.results`."""

    def __init__(self, connection: Connection) -> None:
        self._call, self._jobs = connection.call, JobsClient(connection)
        self._stub = simulation_pb2_grpc.SimulationServiceStub(connection.channel)

    def contingencies(
        self, grid: str, spec: ContingencySpec | None = None, *, request_id: str = ""
    ) -> Job[planning_pb2.Contingencies]:
        """Queue the power flow after each outage."""
        message = to_message(planning_spec_pb2.ContingencySpec, spec or ContingencySpec())
        request = planning_pb2.AnalyzeContingenciesRequest(
            grid=grid, spec=message, request_id=request_id
        )
        return Job(self._jobs, self._call(self._stub.AnalyzeContingencies, request))

    def rank_margins(
        self, grid: str, spec: MarginSpec | None = None, *, request_id: str = ""
    ) -> Job[planning_pb2.MarginRanking]:
        """Queue the ranking of the margins after each outage."""
        message = to_message(planning_spec_pb2.MarginSpec, spec or MarginSpec())
        request = planning_pb2.RankMarginsRequest(grid=grid, spec=message, request_id=request_id)
        return Job(self._jobs, self._call(self._stub.RankMargins, request))

    def curves(
        self, grid: str, spec: CurveSpec | None = None, *, request_id: str = ""
    ) -> Job[planning_pb2.Curves]:
        """Queue the P-V and Q-V curves of one case."""
        message = to_message(planning_spec_pb2.CurveSpec, spec or CurveSpec())
        request = planning_pb2.TraceCurvesRequest(grid=grid, spec=message, request_id=request_id)
        return Job(self._jobs, self._call(self._stub.TraceCurves, request))

    def remedies(
        self, grid: str, spec: RemedySpec | None = None, *, request_id: str = ""
    ) -> Job[planning_pb2.Remedies]:
        """Queue the search for actions that restore a margin."""
        message = to_message(planning_spec_pb2.RemedySpec, spec or RemedySpec())
        request = planning_pb2.FindRemediesRequest(grid=grid, spec=message, request_id=request_id)
        return Job(self._jobs, self._call(self._stub.FindRemedies, request))
