"""The columns of a long table that say which PMU or signal a row is about."""

import re
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from gridward.arrays import Ints
from gridward.pmu.files.labels import Label, folded, label_of
from gridward.pmu.files.limits import MAX_SIGNALS, require_at_most
from gridward.pmu.files.tables import Block, matches

_ENDING = r"(id|idcode|name|code|no|nr|num|number|acronym|tag|key|type|ref|reference|label)?"
_STATION = re.compile(
    rf"(pmu|term|terminal|(sub)?station|stn|device|sensor|site|source|bus|node|location){_ENDING}"
    r"|idcode"
)
_SIGNAL = re.compile(
    r"(signal|point|pipoint|tag|measurement|channel|phasor|phase|metric|variable|parameter|stream"
    r"|quantity|historian|attribute|field|line|branch|feeder|component|measurand)"
    rf"{_ENDING}|id|name|type|key"
)
_UNIT = re.compile(r"(eng|engineering)?units?|uom")


class Keys:
    """Numbers the distinct keys as they come. A wide table has the one empty key."""

    def __init__(self, labels: Sequence[Label], first: Block, spare: list[int], time_s: np.ndarray):
        names = {at: folded(labels[at].text) for at in spare}
        instants = len(np.unique(time_s))

        def named(pattern: re.Pattern[str]) -> list[int]:
            found = sorted(
                (it for it in spare if pattern.fullmatch(names[it])), key=names.__getitem__
            )
            return [it for it in found if _can_be_key(first, it, instants)]

        self._stations, signals, self._units = named(_STATION), named(_SIGNAL), named(_UNIT)[:1]
        if not self._stations + signals and 2 * instants <= first.rows:
            worded = [it for it in spare if matches(first.texts(it)[:200], r"^\pL").all()]
            signals = [it for it in worded if _can_be_key(first, it, instants)][:1]
        self._names = [*self._stations, *signals]
        self._buses = {it for it in self._stations if re.match("bus|node", names[it])}
        self.columns = self._names + self._units
        self.labels: list[Label] = []
        self._numbers: dict[tuple[str, ...], int] = {}

    def of(self, block: Block) -> Ints:
        """The number of each row's key."""
        texts, combined = [], np.zeros(block.rows, np.int64)
        for column in self.columns:
            texts.append(block.codes(column))
            distinct, codes = texts[-1]
            combined = combined * len(distinct) + codes
            if len(texts) > 1:
                combined = np.unique(combined, return_inverse=True)[1]
        first_rows = np.empty(combined.max() + 1, np.int64)
        first_rows[combined[::-1]] = np.arange(block.rows)[::-1]
        require_at_most(len(first_rows), MAX_SIGNALS, "PMUs or signals")
        numbers = np.empty_like(first_rows)
        for at in np.argsort(first_rows).tolist():
            key = tuple(distinct[codes[first_rows[at]]] for distinct, codes in texts)
            numbers[at] = self._numbers[key] if key in self._numbers else self._add(key)
        return numbers[combined]

    def _add(self, key: tuple[str, ...]) -> int:
        cells = {
            at: re.sub(r"^(\d+)\.0+$", r"\1", it) for at, it in zip(self.columns, key, strict=True)
        }
        cells |= {it: f"bus {cells[it]}" for it in self._buses if cells[it].isdigit()}
        # One PMU may be typed in two letter cases, or with two kinds of space.
        plain = ("", *(normalize("NFKC", it).casefold() for it in cells.values()))
        if plain not in self._numbers:
            require_at_most(len(self.labels) + 1, MAX_SIGNALS, "PMUs or signals")
            self._numbers[plain] = len(self.labels)
            name, unit, station = (
                ":".join(filter(None, map(cells.get, it)))
                for it in (self._names, self._units, self._stations)
            )
            self.labels.append(label_of(name, unit, station))
        self._numbers[key] = self._numbers[plain]
        return self._numbers[key]


def _can_be_key(first: Block, column: int, instants: int) -> bool:
    """Not a row's own number, nor a measurement."""
    texts = first.texts(column)
    is_serial = len(texts.unique()) == first.rows and instants > 1 and first.rows > 3
    return not is_serial and not matches(texts[:200], r"^-?\d*[.,]\d*[1-9]\d*$").any()
