"""From an event's frames to the candidate features of one checkpoint."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gridward.arrays import Floats, Ints, Singles
from gridward.errors import InvalidInputError
from gridward.shortterm import channels, summaries
from gridward.shortterm.dataset import LabelledEvents
from gridward.shortterm.estimator import Estimator

MAX_ESTIMATED_CHANNELS = 3000
"""The estimator's cost grows with the square of this."""
_EVENTS_AT_ONCE = 1000


def halves(values: Singles) -> Singles:
    """Events by (before, the first half of the frames after clearing, the second) by channels."""
    frames = values.shape[1] - 1
    early, late = values[:, 1 : 1 + max(frames // 2, 1)], values[:, 1 + frames // 2 :]
    return np.stack([values[:, 0], early.mean(axis=1), late.mean(axis=1)], axis=1)


@dataclass(frozen=True, eq=False)
class Summariser:
    """Estimates every bus's voltage and load, and then summarises them."""

    buses: Ints
    load_places: Ints
    """Of the loads' buses in `buses`."""
    before: Estimator
    after: Estimator
    """Of both halves from both halves."""

    @classmethod
    def fit(cls, events: LabelledEvents, measured: Ints, noise: Floats) -> Self:
        """From clean events with every voltage and load, and the measured channels' RMS noise."""
        if len(measured) > MAX_ESTIMATED_CHANNELS:
            raise InvalidInputError(
                f"{len(measured):,} channels are measured, and a model reads at most "
                f"{MAX_ESTIMATED_CHANNELS:,}: name the buses that have PMUs",
                "pmu_buses",
            )
        states, column = halves(events.values), {it: at for at, it in enumerate(events.channels)}
        buses = [channels.parse(it)[0] for it in events.channels if channels.is_voltage(it)]
        drawn_mw = dict(zip(events.channels, states[:, 0].min(axis=0).tolist(), strict=True))
        loads = [
            bus for bus in buses if drawn_mw.get(channels.powers("bus", [bus], "load")[0], 0) > 0
        ]
        if not loads:
            raise InvalidInputError("the grid has no load that draws active power", "dataset")
        names = [*map(channels.voltage, buses), *channels.powers("bus", loads, "load")]
        wanted, place = [column[it] for it in names], np.full(len(column), -1)
        place[measured] = np.arange(len(measured))
        inputs, targets, own = states[..., measured], states[..., wanted], place[wanted]
        frames, count = events.values.shape[1] - 1, len(states)
        averaged = [noise / np.sqrt(it) for it in (max(frames // 2, 1), frames - frames // 2)]
        return cls(
            np.array(buses),
            np.searchsorted(buses, loads),
            Estimator.fit(inputs[:, 0], targets[:, 0], noise, own),
            Estimator.fit(
                inputs[:, 1:].reshape(count, -1),
                targets[:, 1:].reshape(count, -1),
                np.concatenate(averaged),
                np.concatenate([own, np.where(own < 0, -1, own + len(measured))]),
            ),
        )

    def __call__(self, values: Singles) -> summaries.Summaries:
        """From events by frames by measured channels."""
        parts = [
            self._some(values[at : at + _EVENTS_AT_ONCE])
            for at in range(0, len(values), _EVENTS_AT_ONCE)
        ]
        return summaries.Summaries(*map(np.concatenate, zip(*parts, strict=True)))

    def _some(self, values: Singles) -> summaries.Summaries:
        states, count = halves(values), len(values)
        after = self.after(states[:, 1:].reshape(count, -1)).reshape(count, 2, -1)
        estimated = np.concatenate([self.before(states[:, 0])[:, None], after], axis=1)
        return summaries.summarise(estimated, self.load_places)
