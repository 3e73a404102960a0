"""Compiled loops of the planning studies."""
