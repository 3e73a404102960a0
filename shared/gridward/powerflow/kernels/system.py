"""The arrays that the kernels work on. All are per unit, with buses in elimination order."""

from typing import NamedTuple

from gridward.arrays import Complexes, Floats, Indices, Signs
from gridward.powerflow.kernels.block_lu import Matrix, Pattern

REGULATING = 0
AT_MAXIMUM = 1
AT_MINIMUM = -1

RIGID = 1e20
"""A stiffness so great that what it holds does not move in double precision."""


class Admittance(NamedTuple):
    """The bus admittance matrix: its diagonal, and one link for each pair of connected buses."""

    own: Complexes
    first: Indices
    second: Indices
    first_second: Complexes
    second_first: Complexes
    edge: Indices
    """The link's edge in the `Pattern`."""


class Demand(NamedTuple):
    """Net complex power drawn at each bus: power + current |V| + impedance |V|^2."""

    power: Complexes
    current: Complexes
    impedance: Complexes

    def assign(self, other: "Demand") -> None:
        """Overwrite these arrays with another demand's values."""
        self.power[:], self.current[:], self.impedance[:] = other

    def at(self, magnitude: Floats) -> Complexes:
        """The power drawn at the given voltage magnitudes."""
        return self.power + magnitude * (self.current + magnitude * self.impedance)

    def plus(self, other: "Demand", times: Floats | float = 1.0) -> "Demand":
        """self + times * other. Factors with a row for each frame give a demand for each frame."""
        return Demand(*(mine + times * theirs for mine, theirs in zip(self, other, strict=True)))


class Regulators(NamedTuple):
    """One row for each bus with regulating generators.

    While it regulates, it supplies Q = stiffness (setpoint - |V_target|). A bus that holds its own
    voltage alone is `RIGID`; otherwise a finite stiffness shares the duty by reactive range.
    """

    bus: Indices
    target: Indices
    target_slot: Indices
    """The Jacobian block in the row of `bus` and the column of `target`."""
    setpoint: Floats
    stiffness: Floats
    q_min: Floats
    q_max: Floats


class State(NamedTuple):
    """An operating point."""

    voltage: Complexes
    magnitude: Floats
    limit: Signs
    """For each regulator: `REGULATING`, `AT_MAXIMUM` or `AT_MINIMUM`."""
    q_output: Floats
    """For each regulator."""


class System(NamedTuple):
    """A network, its present demand and state, and the solver's working space."""

    admittance: Admittance
    regulators: Regulators
    slacks: Indices
    demand: Demand
    state: State
    power: Complexes
    """Flowing from each bus into the network."""
    step: Complexes
    """The shortfall of P + jQ at each bus; after a solve, the correction d|V|/|V| + j d(angle)."""
    pattern: Pattern
    jacobian: Matrix
    tolerance: float
    """On the Euclidean norm of the mismatch, so that every bus is at least this close."""
