"""The network model and its readers."""

from gridward.grid.model import Branches, Buses, Generators, Grid, Injections, Loads, Shunts
from gridward.grid.sources import case_names, load_case, load_grid

__all__ = [
    "Branches",
    "Buses",
    "Generators",
    "Grid",
    "Injections",
    "Loads",
    "Shunts",
    "case_names",
    "load_case",
    "load_grid",
]
