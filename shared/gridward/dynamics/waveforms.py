"""What an engine records, and when."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from gridward.arrays import Complexes, Floats, Singles
from gridward.dynamics.case import Site
from gridward.dynamics.spec import FAULT_AT_S, FRAME_RATE_HZ, Fault
from gridward.errors import InvalidInputError


def steps_in(span_s: float, step_s: float) -> int:
    """The fewest that cover a span, but for rounding."""
    return math.ceil(span_s / step_s - 1e-6)


class Timeline(NamedTuple):
    """One frame before the fault, those during it, and those after, with one at each end."""

    time_s: Floats
    cleared: int
    """The first frame after clearing. Those from it on are `FRAME_RATE_HZ` to a second."""

    @classmethod
    def of(cls, fault: Fault, end_s: float) -> Self:
        """Up to the first frame at or past the end."""
        cleared_s = FAULT_AT_S + fault.duration_s
        if cleared_s >= end_s:
            raise InvalidInputError("the run would end before the fault clears", "duration_s")
        during = np.linspace(
            FAULT_AT_S, cleared_s, steps_in(fault.duration_s, 1 / FRAME_RATE_HZ) + 1
        )
        after = np.arange(steps_in(end_s - cleared_s, 1 / FRAME_RATE_HZ) + 1) / FRAME_RATE_HZ
        return cls(np.concatenate([[FAULT_AT_S], during, cleared_s + after]), 1 + len(during))


@dataclass(frozen=True, eq=False)
class Waveforms:
    """One row for each frame. Columns follow the case's network, its machines and its motors."""

    voltage_pu: Complexes
    machine_p_pu: Singles
    """On each machine's rating."""
    machine_q_pu: Singles
    rotor_angle_rad: Singles
    motor_slip: Singles
    motor_tripped_share: Singles
    """What its own relays and contactors have disconnected."""


class Integrator(Protocol):
    """An engine, set up for one case."""

    def run(self, fault: Fault, site: Site, timeline: Timeline) -> Waveforms:
        """Raises `NumericalError` if the solution breaks down, which says nothing of stability."""
