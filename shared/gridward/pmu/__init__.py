"""Phasor measurements: their form, quality and noise, and where PMUs go."""
