"""Finds a table's columns of time, and turns them into seconds."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gridward.arrays import Floats
from gridward.pmu.files.dates import COMPACT, DAY_S, Calendar
from gridward.pmu.files.labels import folded, unit_named
from gridward.pmu.files.options import ReadOptions, TimeUnit, unsettled
from gridward.pmu.files.tables import Block, Table, floats, matches, parse_numbers

_TIME_NAME = re.compile(
    r".{0,12}(time|timestamps?|epoch|zeit|tiempo)(utc|gmt|local|unix|s|sec|ms|us|ns)?"
    r"|t|ts|soc|date|utc|unix|secs?|seconds?|elapsed|secondofcentury|ticks"
)
_FRACTION_NAME = re.compile(r"frac(tion)?(of)?(sec(ond)?s?)?|fos|subsec(ond)?s?")
_CALENDAR_NAMES = ("years?", "months?", "days?", "hours?", "min(ute)?s?", "sec(ond)?s?")
_CLOCK = r"\d:\d\d"
_DATE = r"(?i)^(\d{1,4}[/. -]\w{1,9}[/. -]\d{2,4}|[a-z]{3,9}\.? \d\d?,? \d{4}|20\d{6})$"
_IN_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_EPOCH_RANGE_S = (1e8, 5e9)
_EXCEL_DAYS_AT_1970 = 25_569
_TICKS_AT_1970 = 621_355_968e9
_TIME_BASES = (10**6, 2**24 - 1, 10**3, 2**20, 10**9, 10**7, 10**5, 10**4)
_FRAME_RATES_HZ = np.array([1, 2, 4, 5, 10, 12, 15, 20, 25, 30, 50, 60, 100, 120, 200, 240])
_ROWS_SEEN = 200


class Clock:
    """Dates, with the time of day beside them or not, or numbers; and any fraction of a second."""

    def __init__(self, table: Table, first: Block, options: ReadOptions) -> None:
        self._calendar = Calendar(options.date_order, options.time_zone)
        names = {at: folded(table.labels[at].text) for at in first.columns}
        self._parts = _time_columns(first, names)
        self._fraction: int | None = None
        self._next_day_before_s = -np.inf
        """Times of day with no date start again at midnight."""
        self.columns = self._parts
        if not self._parts:
            return
        self._is_number = len(self._parts) == 1 and _holds_numbers(first, self._parts[0])
        self._origin, self._in_second, self._fraction_in_second = 0.0, 1.0, 1.0
        if self._is_number:
            label = table.labels[self._parts[0]]
            stated = label.unit or (re.findall("[mun]s$", names[self._parts[0]]) or [""])[0]
            self._scale(_numbers(first, self._parts[0]), options.time_unit or stated)
        elif not pa.types.is_timestamp(self._cells(first).type):
            self._calendar.settle_order(map(self._cells, table.blocks(self._parts)))
        whole_s = self.seconds(first)
        start_s = next(iter(whole_s[np.isfinite(whole_s)]), 0.0)
        if not self._is_number and start_s < DAY_S and not (np.diff(whole_s[:3]) < 0).all():
            self._next_day_before_s = start_s - DAY_S / 2
        if not (whole_s % 1 > 0).any():
            self._find_fraction(first, names, whole_s, options)

    def seconds(self, block: Block) -> Floats:
        """NaN where a row has no time that can be read."""
        if self._is_number:
            time_s = (_numbers(block, self._parts[0]) - self._origin) / self._in_second
            if self._origin == _EXCEL_DAYS_AT_1970:
                time_s = self._calendar.from_local(np.round(time_s, 4))
        else:
            distinct = self._cells(block).dictionary_encode()
            each_s = pa.array(self._calendar.seconds(distinct.dictionary))
            time_s = floats(each_s.take(distinct.indices))
            time_s = time_s + DAY_S * (time_s < self._next_day_before_s)
        if self._fraction is not None:
            counts = _counts(block, self._fraction, self._fraction_in_second)
            is_fraction = (counts >= 0) & (counts <= self._fraction_in_second)
            time_s = time_s + np.where(is_fraction, counts / self._fraction_in_second, np.nan)
        return np.where(np.abs(time_s) < 2 * _EPOCH_RANGE_S[1], time_s, np.nan)

    def _cells(self, block: Block) -> Any:
        if len(self._parts) == 1 and pa.types.is_timestamp(block.columns[self._parts[0]].type):
            return block.columns[self._parts[0]]
        texts = [block.texts(it) for it in self._parts]
        if len(texts) == len(_CALENDAR_NAMES):
            texts = [
                pc.binary_join_element_wise(*texts[:3], "-"),
                pc.binary_join_element_wise(*texts[3:], ":"),
            ]
        elif len(texts) == 2:
            texts[0] = pc.replace_substring_regex(texts[0], r"[ T]0?0:00(:00[.0]*)?$", "")
        return pc.binary_join_element_wise(*texts, " ") if len(texts) > 1 else texts[0]

    def _scale(self, values: Floats, unit: str) -> None:
        values = np.unique(values[np.isfinite(values)])
        typical = float(np.median(values)) if values.size else 0.0
        step = float(np.median(np.diff(values))) if values.size > 1 else 0.0
        low_s, high_s = _EPOCH_RANGE_S
        epochs = [it for it in _IN_SECOND.values() if low_s < typical / it < high_s]
        if unit in _IN_SECOND:
            self._in_second = _IN_SECOND[unit]
        elif unit == TimeUnit.EXCEL_DAYS or (30_000 < typical < 80_000 and step < 9e-4):
            self._origin, self._in_second = _EXCEL_DAYS_AT_1970, 1 / DAY_S
        elif low_s < (typical - _TICKS_AT_1970) / 1e7 < high_s:
            self._origin, self._in_second = _TICKS_AT_1970, 1e7
        elif epochs:
            self._in_second = epochs[0]
        elif step >= 4:
            raise unsettled(
                f"the unit of times that are {step:g} apart is ambiguous",
                "time_unit",
                "s, ms, us or ns",
            )

    def _find_fraction(
        self, first: Block, names: dict[int, str], whole_s: Floats, options: ReadOptions
    ) -> None:
        for at, name in names.items():
            stated = _IN_SECOND.get(unit_named(name), 1.0)
            if at not in self._parts and (stated > 1 or _FRACTION_NAME.fullmatch(name)):
                self._fraction, self.columns = at, [*self._parts, at]
                bases = [_numbers(first, it)[0] for it in names if names[it] == "timebase"]
                given = options.time_base or (bases[0] if bases else stated)
                self._fraction_in_second = given if given > 1 else _time_base(first, at, whole_s)
                return


def _time_columns(first: Block, names: dict[int, str]) -> list[int]:
    """Of several clocks, the one that tells the most rows apart, and then one in UTC."""
    seen = first.only(np.arange(first.rows) < _ROWS_SEEN)

    def mostly(at: int, pattern: str) -> bool:
        texts = seen.texts(at)
        return bool(2 * matches(texts, pattern).sum() > matches(texts, r"\d").sum())

    def is_epoch(at: int) -> bool:
        return mostly(at, r"^1\d{9}(\d{3}){0,3}([.,]\d*)?$|^1[.,]\d+[eE]\+?(0?9|12|15|18)$")

    clocks = [at for at in names if mostly(at, f"{_CLOCK}|{COMPACT}")]
    dates = [at for at in names if mostly(at, _DATE) or mostly(at, r"\d[ T]0?0:00(:00[.0]*)?$")]
    dates = [at for at in dates if at not in clocks or names[at] == "date"]
    numbers = [at for at in names if at not in clocks + dates and _holds_numbers(seen, at)]
    choices = [
        [dates[0], at] if dates and mostly(at, rf"^\d?{_CLOCK}") else [at]
        for at in clocks
        if at not in dates or len(clocks) == 1
    ]
    split = [[at for at in numbers if re.fullmatch(it, names[at])] for it in _CALENDAR_NAMES]
    if all(split):
        return [it[0] for it in split]
    choices += [[at] for at in numbers if _TIME_NAME.fullmatch(names[at])]
    unnamed = [at for at in numbers if not names[at] or re.match("index|unnamed", names[at])]
    choices = choices or [[at] for at in numbers if is_epoch(at)]
    choices = choices or [[at] for at in unnamed if mostly(at, r"[.,]\d*[1-9]")]

    def merit(columns: list[int]) -> tuple[int, bool, bool]:
        at = columns[-1]
        return len(first.texts(at).unique()), "local" not in names[at], at in clocks or is_epoch(at)

    return max(choices, key=merit, default=[])


def _holds_numbers(block: Block, column: int) -> bool:
    if pa.types.is_temporal(block.columns[column].type):
        return False
    texts = block.texts(column)[:_ROWS_SEEN]
    is_number = np.isfinite(parse_numbers(texts)) & ~matches(texts, COMPACT)
    return bool(2 * is_number.sum() > matches(texts, r"\d").sum())


def _numbers(block: Block, column: int) -> Floats:
    cells = block.columns[column]
    return parse_numbers(block.texts(column)) if pa.types.is_string(cells.type) else floats(cells)


def _counts(block: Block, column: int, time_base: float) -> Floats:
    """FRACSEC may still have its byte of time quality on top."""
    counts = _numbers(block, column)
    return counts % 2**24 if 1 < time_base <= 2**24 else counts


def _time_base(first: Block, column: int, whole_s: Floats) -> float:
    """The one that gives a standard frame rate, and leaves no gap at the end of each second."""
    if not (_numbers(first, column) >= 1).any():
        return 1.0
    for base in _TIME_BASES:
        counts = _counts(first, column, base)
        time_s = np.unique(whole_s - np.nanmin(whole_s, initial=np.inf) + counts / base)
        steps_s = np.diff(time_s[np.isfinite(time_s)])
        if steps_s.size and not (counts > base).any():
            usual_s = np.median(steps_s)
            is_standard = (np.abs(usual_s * _FRAME_RATES_HZ - 1) < 0.025).any()
            if is_standard and steps_s.mean() < 1.5 * usual_s:
                return base
    raise unsettled("the counts in a second of FRACSEC are ambiguous", "time_base", "COUNT")
