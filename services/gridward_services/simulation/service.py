"""SimulationService: request, library, response."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, TypeVar

import grpc
from google.longrunning import operations_pb2

from gridward import planning, powerflow
from gridward.dynamics.spec import Fault, ScreeningSpec, Simulation
from gridward.errors import CorruptDataError, InvalidInputError, TooLargeError, UnsolvableError
from gridward.grid.archive import check_file_count
from gridward.grid.inspection import inspect_grid
from gridward.grid.model import Grid
from gridward.grid.sources import check_file_size, joined_files, load_case, parse_grid
from gridward.interruption import checkpoint
from gridward.longterm.dataset import DatasetSpec
from gridward.longterm.recordings import MAX_RECORDING_BYTES, Recordings
from gridward.shortterm.dataset import FaultDatasetSpec
from gridward.v1 import (
    faults_pb2,
    planning_pb2,
    simulation_pb2_grpc,
    snapshot_pb2,
    steady_state_pb2,
)
from gridward.v1 import simulation_pb2 as pb
from gridward.wire.limits import chunks
from gridward.wire.messages import from_message, phasors_from, to_message
from gridward_services.runtime import operations
from gridward_services.runtime.metrics import job_metrics
from gridward_services.runtime.resources import Resources
from gridward_services.simulation import snapshots
from gridward_services.simulation.catalog import DATASETS, FAULT_DATASETS, GRIDS
from gridward_services.simulation.dynamics import dynamics_of

Spec = TypeVar("Spec")

_GRIDS_KEPT_LOADED = 8
_NAME_DIGITS = 16


def mount(server: grpc.aio.Server, resources: Resources) -> Sequence[str]:
    """Add this service, and the operations that go with it, to a server."""
    simulation_pb2_grpc.add_SimulationServiceServicer_to_server(
        SimulationService(resources), server
    )
    operations.OperationsService(resources.queue).add_to(server)
    resources.metric_readers.append(lambda: job_metrics(resources.queue.counts()))
    return ("gridward.v1.SimulationService", *operations.SERVICE_NAMES)


class SimulationService(simulation_pb2_grpc.SimulationServiceServicer):
    """protos/gridward/v1/simulation.proto describes each method."""

    def __init__(self, resources: Resources) -> None:
        self._database, self._queue = resources.database, resources.queue
        self._artifacts = resources.artifacts
        self._grid = functools.lru_cache(_GRIDS_KEPT_LOADED)(self._load_grid)

    def ImportCase(self, request: pb.ImportCaseRequest, context: Any) -> pb.Grid:
        return self._store(load_case(request.case_name))

    async def UploadGrid(
        self, request_iterator: AsyncIterator[pb.UploadGridRequest], context: Any
    ) -> pb.Grid:
        files: dict[str, bytearray] = {}
        filename, size_bytes, accepted = "", 0, False
        async for chunk in request_iterator:
            filename, size_bytes = chunk.filename or filename, size_bytes + chunk.ByteSize()
            check_file_size(size_bytes)
            files.setdefault(filename, bytearray()).extend(chunk.data)
            check_file_count(len(files))
            accepted |= chunk.accept_approximation
        return await asyncio.to_thread(self._store_files, files or {"": bytearray()}, accepted)

    def GetGrid(self, request: pb.GetGridRequest, context: Any) -> pb.Grid:
        with self._database.read() as connection:
            return GRIDS.get(connection, request.name)

    def ListGrids(self, request: pb.ListGridsRequest, context: Any) -> pb.ListGridsResponse:
        with self._database.read() as connection:
            grids, token = GRIDS.page(connection, request)
        return pb.ListGridsResponse(grids=grids, next_page_token=token)

    def SolvePowerFlow(
        self, request: pb.SolvePowerFlowRequest, context: Any
    ) -> steady_state_pb2.PowerFlow:
        flow = powerflow.power_flow(self._grid(request.grid), q_limits=not request.ignore_q_limits)
        return to_message(steady_state_pb2.PowerFlow, flow)

    def ComputeMargin(
        self, request: pb.ComputeMarginRequest, context: Any
    ) -> steady_state_pb2.Margin:
        grid, growth = self._grid(request.grid), from_message(powerflow.Growth, request.growth)
        margin = powerflow.margin(grid, growth, q_limits=not request.ignore_q_limits)
        return to_message(steady_state_pb2.Margin, margin)

    def CreateDataset(
        self, request: pb.CreateDatasetRequest, context: Any
    ) -> operations_pb2.Operation:
        from gridward.longterm.plan import Plan

        grid, spec = self._grid(request.grid), from_message(DatasetSpec, request.spec)
        powerflow.Solver(grid).solve(q_limits=spec.q_limits)
        draft = pb.Dataset(
            grid=request.grid, spec=to_message(pb.DatasetSpec, Plan.of(grid, spec).spec)
        )
        return operations.to_operation(self._queue.enqueue(request, draft))

    async def UploadRecordings(
        self, request_iterator: AsyncIterator[pb.UploadRecordingsRequest], context: Any
    ) -> pb.Dataset:
        parts, frames, rate_hz, size_bytes = [], 0, 0.0, 0
        async for request in request_iterator:
            parts.append(phasors_from(request.recording))
            frames, size_bytes = frames or request.window_frames, size_bytes + request.ByteSize()
            rate_hz = rate_hz or request.rate_hz
            if size_bytes > MAX_RECORDING_BYTES:
                raise TooLargeError(
                    f"recordings may take {MAX_RECORDING_BYTES // 2**30} GiB", "recording"
                )
        recordings = Recordings(tuple(parts), frames or Recordings.window_frames, rate_hz or None)
        return await asyncio.to_thread(self._store_recordings, recordings)

    def UpdateSnapshot(
        self, request: snapshot_pb2.UpdateSnapshotRequest, context: Any
    ) -> snapshot_pb2.Snapshot:
        with self._database.write() as connection:
            return snapshots.update(connection, self._artifacts, request)

    def GetSnapshot(
        self, request: snapshot_pb2.GetSnapshotRequest, context: Any
    ) -> snapshot_pb2.Snapshot:
        with self._database.read() as connection:
            return snapshots.latest(connection, request.grid)

    def GetDataset(self, request: pb.GetDatasetRequest, context: Any) -> pb.Dataset:
        with self._database.read() as connection:
            return DATASETS.get(connection, request.name)

    def ListDatasets(
        self, request: pb.ListDatasetsRequest, context: Any
    ) -> pb.ListDatasetsResponse:
        with self._database.read() as connection:
            datasets, token = DATASETS.page(connection, request)
        return pb.ListDatasetsResponse(datasets=datasets, next_page_token=token)

    def SimulateFault(
        self, request: pb.SimulateFaultRequest, context: Any
    ) -> faults_pb2.FaultResult:
        from gridward.dynamics.simulator import simulate_fault

        fault, simulation = (
            from_message(Fault, request.fault),
            from_message(Simulation, request.simulation),
        )
        options = {
            it: getattr(request, it) for it in ("load_scale", "traces") if request.HasField(it)
        }
        grid = self._grid(request.grid)
        dynamics = dynamics_of(request, grid, simulation)
        result = simulate_fault(grid, fault, simulation, dynamics=dynamics, **options)
        return to_message(faults_pb2.FaultResult, result)

    def ScreenFaults(
        self, request: pb.ScreenFaultsRequest, context: Any
    ) -> operations_pb2.Operation:
        from gridward.dynamics.screening import ScreeningPlan

        def plan(grid: Grid, spec: ScreeningSpec) -> ScreeningPlan:
            return ScreeningPlan(grid, spec, dynamics_of(request, grid, spec.simulation))

        return self._enqueue_checked(request, plan, ScreeningSpec)

    def CreateFaultDataset(
        self, request: pb.CreateFaultDatasetRequest, context: Any
    ) -> operations_pb2.Operation:
        from gridward.shortterm.simulation import FaultPlan

        grid, spec = self._grid(request.grid), from_message(FaultDatasetSpec, request.spec)
        dynamics = dynamics_of(request, grid, spec.simulation)
        FaultPlan(grid, spec, dynamics)
        draft = pb.FaultDataset(
            grid=request.grid,
            spec=to_message(faults_pb2.FaultDatasetSpec, spec),
            dynamics_artifact_id=self._artifacts.save(dynamics) if dynamics else "",
        )
        return operations.to_operation(self._queue.enqueue(request, draft))

    def GetFaultDataset(self, request: pb.GetFaultDatasetRequest, context: Any) -> pb.FaultDataset:
        with self._database.read() as connection:
            return FAULT_DATASETS.get(connection, request.name)

    def ListFaultDatasets(
        self, request: pb.ListFaultDatasetsRequest, context: Any
    ) -> pb.ListFaultDatasetsResponse:
        with self._database.read() as connection:
            datasets, token = FAULT_DATASETS.page(connection, request)
        return pb.ListFaultDatasetsResponse(fault_datasets=datasets, next_page_token=token)

    def AnalyzeContingencies(
        self, request: planning_pb2.AnalyzeContingenciesRequest, context: Any
    ) -> operations_pb2.Operation:
        from gridward.planning.contingency import ContingencyPlan

        return self._enqueue_checked(request, ContingencyPlan, planning.ContingencySpec)

    def RankMargins(
        self, request: planning_pb2.RankMarginsRequest, context: Any
    ) -> operations_pb2.Operation:
        from gridward.planning.margins import MarginPlan

        return self._enqueue_checked(request, MarginPlan, planning.MarginSpec)

    def TraceCurves(
        self, request: planning_pb2.TraceCurvesRequest, context: Any
    ) -> operations_pb2.Operation:
        from gridward.planning.voltage_curves import CurvePlan

        return self._enqueue_checked(request, CurvePlan, planning.CurveSpec)

    def FindRemedies(
        self, request: planning_pb2.FindRemediesRequest, context: Any
    ) -> operations_pb2.Operation:
        from gridward.planning.remedy import RemedyPlan

        return self._enqueue_checked(request, RemedyPlan, planning.RemedySpec)

    async def DownloadArtifact(
        self, request: pb.DownloadArtifactRequest, context: Any
    ) -> AsyncIterator[pb.DownloadArtifactResponse]:
        for chunk in chunks(await asyncio.to_thread(self._artifacts.get, request.artifact_id)):
            yield pb.DownloadArtifactResponse(data=chunk)

    def _enqueue_checked(
        self, request: Any, plan: Callable[[Grid, Spec], object], kind: type[Spec]
    ) -> operations_pb2.Operation:
        """The job's input is its request, with every default filled in."""
        spec = from_message(kind, request.spec)
        plan(self._grid(request.grid), spec)
        filled = type(request)(grid=request.grid, spec=to_message(type(request.spec), spec))
        return operations.to_operation(self._queue.enqueue(request, filled))

    def _load_grid(self, name: str) -> Grid:
        described = self.GetGrid(pb.GetGridRequest(name=name), None)
        return self._artifacts.load(Grid, described.artifact_id)

    def _store_recordings(self, recordings: Recordings) -> pb.Dataset:
        count, buses = sum(map(len, recordings.windows())), recordings.parts[0].bus_ids
        checkpoint()
        artifact_id = self._artifacts.save(recordings)
        described = pb.Dataset(
            name=f"datasets/{artifact_id[:_NAME_DIGITS]}",
            spec=pb.DatasetSpec(
                window_frames=recordings.window_frames, pmu_buses=buses, pmu_count=len(buses)
            ),
            artifact_id=artifact_id,
            window_count=count,
        )
        with self._database.write() as connection:
            return DATASETS.add(connection, described)

    def _store_files(self, files: dict[str, bytearray], accepted: bool) -> pb.Grid:
        filename, data = joined_files([(name, bytes(part)) for name, part in files.items()])
        try:
            grid = parse_grid(filename, data)
        except CorruptDataError as error:
            raise InvalidInputError(f"{filename}: {error}", "data") from None
        return self._store(grid.approximated() if accepted else grid)

    def _store(self, grid: Grid) -> pb.Grid:
        solver = powerflow.Solver(grid.approximated())
        try:
            solver.solve(q_limits=False)
        except UnsolvableError:
            solver.solve(q_limits=True)
        checkpoint()
        artifact_id = self._artifacts.save(grid)
        described = pb.Grid(
            name=f"grids/{artifact_id[:_NAME_DIGITS]}",
            artifact_id=artifact_id,
            **vars(inspect_grid(grid)),
        )
        with self._database.write() as connection:
            return GRIDS.add(connection, described)
