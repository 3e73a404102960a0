"""Tables of phasors: a row for each time, for each time and PMU, or for each time and signal."""

import re
from dataclasses import replace

import numpy as np

from gridward.arrays import Floats
from gridward.errors import InvalidInputError, some_of
from gridward.pmu.files.clock import Clock
from gridward.pmu.files.keys import Keys
from gridward.pmu.files.labels import Label, Pair, folded, pair_up
from gridward.pmu.files.limits import MAX_SIGNALS, require_at_most
from gridward.pmu.files.options import ReadOptions, unsettled
from gridward.pmu.files.rows import Rows, spare_memory
from gridward.pmu.files.signals import Signals
from gridward.pmu.files.status import Status, status_named
from gridward.pmu.files.tables import Block, Table, matches
from gridward.pmu.recording import Recording

_VALUE = re.compile(
    r"(signal|point|measure(ment|d)|num(eric)?)?val(ue)?|reading|measurement|wert|data"
)
# Times and keys are looked for among this many spare columns at each end.
_SPARE_COLUMNS_SEEN = 24


def read_table(table: Table, options: ReadOptions) -> Recording:
    """Work out the layout from the first block, and then read every block."""
    return _Export(table, options).read()


class _Export:
    def __init__(self, table: Table, options: ReadOptions) -> None:
        self._table, self._options, labels = table, options, table.labels
        self._pairs = pair_up(labels)
        self._signals = Signals(labels, self._pairs)
        spare = self._signals.others
        spare = sorted({*spare[:_SPARE_COLUMNS_SEEN], *spare[-_SPARE_COLUMNS_SEEN:]})
        first = next(table.blocks(spare or [0]), None)
        if first is None:
            raise InvalidInputError("it has no rows of data", "recording")
        self._clock = Clock(table, first if spare else replace(first, columns={}), options)
        if not self._clock.columns and not options.rate_hz:
            names = some_of(repr(it.text) for it in labels)
            raise unsettled(f"none of its columns is a time: {names}", "rate_hz", "RATE")
        spare = [it for it in spare if it not in self._clock.columns]
        value = [it for it in spare if _VALUE.fullmatch(folded(labels[it].text))]
        # Beside a column called Value, one called Measurement names the signal.
        value = sorted(value, key=lambda it: "val" in folded(labels[it].text))[-1:]
        time_s = self._clock.seconds(first) if self._clock.columns else np.arange(first.rows)
        self._keys = Keys(labels, first, [it for it in spare if [it] != value], time_s)
        self._has_signal_rows = bool(value and self._keys.columns and not self._pairs)
        self._numbers = value if self._has_signal_rows else self._signals.halves
        statuses = self._signals.statuses
        if self._has_signal_rows:
            named = {it: status_named(labels[it].text) for it in spare}
            statuses = {
                at: (it[0], np.zeros(1, int)) for at, it in named.items() if it and not it[1]
            }
        self._statuses = {
            at: (Status(kind, labels[at].text, options.good_quality), about)
            for at, (kind, about) in statuses.items()
        }
        self._rows = Rows(len(self._numbers))
        self._start_s, self._counts, self._flagged = np.nan, np.zeros(MAX_SIGNALS, int), 0

    def read(self) -> Recording:
        texts = [*self._clock.columns, *self._keys.columns, *self._statuses]
        for block in self._table.blocks(texts if texts or self._numbers else [0], self._numbers):
            self._add(block)
        if not self._rows:
            raise InvalidInputError("it has no rows with a time", "recording")
        notes = [f"a status marks phasors as bad {self._flagged:,} times"] if self._flagged else []
        keys = self._keys.labels
        if self._has_signal_rows:
            signals = Signals(keys, pair_up(keys))
            places = np.full(len(keys), -1)
            kept = [*signals.halves, *signals.statuses]
            places[kept] = np.arange(len(kept))
        else:
            signals, places = self._keyed_signals(), np.arange(len(keys))
        time_s, values = self._rows.frames(places, notes)
        values = values.reshape(len(time_s), values[0].size)
        return signals.recording(time_s, values, self._options.angle_unit, notes)

    def _add(self, block: Block) -> None:
        time_s = self._clock.seconds(block) if self._clock.columns else np.zeros(block.rows)
        if np.isnan(time_s).any():
            self._refuse_timeless(block.only(np.isnan(time_s)))
            block, time_s = block.only(~np.isnan(time_s)), time_s[~np.isnan(time_s)]
        if not block.rows:
            return
        values = spare_memory((block.rows, len(self._numbers)))
        block.matrix(self._numbers, values)
        halves = 1 if self._has_signal_rows else 2
        for column, (status, about) in self._statuses.items():
            bad = np.flatnonzero(status.is_bad(*block.codes(column)))
            values[bad[:, None], halves * about] = np.nan
            self._flagged += len(bad)
        keys = self._keys.of(block)
        if self._options.rate_hz:
            time_s = self._evenly(time_s[0], keys, self._options.rate_hz)
        self._rows.add(time_s, keys, values)

    def _refuse_timeless(self, block: Block) -> None:
        """A row with no time is passed over if it has no number: it is empty, or a header again."""
        has_data = np.zeros(block.rows, bool)
        for column in self._numbers[:_SPARE_COLUMNS_SEEN]:
            has_data |= matches(block.texts(column), r"^[+-]?[.,]?\d[\d.,eE+-]*$")
        column = self._clock.columns[0]
        block.refuse(has_data | matches(block.texts(column), r"^\d"), column, "is not a time")

    def _evenly(self, first_s: float, keys: np.ndarray, rate_hz: float) -> Floats:
        """Each key's rows, counted from the file's first time."""
        self._start_s = first_s if np.isnan(self._start_s) else self._start_s
        order = np.argsort(keys, kind="stable")
        earlier = np.empty_like(order)
        earlier[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
        time_s = self._start_s + (self._counts[keys] + earlier) / rate_hz
        self._counts += np.bincount(keys, minlength=MAX_SIGNALS)
        return np.asarray(time_s)

    def _keyed_signals(self) -> Signals:
        """The table's pairs of columns, once for each key."""
        columns = self._table.labels
        require_at_most(len(self._keys.labels) * len(self._numbers), MAX_SIGNALS, "signals")
        labels: list[Label] = []
        pairs = []
        for key in self._keys.labels:
            for pair in self._pairs:
                name = ":".join(filter(None, [key.text, pair.name]))
                pairs.append(Pair(len(labels), len(labels) + 1, pair.is_polar, name))
                first = columns[pair.first]
                labels += [Label(name, first.unit or key.unit, key.station), columns[pair.second]]
        used = {*self._clock.columns, *self._keys.columns}
        return Signals(
            labels + [columns[it] for it in self._signals.others if it not in used], pairs
        )
