"""CascadeService: request, library, response."""

import asyncio
import functools
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import replace
from typing import Any

import grpc
from google.longrunning import operations_pb2

from gridward.cascade import mining, prediction, replay
from gridward.cascade.findings import FileFormat, PatternQuery, Table
from gridward.cascade.results import Study
from gridward.cascade.spec import DEFAULT_PRESET, ChainRules, Outage, StudySpec, preset
from gridward.cascade.study import StudyPlan
from gridward.errors import InvalidInputError
from gridward.grid.model import Grid
from gridward.v1 import cascade_chain_pb2, cascade_findings_pb2, cascade_pb2_grpc, cascade_spec_pb2
from gridward.v1 import cascade_pb2 as pb
from gridward.wire.limits import chunks
from gridward.wire.messages import fields_of, from_message, to_message
from gridward_services.cascade.study_job import STUDIES
from gridward_services.runtime import operations
from gridward_services.runtime.resources import Resources

_STUDIES_KEPT_LOADED = 2
_GRIDS_KEPT_LOADED = 8


def mount(server: grpc.aio.Server, resources: Resources) -> Sequence[str]:
    """Add this service, and the operations that go with it, to a server."""
    cascade_pb2_grpc.add_CascadeServiceServicer_to_server(CascadeService(resources), server)
    operations.OperationsService(resources.queue).add_to(server)
    return ("gridward.v1.CascadeService", *operations.SERVICE_NAMES)


class CascadeService(cascade_pb2_grpc.CascadeServiceServicer):
    """protos/gridward/v1/cascade.proto describes each method."""

    def __init__(self, resources: Resources) -> None:
        self._database, self._queue = resources.database, resources.queue
        self._artifacts, self._simulation = resources.artifacts, resources.peers.simulation
        self._study = functools.lru_cache(_STUDIES_KEPT_LOADED)(self._load_study)
        self._grid = functools.lru_cache(_GRIDS_KEPT_LOADED)(self._load_grid)

    def CreateStudy(self, request: pb.CreateStudyRequest, context: Any) -> operations_pb2.Operation:
        rules = _rules(request.preset, request.spec.rules)
        spec = replace(from_message(StudySpec, request.spec), rules=rules)
        StudyPlan(self._grid(request.grid), spec)
        draft = pb.Study(
            grid=request.grid,
            grid_artifact_id=self._simulation.get_grid(request.grid).artifact_id,
            spec=to_message(cascade_spec_pb2.StudySpec, spec),
        )
        return operations.to_operation(self._queue.enqueue(request, draft))

    def GetStudy(self, request: pb.GetStudyRequest, context: Any) -> pb.Study:
        with self._database.read() as connection:
            return STUDIES.get(connection, request.name)

    def ListStudies(self, request: pb.ListStudiesRequest, context: Any) -> pb.ListStudiesResponse:
        with self._database.read() as connection:
            studies, token = STUDIES.page(connection, request)
        for study in studies:
            study.ClearField("summary")
        return pb.ListStudiesResponse(studies=studies, next_page_token=token)

    def MinePatterns(
        self, request: pb.MinePatternsRequest, context: Any
    ) -> cascade_findings_pb2.Patterns:
        found = mining.mine(self._study(request.study), from_message(PatternQuery, request.query))
        return to_message(cascade_findings_pb2.Patterns, found)

    def ClusterChains(
        self, request: pb.ClusterChainsRequest, context: Any
    ) -> cascade_findings_pb2.Clustering:
        from gridward.cascade.clustering import cluster

        found = cluster(self._study(request.study), request.count or None)
        return to_message(cascade_findings_pb2.Clustering, found)

    def ReplayChain(
        self, request: pb.ReplayChainRequest, context: Any
    ) -> cascade_chain_pb2.ChainRecord:
        record = replay.replay(self._study(request.study), request.trial)
        return to_message(cascade_chain_pb2.ChainRecord, record)

    def RunScript(
        self, request: pb.RunScriptRequest, context: Any
    ) -> cascade_chain_pb2.ChainRecord:
        rules = _rules(request.preset, request.rules)
        record = replay.run_script(self._grid(request.grid), _outages(request.script), rules)
        return to_message(cascade_chain_pb2.ChainRecord, record)

    def PredictFailures(
        self, request: pb.PredictFailuresRequest, context: Any
    ) -> cascade_findings_pb2.Prediction:
        so_far, trials = _outages(request.so_far), request.trials or prediction.DEFAULT_TRIALS
        if not request.source.startswith("studies/"):
            found = prediction.predict(
                self._grid(request.source),
                so_far,
                _rules(request.preset, request.rules),
                trials=trials,
                seed=request.seed,
                derive_ratings=request.derive_ratings,
            )
        elif request.preset or request.rules.ListFields() or request.seed or request.derive_ratings:
            raise InvalidInputError("a study has its own rules, seed and ratings", "rules")
        else:
            study = self._study(request.source)
            found = prediction.predict_from(study, so_far, trials=trials, fresh=request.fresh)
        return to_message(cascade_findings_pb2.Prediction, found)

    async def ExportStudy(
        self, request: pb.ExportStudyRequest, context: Any
    ) -> AsyncIterator[pb.ExportStudyResponse]:
        from gridward.cascade.export import export

        study, chosen = await asyncio.to_thread(self._study, request.study), fields_of(request)
        table = Table(chosen.get("table", Table.CHAINS))
        blocks = export(study, table, FileFormat(chosen.get("file_format", FileFormat.PARQUET)))
        while (block := await asyncio.to_thread(next, blocks, None)) is not None:
            for chunk in chunks(block):
                yield pb.ExportStudyResponse(data=chunk)

    def _load_study(self, name: str) -> Study:
        described = self.GetStudy(pb.GetStudyRequest(name=name), None)
        return self._artifacts.load(Study, described.artifact_id)

    def _load_grid(self, name: str) -> Grid:
        return self._artifacts.load(Grid, self._simulation.get_grid(name).artifact_id)


def _rules(preset_name: str, overrides: cascade_spec_pb2.ChainRules) -> ChainRules:
    return from_message(ChainRules, overrides, preset(preset_name or DEFAULT_PRESET))


def _outages(messages: Iterable[cascade_spec_pb2.Outage]) -> list[Outage]:
    return [from_message(Outage, message) for message in messages]
