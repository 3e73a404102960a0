"""CGMES 2.4.15 and 3.0 models."""

from gridward.grid.cgmes.network import read_cgmes

__all__ = ["read_cgmes"]
