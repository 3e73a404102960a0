"""Compiled failure chains. All is per unit, in the order of a `Network`."""
