"""The cascade service."""

from collections.abc import Iterator, Sequence

from gridward.cascade.findings import (
    Clustering,
    FileFormat,
    PatternQuery,
    Patterns,
    Prediction,
    Table,
)
from gridward.cascade.record import ChainRecord
from gridward.cascade.spec import ChainRules, Outage, StudySpec
from gridward.client.connection import Connection
from gridward.client.jobs import Job, JobsClient
from gridward.v1 import cascade_findings_pb2, cascade_pb2_grpc, cascade_spec_pb2
from gridward.v1 import cascade_pb2 as pb
from gridward.wire.messages import enum_value, from_message, to_message


class CascadeClient:
    """Studies of failure chains."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._call = connection, connection.call
        self._stub = cascade_pb2_grpc.CascadeServiceStub(connection.channel)

    def create_study(
        self, grid: str, spec: StudySpec | None = None, *, request_id: str = ""
    ) -> Job[pb.Study]:
        """Queue a study of a stored grid."""
        message = to_message(cascade_spec_pb2.StudySpec, spec or StudySpec())
        request = pb.CreateStudyRequest(grid=grid, spec=message, request_id=request_id)
        return Job(JobsClient(self._connection), self._call(self._stub.CreateStudy, request))

    def get_study(self, name: str) -> pb.Study:
        """Describe a study, with its risk and its what-ifs."""
        return self._call(self._stub.GetStudy, pb.GetStudyRequest(name=name))

    def list_studies(self) -> Iterator[pb.Study]:
        """Every study, newest first, without its summary."""
        for page in self._connection.pages(self._stub.ListStudies, pb.ListStudiesRequest()):
            yield from page.studies

    def mine(self, study: str, query: PatternQuery | None = None) -> Patterns:
        """Find sequences of failures."""
        message = to_message(cascade_findings_pb2.PatternQuery, query or PatternQuery())
        request = pb.MinePatternsRequest(study=study, query=message)
        return from_message(Patterns, self._call(self._stub.MinePatterns, request))

    def cluster(self, study: str, count: int | None = None) -> Clustering:
        """Cluster the chains that lose load."""
        request = pb.ClusterChainsRequest(study=study, count=count or 0)
        return from_message(Clustering, self._call(self._stub.ClusterChains, request))

    def replay(self, study: str, trial: int) -> ChainRecord:
        """The full record of one chain."""
        request = pb.ReplayChainRequest(study=study, trial=trial)
        return from_message(ChainRecord, self._call(self._stub.ReplayChain, request))

    def run_script(
        self, grid: str, script: Sequence[Outage], rules: ChainRules | None = None
    ) -> ChainRecord:
        """Open the given branches, one `Outage` to a layer, and nothing else."""
        request = pb.RunScriptRequest(grid=grid, script=_outages(script), rules=_rules(rules))
        return from_message(ChainRecord, self._call(self._stub.RunScript, request))

    def predict(
        self,
        source: str,
        so_far: Sequence[Outage],
        rules: ChainRules | None = None,
        *,
        trials: int | None = None,
        fresh: bool = False,
        seed: int = 0,
        derive_ratings: bool = False,
    ) -> Prediction:
        """What follows the outages so far, from a `studies/ID` or fresh trials on a `grids/ID`."""
        request = pb.PredictFailuresRequest(
            source=source,
            so_far=_outages(so_far),
            rules=_rules(rules),
            trials=trials or 0,
            fresh=fresh,
            seed=seed,
            derive_ratings=derive_ratings,
        )
        return from_message(Prediction, self._call(self._stub.PredictFailures, request))

    def export(self, study: str, table: Table, file_format: FileFormat) -> Iterator[bytes]:
        """One table's file, a chunk at a time."""
        request = pb.ExportStudyRequest(
            study=study,
            table=enum_value(pb.ExportTable, table),
            file_format=enum_value(pb.FileFormat, file_format),
        )
        return (chunk.data for chunk in self._connection.stream(self._stub.ExportStudy(request)))


def _outages(outages: Sequence[Outage]) -> list[cascade_spec_pb2.Outage]:
    return [to_message(cascade_spec_pb2.Outage, outage) for outage in outages]


def _rules(rules: ChainRules | None) -> cascade_spec_pb2.ChainRules | None:
    return to_message(cascade_spec_pb2.ChainRules, rules) if rules else None
