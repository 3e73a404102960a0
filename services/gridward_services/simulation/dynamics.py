"""The DYR file of a request."""

from gridward.dynamics import dyr
from gridward.dynamics.data import Dynamics
from gridward.dynamics.spec import Simulation
from gridward.grid.model import Grid
from gridward.v1 import simulation_pb2 as pb
from gridward.wire.messages import from_message

FaultRequest = pb.SimulateFaultRequest | pb.ScreenFaultsRequest | pb.CreateFaultDatasetRequest


def dynamics_of(request: FaultRequest, grid: Grid, simulation: Simulation) -> Dynamics | None:
    """None if it has no file."""
    if not request.HasField("dynamics"):
        return None
    return dyr.read_dyr(from_message(dyr.DyrFile, request.dynamics), grid, simulation.engine)
