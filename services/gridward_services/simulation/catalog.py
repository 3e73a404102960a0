"""The simulation service's tables."""

from gridward.v1 import simulation_pb2 as pb
from gridward_services.runtime.catalog import Catalog

GRIDS = Catalog("grids", pb.Grid)
DATASETS = Catalog("datasets", pb.Dataset)
