"""The simulation service: grids, steady-state analyses and datasets."""
