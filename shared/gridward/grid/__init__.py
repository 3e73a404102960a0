"""The network model and its readers."""

from gridward.grid.inspection import Inspection, inspect_grid
from gridward.grid.model import Branches, Buses, Generators, Grid, Injections, Loads, Shunts
from gridward.grid.pandapower import from_pandapower
from gridward.grid.sources import case_names, load_case, load_grid

__all__ = [
    "Branches",
    "Buses",
    "Generators",
    "Grid",
    "Injections",
    "Inspection",
    "Loads",
    "Shunts",
    "case_names",
    "from_pandapower",
    "inspect_grid",
    "load_case",
    "load_grid",
]
