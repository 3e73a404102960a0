"""A solved state's extremes, and its violations of limits. Elements are given by their ids."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridward.arrays import Bools, Floats, Indices, Ints
from gridward.compiled import entry, kernel
from gridward.powerflow.kernels.equations import demand_at, squared
from gridward.powerflow.kernels.switching import Wiring, branch_powers
from gridward.powerflow.kernels.system import System

LOW_VOLTAGE, HIGH_VOLTAGE, OVERLOAD, GENERATION_SHORTFALL = range(4)
NO_BRANCH = -1

READING = np.dtype(
    [
        ("min_vm_pu", float),
        ("min_vm_bus", np.int64),
        ("max_vm_pu", float),
        ("max_loading", float),
        ("max_loading_branch", np.int64),
        ("violation_count", np.int64),
    ]
)
VIOLATION = np.dtype(
    [("kind", np.int64), ("element", np.int64), ("value", float), ("excess", float)]
)
Reading = Any
Records = NDArray[np.void]


class Bounds(NamedTuple):
    """What a state is judged against, in the order of its `Network`."""

    bus_ids: Ints
    live: Bools
    min_vm: Floats
    max_vm: Floats
    branch_ids: Ints
    rated: Indices
    """The branches that have a rating."""
    inverse_rating: Floats
    max_loading: Floats
    slack_island: Ints
    """For each slack, the first of the slacks in its island."""
    reserve: Floats
    """At that first slack: the island's capacity above its schedule."""
    max_shortfall: Floats
    """At each bus, should it be that first slack."""


@kernel
def _note(
    reading: Reading, kept: Records, kind: int, element: int, value: float, excess: float
) -> None:
    """Count a violation. Once `kept` is full, it displaces the one of least excess."""
    place = reading.violation_count
    reading.violation_count += 1
    if place >= len(kept):
        place = 0
        for other in range(len(kept)):
            if kept[other].excess < kept[place].excess:
                place = other
        if excess <= kept[place].excess:
            return
    it = kept[place]
    it.kind, it.element, it.value, it.excess = kind, element, value, excess


@kernel
def _survey_voltages(magnitude: Floats, bounds: Bounds, reading: Reading, kept: Records) -> None:
    lowest, highest, lowest_bus = math.inf, 0.0, 0
    for bus in range(len(magnitude)):
        if not bounds.live[bus]:
            continue
        vm = magnitude[bus]
        highest = max(highest, vm)
        if vm < lowest:
            lowest, lowest_bus = vm, bus
        if vm < bounds.min_vm[bus]:
            _note(reading, kept, LOW_VOLTAGE, bounds.bus_ids[bus], vm, bounds.min_vm[bus] - vm)
        elif vm > bounds.max_vm[bus]:
            _note(reading, kept, HIGH_VOLTAGE, bounds.bus_ids[bus], vm, vm - bounds.max_vm[bus])
    reading.min_vm_pu, reading.max_vm_pu = lowest, highest
    reading.min_vm_bus = bounds.bus_ids[lowest_bus]


@kernel
def _survey_flows(
    system: System, wiring: Wiring, bounds: Bounds, opened: int, reading: Reading, kept: Records
) -> None:
    """Loading = |S| / rating, at the end where it is greater."""
    greatest, greatest_id = -1.0, NO_BRANCH
    for branch in bounds.rated:
        if branch == opened or not bounds.live[wiring.start[branch]]:
            continue
        at_start, at_end = branch_powers(wiring, system.state.voltage, branch)
        square = max(squared(at_start), squared(at_end)) * bounds.inverse_rating[branch] ** 2
        if square > greatest:
            greatest, greatest_id = square, bounds.branch_ids[branch]
        if square > bounds.max_loading[branch] ** 2:
            loading = math.sqrt(square)
            excess = loading - bounds.max_loading[branch]
            _note(reading, kept, OVERLOAD, bounds.branch_ids[branch], loading, excess)
    reading.max_loading, reading.max_loading_branch = math.sqrt(greatest), greatest_id


@kernel
def _survey_generation(system: System, bounds: Bounds, reading: Reading, kept: Records) -> None:
    """A slack supplies whatever its island lacks, so a solution alone does not show a shortage."""
    for first, first_bus in enumerate(system.slacks):
        if bounds.slack_island[first] != first:
            continue
        shortfall = -bounds.reserve[first]
        for slack, bus in enumerate(system.slacks):
            if bounds.slack_island[slack] == first:
                drawn = demand_at(system.demand, bus, system.state.magnitude[bus])
                shortfall += (system.power[bus] + drawn).real
        if shortfall > bounds.max_shortfall[first_bus]:
            _note(
                reading, kept, GENERATION_SHORTFALL, bounds.bus_ids[first_bus], shortfall, shortfall
            )


@kernel
def survey(
    system: System, wiring: Wiring, bounds: Bounds, opened: int, reading: Reading, kept: Records
) -> None:
    """Fill in the reading of the state of the last mismatch, with one branch open or none."""
    reading.violation_count = 0
    _survey_voltages(system.state.magnitude, bounds, reading, kept)
    _survey_flows(system, wiring, bounds, opened, reading, kept)
    _survey_generation(system, bounds, reading, kept)


@entry
def survey_all_closed(
    system: System, wiring: Wiring, bounds: Bounds, readings: Records, kept: Records
) -> None:
    """Fill in the first of `readings`."""
    survey(system, wiring, bounds, NO_BRANCH, readings[0], kept)
