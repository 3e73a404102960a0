"""The simulation service."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from gridward import stored
from gridward.client.connection import Connection
from gridward.client.jobs import Job, JobsClient
from gridward.dynamics.data import Dynamics
from gridward.dynamics.dyr.file import DyrFile
from gridward.dynamics.results import FaultResult
from gridward.dynamics.spec import Fault, ScreeningSpec, Simulation
from gridward.grid.model import Grid
from gridward.grid.snapshots import Switching
from gridward.grid.sources import STORED_SUFFIX, is_on_disk, read_grid_files
from gridward.longterm.dataset import Dataset, DatasetSpec
from gridward.pmu.phasors import Phasors
from gridward.powerflow.growth import Growth
from gridward.powerflow.results import Margin, PowerFlow
from gridward.shortterm.dataset import FaultDataset, FaultDatasetSpec
from gridward.v1 import faults_pb2, phasors_pb2, simulation_pb2_grpc, snapshot_pb2, steady_state_pb2
from gridward.v1 import simulation_pb2 as pb
from gridward.wire.limits import MAX_MESSAGE_BYTES, chunks
from gridward.wire.messages import from_message, to_message


class SimulationClient:
    """Grids, steady-state and fault analyses, and datasets."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._call = connection, connection.call
        self._stub = simulation_pb2_grpc.SimulationServiceStub(connection.channel)

    def import_grid(
        self, source: Grid | Path | str, *more: Path | str, accept_approximation: bool = False
    ) -> pb.Grid:
        """Store a grid, or what `load_grid` would read."""
        if isinstance(source, Grid):
            filename, data = f"grid{STORED_SUFFIX}", stored.to_bytes(source)
        elif is_on_disk(source, *more):
            filename, data = read_grid_files(Path(source), *map(Path, more))
        else:
            return self._call(self._stub.ImportCase, pb.ImportCaseRequest(case_name=str(source)))
        requests = (
            pb.UploadGridRequest(
                filename=filename, data=chunk, accept_approximation=accept_approximation
            )
            for chunk in chunks(data)
        )
        return self._call(self._stub.UploadGrid, requests)

    def get_grid(self, name: str) -> pb.Grid:
        """Describe a stored grid."""
        return self._call(self._stub.GetGrid, pb.GetGridRequest(name=name))

    def download_grid(self, name: str) -> Grid:
        """A stored grid itself."""
        return stored.from_bytes(Grid, self.download(self.get_grid(name).artifact_id))

    def list_grids(self) -> Iterator[pb.Grid]:
        """Every stored grid, newest first."""
        for page in self._connection.pages(self._stub.ListGrids, pb.ListGridsRequest()):
            yield from page.grids

    def power_flow(self, grid: str, *, q_limits: bool = True) -> PowerFlow:
        """Solve a stored grid."""
        request = pb.SolvePowerFlowRequest(grid=grid, ignore_q_limits=not q_limits)
        return from_message(PowerFlow, self._call(self._stub.SolvePowerFlow, request))

    def margin(self, grid: str, growth: Growth | None = None, *, q_limits: bool = True) -> Margin:
        """Trace a stored grid to its limit. Growth is uniform unless given."""
        request = pb.ComputeMarginRequest(
            grid=grid,
            ignore_q_limits=not q_limits,
            growth=to_message(steady_state_pb2.Growth, growth or Growth()),
        )
        return from_message(Margin, self._call(self._stub.ComputeMargin, request))

    def create_dataset(
        self, grid: str, spec: DatasetSpec | None = None, *, request_id: str = ""
    ) -> Job[pb.Dataset]:
        """Queue the simulation of a dataset."""
        message = to_message(pb.DatasetSpec, spec or DatasetSpec())
        request = pb.CreateDatasetRequest(grid=grid, spec=message, request_id=request_id)
        return Job(JobsClient(self._connection), self._call(self._stub.CreateDataset, request))

    def upload_recordings(
        self, recordings: Iterable[Phasors], window_frames: int = 0, rate_hz: float = 0.0
    ) -> pb.Dataset:
        """Store unbroken recordings of secure operation, oldest first, as a dataset."""
        requests = [
            pb.UploadRecordingsRequest(
                recording=to_message(phasors_pb2.Phasors, part[start : start + frames]),
                window_frames=window_frames,
                rate_hz=rate_hz,
            )
            for part in (it.at_buses(it.bus_ids) for it in recordings)
            for frames in [max(MAX_MESSAGE_BYTES // 16 // max(len(part.bus_ids), 1), 1)]
            for start in range(0, len(part), frames)
        ]
        return self._call(self._stub.UploadRecordings, iter(requests))

    def update_snapshot(
        self,
        grid: str,
        switchings: Iterable[Switching] = (),
        *,
        state: str = "",
        request_id: str = "",
    ) -> snapshot_pb2.Snapshot:
        """Say how a base case stands now: as another stored grid, or by what has switched."""
        messages = [to_message(snapshot_pb2.Switching, it) for it in switchings]
        request = snapshot_pb2.UpdateSnapshotRequest(
            grid=grid, state=state, switchings=messages, request_id=request_id
        )
        return self._call(self._stub.UpdateSnapshot, request)

    def get_snapshot(self, grid: str) -> snapshot_pb2.Snapshot:
        """Describe a base case's latest snapshot."""
        return self._call(self._stub.GetSnapshot, snapshot_pb2.GetSnapshotRequest(grid=grid))

    def get_dataset(self, name: str) -> pb.Dataset:
        """Describe a dataset."""
        return self._call(self._stub.GetDataset, pb.GetDatasetRequest(name=name))

    def list_datasets(self) -> Iterator[pb.Dataset]:
        """Every dataset, newest first."""
        for page in self._connection.pages(self._stub.ListDatasets, pb.ListDatasetsRequest()):
            yield from page.datasets

    def download_dataset(self, name: str) -> Dataset:
        """A dataset's windows and trajectory."""
        return stored.from_bytes(Dataset, self.download(self.get_dataset(name).artifact_id))

    def simulate_fault(
        self,
        grid: str,
        fault: Fault,
        simulation: Simulation | None = None,
        *,
        load_scale: float | None = None,
        dynamics: DyrFile | None = None,
        traces: int | None = None,
    ) -> FaultResult:
        """Run one fault on a stored grid. Dynamics are typical unless given."""
        request = pb.SimulateFaultRequest(
            grid=grid,
            fault=to_message(faults_pb2.Fault, fault),
            simulation=to_message(faults_pb2.Simulation, simulation or Simulation()),
            load_scale=load_scale,
            traces=traces,
            dynamics=_dyr_message(dynamics),
        )
        return from_message(FaultResult, self._call(self._stub.SimulateFault, request))

    def screen(
        self,
        grid: str,
        spec: ScreeningSpec | None = None,
        *,
        dynamics: DyrFile | None = None,
        request_id: str = "",
    ) -> Job[faults_pb2.Screening]:
        """Queue the ranking of every fault."""
        message = to_message(faults_pb2.ScreeningSpec, spec or ScreeningSpec())
        request = pb.ScreenFaultsRequest(
            grid=grid, spec=message, dynamics=_dyr_message(dynamics), request_id=request_id
        )
        return Job(JobsClient(self._connection), self._call(self._stub.ScreenFaults, request))

    def create_fault_dataset(
        self,
        grid: str,
        spec: FaultDatasetSpec | None = None,
        *,
        dynamics: DyrFile | None = None,
        request_id: str = "",
    ) -> Job[pb.FaultDataset]:
        """Queue the simulation of a dataset of faults."""
        message = to_message(faults_pb2.FaultDatasetSpec, spec or FaultDatasetSpec())
        request = pb.CreateFaultDatasetRequest(
            grid=grid, spec=message, dynamics=_dyr_message(dynamics), request_id=request_id
        )
        return Job(JobsClient(self._connection), self._call(self._stub.CreateFaultDataset, request))

    def get_fault_dataset(self, name: str) -> pb.FaultDataset:
        """Describe a dataset of faults."""
        return self._call(self._stub.GetFaultDataset, pb.GetFaultDatasetRequest(name=name))

    def list_fault_datasets(self) -> Iterator[pb.FaultDataset]:
        """Every dataset of faults, newest first."""
        for page in self._connection.pages(
            self._stub.ListFaultDatasets, pb.ListFaultDatasetsRequest()
        ):
            yield from page.fault_datasets

    def download_fault_dataset(self, name: str) -> FaultDataset:
        """A dataset's events and their outcomes."""
        data = self.download(self.get_fault_dataset(name).artifact_id)
        return stored.from_bytes(FaultDataset, data)

    def download_dynamics(self, fault_dataset: str) -> Dynamics | None:
        """The devices that a dataset's DYR file gave. None if its dynamics are typical."""
        artifact_id = self.get_fault_dataset(fault_dataset).dynamics_artifact_id
        return stored.from_bytes(Dynamics, self.download(artifact_id)) if artifact_id else None

    def download(self, artifact_id: str) -> bytes:
        """The file of a grid, dataset or model. `gridward.stored.from_bytes` reads it."""
        call = self._stub.DownloadArtifact(pb.DownloadArtifactRequest(artifact_id=artifact_id))
        return b"".join(chunk.data for chunk in self._connection.stream(call))


def _dyr_message(file: DyrFile | None) -> faults_pb2.DyrFile | None:
    return to_message(faults_pb2.DyrFile, file) if file else None
