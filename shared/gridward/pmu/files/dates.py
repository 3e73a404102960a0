"""Dates and times of day, as people and programs spell them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from gridward.arrays import Floats
from gridward.errors import InvalidInputError
from gridward.pmu.files.limits import MAX_DATES, require_at_most
from gridward.pmu.files.options import DateOrder, unsettled
from gridward.pmu.files.tables import floats

DAY_S = 86_400.0
_HOUR_S = 3600.0
_STAMP = (
    r"(?i)^(?:(?P<date>.{0,40}?)[\pZT_,]+)?(?:(?P<hour>\d\d?):)?(?P<minute>\d\d?):(?P<second>\d\d?)"
    r"(?:[.,:](?P<fraction>\d+))?\pZ?(?P<half>[AP]M)?\pZ?(?P<zone>Z|[A-Z]{3,4}|)"
    r"(?: ?(?P<offset>[+-]\d\d?(?::?\d\d)?))?(?P<year> \d{4})?$"
)
COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)[T_ -]?([0-2]\d)([0-5]\d)([0-6]\d)([.,]\d+)?(Z?)$"
_EITHER_ORDER = re.compile(r"(\d\d?)([/. -])(\d\d?)\2(\d\d|\d{4})")
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "est": -5}
_ZONE_HOURS |= {"edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}


class Calendar:
    """Reads one file's dates. Those with no zone are in `time_zone`, or else in UTC."""

    def __init__(self, order: DateOrder | None, time_zone: str | None) -> None:
        self.order, self._time_zone = order, time_zone
        self._midnights_s: dict[tuple[str, DateOrder | None], float] = {}

    def settle_order(self, blocks: Iterable[Any]) -> None:
        """From the first date that shows it, or from a night that the file runs through."""
        doubtful: dict[str, None] = {}
        hours_s: dict[DateOrder, list[float]] = {it: [] for it in DateOrder}
        for texts in blocks if self.order is None else ():
            dates = _parts(texts).field("date").unique().drop_null().to_pylist()
            found = [it for date in dates if (it := _either_order(date))]
            if not found and not doubtful:
                return
            for match in found:
                left, right = int(match[1]), int(match[3])
                if max(left, right) > 12 or match[2] == ".":
                    self.order = DateOrder.MONTH_FIRST if right > 12 else DateOrder.DAY_FIRST
                    return
                doubtful[match[0]] = None
            for order, hours in hours_s.items():
                hours += np.unique(self._spelt(texts, order)[0] // _HOUR_S * _HOUR_S).tolist()
        if doubtful:
            self.order = _only_unbroken(hours_s, next(iter(doubtful)))

    def seconds(self, cells: Any) -> Floats:
        """Since 1970 in UTC; NaN where a cell is no time."""
        if not pa.types.is_timestamp(cells.type):
            for zone in (None, "UTC"):
                try:
                    cells[:1].cast(pa.timestamp("ns", zone))
                    cells = cells.cast(pa.timestamp("ns", zone))
                    break
                except pa.ArrowInvalid:
                    continue
            else:
                wall_s, offset_s = self._spelt(cells, self.order)
                is_local = np.isnan(offset_s)
                wall_s[is_local] = self.from_local(wall_s[is_local])
                return np.asarray(wall_s - np.nan_to_num(offset_s))
        in_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[cells.type.unit]
        time_s = floats(cells.cast(pa.int64())) / in_second
        return time_s if cells.type.tz else self.from_local(time_s)

    def from_local(self, wall_s: Floats) -> Floats:
        """Refuses the hour that a change of the clocks repeats or skips."""
        if self._time_zone is None:
            return wall_s
        whole_s = np.floor(wall_s)
        stamps = pa.array(whole_s, from_pandas=True).cast(pa.int64()).cast(pa.timestamp("s"))
        try:
            utc_s = floats(pc.assume_timezone(stamps, self._time_zone).cast(pa.int64()))
        except pa.ArrowInvalid as error:
            raise InvalidInputError(
                f"{str(error).splitlines()[0]}; export the times in UTC", "time_zone"
            ) from None
        return np.asarray(utc_s + (wall_s - whole_s))

    def _spelt(self, texts: Any, order: DateOrder | None) -> tuple[Floats, Floats]:
        """The time on the clock, and its zone's offset where it names one."""
        parts = _parts(texts)
        field = dict(zip(parts.type.names, parts.flatten(), strict=True))
        hour, minute, second = (
            _each(field[it], lambda text: float(text or "nan"))
            for it in ("hour", "minute", "second")
        )
        fraction = floats(pc.binary_join_element_wise("0.", field["fraction"], "0", ""))
        # With no fraction, 05:25 is hours and minutes.
        shifts = np.isnan(hour) & (floats(pc.binary_length(field["fraction"])) == 0)
        hour = np.where(shifts, minute, np.nan_to_num(hour))
        minute, second = np.where(shifts, second, minute), np.where(shifts, 0, second)
        half = _each(field["half"], lambda it: {"am": 0, "pm": 12}.get(it.lower(), np.nan))
        hour = np.where(np.isnan(half), hour, hour % 12 + half)
        dates = pc.binary_join_element_wise(field["date"], field["year"], "")
        wall_s = _each(dates, lambda it: self._midnight_s(it, order))
        wall_s += _HOUR_S * hour + 60 * minute + second + fraction
        wall_s[(hour > 24) | (minute > 59) | (second > 60)] = np.nan
        offset_s = _each(field["offset"], offset_seconds)
        return wall_s, np.where(np.isnan(offset_s), _each(field["zone"], self._zone_s), offset_s)

    def _midnight_s(self, date: str, order: DateOrder | None) -> float:
        if (date, order) not in self._midnights_s:
            require_at_most(len(self._midnights_s), MAX_DATES, "different dates")
            self._midnights_s[date, order] = _midnight_s(date, order) if date else 0.0
        return self._midnights_s[date, order]

    def _zone_s(self, zone: str) -> float:
        if zone and zone.lower() not in _ZONE_HOURS and self._time_zone is None:
            raise unsettled(f"the time zone '{zone}' is not known", "time_zone", "AREA/CITY")
        return _HOUR_S * _ZONE_HOURS.get(zone.lower(), np.nan)


def offset_seconds(text: str) -> float:
    """Of a zone written as +02, -0530, +5:30 or -5h30. NaN for anything else."""
    match = re.fullmatch(r"([+-]?)(\d\d??)[:h]?(\d\d)?", text.strip())
    if not match:
        return np.nan
    return (-1 if match[1] == "-" else 1) * (_HOUR_S * int(match[2]) + 60 * int(match[3] or 0))


def _parts(texts: Any) -> Any:
    if len(texts) and re.match(COMPACT, texts[0].as_py()):
        texts = pc.replace_substring_regex(texts, COMPACT, r"\1-\2-\3 \4:\5:\6\7\8")
    return pc.extract_regex(texts, _STAMP)


def _each(texts: Any, value_of: Any) -> Floats:
    """A function of each distinct text, by row."""
    encoded = texts.dictionary_encode()
    values = pa.array([value_of(it) for it in encoded.dictionary.to_pylist()], pa.float64())
    return floats(values.take(encoded.indices)).copy()


def _midnight_s(date: str, order: DateOrder | None) -> float:
    either = _either_order(date)
    day_first = bool(either) and order == DateOrder.DAY_FIRST
    try:
        # The library fills in what a text lacks, so two defaults show whether it is a whole date.
        one, other = (
            parser.parse(
                date, default=datetime(year, month, month), dayfirst=day_first, ignoretz=True
            )
            for year, month in ((2000, 1), (2004, 3))
        )
    except (ValueError, ArithmeticError):
        return np.nan
    is_swapped = either and (order is None or one.month != int(either[3 if day_first else 1]))
    return np.nan if one != other or is_swapped else one.replace(tzinfo=UTC).timestamp()


def _only_unbroken(hours_s: dict[DateOrder, list[float]], example: str) -> DateOrder:
    day_first, month_first = (np.unique(hours_s[it]) for it in DateOrder)
    if np.array_equal(day_first, month_first, equal_nan=True):
        return DateOrder.DAY_FIRST
    unbroken = [it for it in DateOrder if not (np.diff(np.unique(hours_s[it])) > _HOUR_S).any()]
    if len(unbroken) != 1:
        raise unsettled(
            f"the date {example} is ambiguous: either its day or its month could be first",
            "date_order",
            "day-first or month-first",
        )
    return unbroken[0]


def _either_order(date: str) -> re.Match[str] | None:
    """Numbers that start with the day or the month, after any weekday."""
    return _EITHER_ORDER.fullmatch(re.sub(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", "", date))
