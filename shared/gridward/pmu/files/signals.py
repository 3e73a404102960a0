"""A recording from signals, each of which is half of a phasor, a status or something else."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gridward.arrays import Floats, Ints, Singles
from gridward.pmu.files.angles import Form, make_complex
from gridward.pmu.files.labels import Label, Pair, channel_of, numbered
from gridward.pmu.files.options import AngleUnit
from gridward.pmu.files.status import Kind, governed, is_bad_signal, status_named
from gridward.pmu.recording import Recording


class Signals:
    """Gives a place to each that is needed: the halves of the phasors, and then the statuses."""

    def __init__(self, labels: Sequence[Label], pairs: Sequence[Pair]) -> None:
        self._labels, self._pairs = labels, pairs
        self.halves = [at for it in pairs for at in (it.first, it.second)]
        rest = sorted(set(range(len(labels))) - set(self.halves))
        named = {at: status for at in rest if (status := status_named(labels[at].text))}
        about = governed([it[1] for it in named.values()], [it.name for it in pairs])
        self.statuses: dict[int, tuple[Kind, Ints]] = {
            at: (kind, phasors)
            for (at, (kind, _)), phasors in zip(named.items(), about, strict=True)
            if phasors.size
        }
        """With the pairs that each is about."""
        self.others = [at for at in rest if at not in self.statuses]

    def recording(
        self, time_s: Floats, values: Singles, angle_unit: AngleUnit | None, notes: list[str]
    ) -> Recording:
        """From frames by halves, and then by any statuses. The values are overwritten."""
        phasors = values[:, : len(self.halves)].view(np.complex64)
        for flags, (kind, about) in zip(
            values[:, len(self.halves) :].T, self.statuses.values(), strict=False
        ):
            phasors[np.flatnonzero(is_bad_signal(kind, flags))[:, None], about] = np.nan
        labels = self._labels
        forms = [
            Form(it.is_polar, labels[it.second].unit if labels[it.second].is_angle else "")
            for it in self._pairs
        ]
        notes = notes + make_complex(phasors, forms, angle_unit)
        channels = [channel_of(it.name, labels[it.first]) for it in self._pairs]
        names = numbered([it.name for it in channels])
        return Recording(
            tuple(replace(it, name=name) for it, name in zip(channels, names, strict=True)),
            time_s,
            phasors,
            other_channels=tuple(labels[it].text for it in self.others if labels[it].text),
            notes=tuple(notes),
        )
