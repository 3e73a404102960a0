"""Voltage stability studies for transmission grids.

Importing this package loads nothing heavy: start from `gridward.grid`, `gridward.powerflow`,
`gridward.longterm` or `gridward.client`.
"""
