"""Compiled parts of the live margin."""
