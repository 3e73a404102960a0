"""Fault simulation: device models, two engines, and the judgement of a recovery."""
