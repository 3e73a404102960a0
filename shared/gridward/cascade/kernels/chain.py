"""Whole chains, and their record."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridward.arrays import Bools, Floats, Indices, Ints
from gridward.cascade.codes import LOAD_CAUSES, Element, Ending
from gridward.cascade.kernels.chance import extend, trial_key
from gridward.cascade.kernels.failures import draw_failures, flow_shift
from gridward.cascade.kernels.layer import run_layer
from gridward.cascade.kernels.state import INITIAL, ISLANDED, NEGLIGIBLE, Ledger, Work, restore
from gridward.compiled import entry, kernel
from gridward.intrinsics import Handle, by_reference
from gridward.powerflow.kernels.equations import squared

NO_BRANCH = -1
LOW_VOLTAGE_PU = 0.95
BRANCH, LOAD, GENERATION = range(len(Element))
SETTLED, OVERLOADED, LAYER_LIMIT, BLACKOUT = range(len(Ending))

# `cascade.chains` describes the fields.
CHAIN = np.dtype(
    [
        ("loss_mw", "f8"),
        ("ending", "u1"),
        ("layer_count", "u1"),
        ("loss_count", "u4"),
        ("loss_by_cause_mw", "f4", len(LOAD_CAUSES)),
    ],
    align=True,
)
LAYER = np.dtype(
    [("load_loss_mw", "f4"), ("voltage_offset_pu", "f4"), ("flow_shift", "f4"), ("islands", "u4")]
)
LOSS = np.dtype(
    [("index", "u4"), ("power_mw", "f4"), ("layer", "u1"), ("element", "u1"), ("cause", "u1")],
    align=True,
)


class Batch(NamedTuple):
    """The chains to run."""

    seed: int
    trials: Ints
    forced: Ints
    """Trials by layers by branches: outages that are given, padded with NO_BRANCH."""
    max_layers: int


class Record(NamedTuple):
    """Space for the outcome."""

    chains: NDArray[np.void]
    layers: NDArray[np.void]
    losses: NDArray[np.void]
    recorded_open: Bools
    base_mva: float
    every_loss: bool
    """Otherwise, only the branches that fail."""


class Cursor(NamedTuple):
    """The rows written so far."""

    chains: int
    layers: int
    losses: int


@entry
def run_chains(handle: Handle[Work], batch: Batch, record: Record, spare_losses: int) -> Cursor:
    """Run the batch, or as much of it as leaves `spare_losses` rows before each chain."""
    work, at = by_reference(handle.value), Cursor(0, 0, 0)
    while at.chains < len(batch.trials) and at.losses + spare_losses <= len(record.losses):
        at = _run_chain(work, batch, record, at)
    return at


@kernel
def _run_chain(work: Work, batch: Batch, record: Record, at: Cursor) -> Cursor:
    restore(work.now, work.base)
    record.recorded_open[:] = False
    chain, forced = record.chains[at.chains], batch.forced[at.chains]
    key, losses = trial_key(batch.seed, batch.trials[at.chains]), at.losses
    count, chain.ending = _force(work, forced[0]), LAYER_LIMIT
    for layer in range(batch.max_layers):
        failures = work.scratch.failures[:count]
        run_layer(work, failures)
        losses = _record_losses(work, record, failures, layer + 1, losses)
        _record_layer(work, record.base_mva, chain, record.layers[at.layers + layer])
        if _lost_share(work) >= work.rules.blackout_share - NEGLIGIBLE:
            chain.ending = BLACKOUT
            break
        if layer + 1 < len(forced):
            count = _force(work, forced[layer + 1])
            continue
        count = draw_failures(work, failures, extend(key, layer))
        if count == 0:
            chain.ending = OVERLOADED if _any_positive(work.now.overload_chance) else SETTLED
            break
    chain.loss_count = losses - at.losses
    return Cursor(at.chains + 1, at.layers + chain.layer_count, losses)


@kernel
def _force(work: Work, branches: Ints) -> int:
    """List as failures those of the branches that are still closed, and return their number."""
    count = 0
    for branch in branches:
        if branch != NO_BRANCH and work.now.closed[branch]:
            work.scratch.failures[count], work.ledger.branch_cause[branch] = branch, INITIAL
            count += 1
    return count


@kernel
def _any_positive(values: Floats) -> bool:
    for value in values:  # noqa: SIM110 - numba has no generator expressions
        if value > 0:
            return True
    return False


@kernel
def _lost_share(work: Work) -> float:
    lost = total = 0.0
    for bus, load in enumerate(work.buses.load_p):
        lost, total = lost + load * (1 - work.now.served[bus]), total + load
    return lost / total


@kernel
def _record_layer(work: Work, base_mva: float, chain: Any, layer: Any) -> None:
    """Equations 9 to 11, and the sum of the shifts of the flows that rose."""
    now, ledger, lost_mw, offset_pu, shift, islands = work.now, work.ledger, 0.0, 0.0, 0.0, 0
    for column in range(len(chain.loss_by_cause_mw)):
        by_cause = 0.0
        for power in ledger.lost_load[ISLANDED + column]:
            by_cause += power
        chain.loss_by_cause_mw[column] += by_cause * base_mva
        lost_mw += by_cause * base_mva
    for bus, voltage in enumerate(now.voltage):
        islands += now.is_slack[bus]
        offset_pu += now.energized[bus] * max(LOW_VOLTAGE_PU - math.sqrt(squared(voltage)), 0.0)
    for before, after in zip(ledger.flow_before, now.flow):  # noqa: B905 - numba has no `strict`
        if abs(after) > abs(before):
            shift += flow_shift(work.rules, before, after)
    layer.load_loss_mw, layer.voltage_offset_pu = lost_mw, offset_pu
    layer.flow_shift, layer.islands = shift, islands
    chain.loss_mw += lost_mw
    chain.layer_count += 1


@kernel
def _write(
    record: Record, row: int, layer: int, element: int, cause: int, index: int, power: float
) -> int:
    loss = record.losses[row]
    loss.layer, loss.element, loss.cause = layer, element, cause
    loss.index, loss.power_mw = index, power * record.base_mva
    return row + 1


@kernel
def _record_losses(work: Work, record: Record, failures: Indices, layer: int, row: int) -> int:
    ledger = work.ledger
    for branch in failures:
        row = _write_branch(ledger, record, row, layer, branch)
    if not record.every_loss:
        return row
    for branch, closed in enumerate(work.now.closed):
        if not (closed or record.recorded_open[branch]):
            row = _write_branch(ledger, record, row, layer, branch)
    for element, lost in ((LOAD, ledger.lost_load), (GENERATION, ledger.lost_generation)):
        for (cause, bus), power in np.ndenumerate(lost):
            if power != 0:
                row = _write(record, row, layer, element, cause, bus, power)
    return row


@kernel
def _write_branch(ledger: Ledger, record: Record, row: int, layer: int, branch: int) -> int:
    record.recorded_open[branch] = True
    carried = abs(ledger.flow_before[branch])
    return _write(record, row, layer, BRANCH, ledger.branch_cause[branch], branch, carried)
