"""Features that describe the worst loads, wherever they are, and so carry over to unseen faults.

A slowed motor shows as a rise in its load's susceptance. Whether it is speeding up again shows in
how that, its conductance and its power change from the first half of the frames to the second.
"""

from typing import NamedTuple

import numpy as np

from gridward.arrays import Ints, Singles

_LEAST_VOLTAGE_PU = 0.1
_WORST = 3
_LOWEST = (0, 1, 2, 4, 8)
_SLOWED_ABOVE = np.array([0.5, 1.0, 1.5, 2.0, 2.3], np.float32)
_STATE = ("voltage", "conductance", "added susceptance", "power")
_TRAITS = (
    *_STATE,
    *(f"change of {it}" for it in _STATE),
    "earlier power",
    "earlier voltage",
    "place",
)
_RANKINGS = ("highest added susceptance", "lowest voltage", "lowest power")
_TOTALS = ["mean voltage", "change of mean voltage", "earlier load"]
_TOTALS += ["added susceptance of all loads", "change of susceptance of all loads"]
NAMES = (
    *(
        f"{trait} of the load with the {by}, number {rank + 1}"
        for trait in _TRAITS
        for by in _RANKINGS
        for rank in range(_WORST)
    ),
    *(f"lowest voltage, number {rank + 1}" for rank in _LOWEST),
    *_TOTALS,
    *(
        f"{what} of the loads with added susceptance over {level:g}"
        for what in ("number", "lowest voltage", "earlier power")
        for level in _SLOWED_ABOVE
    ),
)


class Summaries(NamedTuple):
    """Events by features."""

    values: Singles
    bus: Ints
    """The place among the voltages of the bus that a feature describes; -1 if of no one bus."""


def summarise(states: Singles, load_places: Ints) -> Summaries:
    """From events by (before, early, late) by (every voltage, each load's MW, each load's Mvar)."""
    events, loads = len(states), len(load_places)
    vm_pu, p_mw, q_mvar = (
        states[..., : -2 * loads],
        states[..., -2 * loads : -loads],
        states[..., -loads:],
    )
    load_vm_pu = np.maximum(vm_pu[..., load_places], _LEAST_VOLTAGE_PU)
    conductance, susceptance = p_mw / load_vm_pu**2, q_mvar / load_vm_pu**2
    size = np.maximum(conductance[:, :1], 1e-6)

    traits = np.empty((events, len(_TRAITS), loads), np.float32)
    added = (susceptance - susceptance[:, :1]) / size
    now = np.stack([load_vm_pu, conductance / size, added, p_mw / np.maximum(p_mw[:, :1], 1e-6)], 2)
    traits[:, :4], traits[:, 4:8] = now[:, 2], now[:, 2] - now[:, 1]
    traits[:, 8], traits[:, 9], traits[:, 10] = p_mw[:, 0], load_vm_pu[:, 0], np.arange(loads)

    keys = np.stack([-traits[:, 2], traits[:, 0], traits[:, 3]], axis=1)
    worst = np.argsort(keys)[..., np.minimum(np.arange(_WORST), loads - 1)].reshape(events, 1, -1)
    lowest = np.argsort(vm_pu[:, 2])[:, np.minimum(_LOWEST, vm_pu.shape[2] - 1)]
    mean_pu, slowed = vm_pu.mean(axis=2), traits[:, None, 2] > _SLOWED_ABOVE[:, None]
    values = np.column_stack(
        [
            np.take_along_axis(traits, worst, axis=2).reshape(events, -1),
            np.take_along_axis(vm_pu[:, 2], lowest, axis=1),
            mean_pu[:, 2],
            mean_pu[:, 2] - mean_pu[:, 1],
            p_mw[:, 0].sum(axis=1),
            (traits[:, [2, 6]] * p_mw[:, :1]).sum(axis=2),
            slowed.sum(axis=2, dtype=np.float32),
            np.where(slowed, traits[:, None, 0], np.float32(2)).min(axis=2),
            (slowed * p_mw[:, :1]).sum(axis=2),
        ]
    )
    bus = np.full(values.shape, -1)
    placed = np.hstack([np.tile(load_places[worst[:, 0]], len(_TRAITS)), lowest])
    bus[:, : placed.shape[1]] = placed
    return Summaries(values, bus)
