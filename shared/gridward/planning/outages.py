"""Outages applied to a grid."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from gridward.errors import InvalidInputError, TooLargeError, some_of
from gridward.grid.model import Grid
from gridward.grid.topology import Topology
from gridward.planning.results import Status
from gridward.planning.spec import MAX_OUTAGES, Outage, Outages


def each_outage(grid: Grid, outages: Outages) -> list[Outage]:
    """The outages one by one, without repeats. Refuses an element that is not in service."""
    topology, units = Topology.of(grid), grid.generators
    branches = np.sort(grid.branches.id[topology.closed]).tolist()
    running = units.in_service & topology.energized[grid.bus_rows(units.bus)]
    generators = (np.flatnonzero(running) + 1).tolist()
    found = list(outages.listed)
    _require_among("branch", {it for outage in found for it in outage.branches}, branches)
    _require_among("generator", {it for outage in found for it in outage.generators}, generators)
    if outages.every_branch or (outages.every_branch is None and not found):
        found += _each_element(grid, topology)
    if outages.every_generator:
        found += [Outage(generators=(row,)) for row in generators]
    if len(found) > MAX_OUTAGES:
        raise TooLargeError(
            f"that is {len(found):,} outages, and the limit is {MAX_OUTAGES:,}", "outages"
        )
    return list(dict.fromkeys(found))


def in_tasks(outages: list[Outage], size: int) -> list[list[Outage]]:
    """Lists of at most `size`."""
    return [outages[first : first + size] for first in range(0, len(outages), size)]


def check_outage(grid: Grid, outage: Outage) -> None:
    """Refuse an element that is not in service."""
    if not outage.is_intact:
        each_outage(grid, Outages((outage,)))


def without(grid: Grid, outage: Outage) -> Grid:
    """The grid with the outage's elements out of service."""
    branches, units = grid.branches, grid.generators
    closed = branches.in_service & ~np.isin(branches.id, outage.branches)
    running = units.in_service & ~np.isin(np.arange(len(units)) + 1, outage.generators)
    return replace(
        grid,
        branches=replace(branches, in_service=closed),
        generators=replace(units, in_service=running),
    )


def status_if_solved(grid: Grid, before: Topology, after: Topology) -> Status:
    """From what the outage does to the islands and their slacks."""
    slacks, is_real = np.flatnonzero(before.is_slack), ~grid.buses.is_star
    had, kept = (np.bincount(it.island, is_real)[it.island[slacks]] for it in (before, after))
    if not after.is_slack[slacks].all() or (2 * kept < had).any():
        return Status.SLACK_LOST
    return Status.ISLANDED if (kept < had).any() else Status.SOLVED


def _each_element(grid: Grid, topology: Topology) -> list[Outage]:
    """Each branch alone, except that a transformer's three windings go out together."""
    ids, is_star = grid.branches.id.tolist(), grid.buses.is_star
    together: dict[tuple[str, int], list[int]] = defaultdict(list)
    for row in sorted(np.flatnonzero(topology.closed).tolist(), key=ids.__getitem__):
        stars = [end for end in (topology.from_rows[row], topology.to_rows[row]) if is_star[end]]
        together[("star", stars[0]) if stars else ("branch", row)].append(ids[row])
    return [Outage(tuple(it)) for it in together.values()]


def _require_among(kind: str, named: set[int], in_service: list[int]) -> None:
    if absent := sorted(named - set(in_service)):
        raise InvalidInputError(
            f"the grid has no {kind} {some_of(absent)} in service and energised", "outages"
        )
