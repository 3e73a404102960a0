"""What the first lines of a delimited file show: its separator, its header and its decimal mark."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, islice

from gridward.errors import InvalidInputError
from gridward.pmu.files.labels import Label, label_of, pair_up, unit_named
from gridward.pmu.files.limits import MAX_SIGNALS, require_at_most

_DELIMITERS = ",;\t| "
_LINES_SEEN = 2000
_CELLS_SEEN = 20_000
_MOST_HEADER_ROWS = 6
_MISSING = ("", "nan", "na", "n/a", "null")
_NUMBER = re.compile(r"[+\u2212-]?[.,]?\d[\d.,'\u00a0\u202f ]{0,40}([eE][+-]?\d+)?")
_TIME = re.compile(r"[\w \xa0,./-]{0,30}\d:\d\d[\w \xa0\u202f:.,+-]{0,30}|\d+[/-]\w+[/-]\d+")
# Neither can be a number with its thousands grouped.
_SURE_MARK = re.compile(r"(?:^-?0|\d{4}|[.,]\d{3})([.,])\d+$|([.,])(?:\d\d?|\d{4,}|\d+[eE].*)$")

Row = list[str]


@dataclass(frozen=True)
class Head:
    """`lines` come before the first row of data."""

    delimiter: str
    decimal_mark: str
    lines: int
    labels: list[Label]


def read_head(text: str) -> Head:
    """From whole lines."""
    lines = list(islice(io.StringIO(text, newline=None), _LINES_SEEN))
    last = [it[:_CELLS_SEEN] for it in lines if it.strip(_DELIMITERS + "\n")][-8:]
    delimiter = max(
        _DELIMITERS,
        key=lambda it: (
            sum(_count_data(row) for row, _ in _rows(last, it)) / (4 if it == " " else 1)
        ),
    )
    rows = [(row, line) for row, line in _rows(lines, delimiter) if any(row)]
    require_at_most(max((len(row) for row, _ in rows), default=0), MAX_SIGNALS, "columns")
    widths = Counter(len(row) for row, _ in rows[-20:] if _is_data(row))
    if not widths:
        raise InvalidInputError(
            "it has no rows of data, with commas, semicolons or tabs between the cells", "recording"
        )
    width = widths.most_common(1)[0][0]
    first = _first_data_row([row for row, _ in rows], width)
    above = [(row + [""] * width)[:width] for row, _ in rows[:first]][-_MOST_HEADER_ROWS:]
    if not above:
        raise InvalidInputError("it has no header row to name its columns", "recording")
    cells = islice((cell for row, _ in rows[first:] for cell in row), _CELLS_SEEN)
    mark = _decimal_mark([it for it in cells if _NUMBER.fullmatch(it)], delimiter)
    return Head(delimiter, mark, rows[first - 1][1], _labels(above))


def _rows(lines: list[str], delimiter: str) -> list[tuple[Row, int]]:
    """Each with the number of its last line."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows = []
    try:
        for row in reader:
            rows.append(([it.strip() for it in row], reader.line_num))
    except csv.Error:
        pass  # the rows before are enough here, and reading the rest reports the line
    return rows


def _count_data(row: Row) -> int:
    return sum(bool(_NUMBER.fullmatch(it) or _TIME.fullmatch(it)) for it in row)


def _is_data(row: Row) -> bool:
    count = _count_data(row[:200])
    if count != 1 or len(row) <= 2:
        return count >= 2
    return bool(_TIME.fullmatch(row[0])) or sum(it.lower() not in _MISSING for it in row) == 1


def _first_data_row(rows: list[Row], width: int) -> int:
    """Export details above the header hold dates and numbers too, so the header is found first."""
    named = [sum(map(bool, row)) - _count_data(row) if not _is_data(row) else -1 for row in rows]
    header = named.index(max(named)) if max(named) > 0 else 0
    if max(named) <= 0 and len(rows) > 1 and _count_data(rows[1][:1]) > _count_data(rows[0][:1]):
        return 1  # the columns are named by numbers
    found = (at for at in range(header, len(rows)) if _is_data(rows[at]))
    return next((at for at in found if 2 * len(rows[at]) > width), header)


def _decimal_mark(numbers: list[str], delimiter: str) -> str:
    votes = Counter(sure[1] or sure[2] for it in numbers if (sure := _SURE_MARK.search(it)))
    if votes:
        return votes.most_common(1)[0][0]
    grouped = next((it for it in numbers if "," in it), None)
    if grouped and (delimiter == "," or any("." in it for it in numbers)):
        raise InvalidInputError(
            f"the comma in {grouped} is ambiguous; save the numbers with decimal points and no "
            "thousands separator",
            "recording",
        )
    return ""


def _labels(rows: list[Row]) -> list[Label]:
    """From the row of names, any row of units, and the other rows if the names repeat."""
    of_units = [it for it in rows if 2 * sum(bool(unit_named(c)) for c in it) > sum(map(bool, it))]
    units = of_units[-1] if of_units else [""] * len(rows[0])
    rows = [it for it in rows if it not in of_units] or rows

    def labelled(row: Row) -> list[Label]:
        return [label_of(name.lstrip("# "), unit) for name, unit in zip(row, units, strict=True)]

    names = max(rows, key=lambda it: (len(pair_up(labelled(it))), len(set(it))))
    labels = labelled(names)
    for row in reversed(rows):
        if row is not names:
            labels = _qualified(labels, row)
    return labels


def _qualified(labels: list[Label], row: Row) -> list[Label]:
    """Another row of the header names the unnamed columns, and tells apart those that repeat."""
    counts = Counter(labels)
    # A merged cell is saved as its text and then empty cells.
    groups: Iterable[str] = accumulate(row, lambda left, cell: cell or left)
    return [
        label_of(f"{group}:{it.text}", it.unit)
        if it.text and group and counts[it] > 1
        else it._replace(text=it.text or label_of(cell).text)
        for it, cell, group in zip(labels, row, groups, strict=True)
    ]
