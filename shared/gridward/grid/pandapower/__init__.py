"""pandapower networks, in memory or as JSON. Both are read as plain tables, without pandapower."""

from gridward.grid.pandapower.network import from_pandapower, read_pandapower_json

__all__ = ["from_pandapower", "read_pandapower_json"]
