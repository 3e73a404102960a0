"""PSS/E RAW files, versions 29 to 35."""

from gridward.grid.psse.network import read_raw

__all__ = ["read_raw"]
