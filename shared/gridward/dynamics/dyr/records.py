"""The syntax of a DYR file: records of blank- or comma-separated fields, each up to a slash."""

import io
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from gridward.errors import InvalidInputError

_MOST_FIELDS = 2000
_NO_LIMIT = 1e12  # a larger number can only mean that, and its products would overflow
_LONGEST_FIELD, _LONGEST_TITLE = 64, 300
_QUOTES = "'\"\u2018\u2019\u201c\u201d"
_FIELD = re.compile(rf"[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]|([^\s,;/{_QUOTES}\x1a]+|[/{_QUOTES}])")
_COMMENT = re.compile(r"\s*+(//|@!|[#!]|$)")
# A quoted name comes second; or a bus stands alone; or a bare name has an id; or a record ends.
_NO_TITLE = re.compile(
    rf"^\s*(\S+?[\s,;]*[{_QUOTES}]\w{{3,}}\s*[{_QUOTES}]|\d+[\s,;]*$|\d+[\s,;]+\w+[\s,;]+\S{{1,4}}"
    r"[\s,;]+(-?[\d.]|$))|[\d\s]/(\s|$)"
)
_NAME = re.compile(r"[A-Z][A-Z0-9_]{2,15}")
_FORTRAN_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:[ED]([+-]?\d+)|([+-]\d+))?", re.ASCII)
# After a user-written model's name come these counts of its constants and states.
_COUNTS_OF_USER_MODELS = {"USRMDL": 6, "USRLOD": 7}


class Record(NamedTuple):
    """Text is in capitals."""

    line: int
    place: str
    """Mostly a bus."""
    model: str
    unit: str
    values: list[str]

    def problem(self, text: str) -> InvalidInputError:
        """An error that points here."""
        return InvalidInputError(f"line {self.line}: {self.model} {text}", "dynamics")

    def numbers(self, names: list[str]) -> dict[str, float]:
        """Its values by name. The id of a unit or a circuit is text, and is passed over."""
        if len(self.values) != len(names):
            hint = "; is a slash missing, or a comma in a number?" * (len(self.values) > len(names))
            raise self.problem(f"takes {len(names)} values, and has {len(self.values)}{hint}")
        pairs = zip(names, self.values, strict=True)
        return {name: self._number(name, it) for name, it in pairs if not name.endswith("_unit")}

    def _number(self, name: str, text: str) -> float:
        if parts := _FORTRAN_NUMBER.fullmatch(text):
            number = float(f"{parts[1]}e{parts[2] or parts[3] or 0}")
            if math.isfinite(number):
                return min(max(number, -_NO_LIMIT), _NO_LIMIT)
        raise self.problem(f"has {text!r} for {name}, which is not a number")


def records_in(text: str) -> Iterator[Record]:
    """What follows a slash on its line is a comment. So are titles above the first record."""
    fields: list[str] = []
    first_line, has_begun = 0, False
    for number, line in enumerate(io.StringIO(text.upper(), newline=None), 1):
        if _COMMENT.match(line) or not (has_begun or _NO_TITLE.search(line[:_LONGEST_TITLE])):
            continue
        has_begun = True
        for quoted, bare in (it.groups() for it in _FIELD.finditer(line)):
            if bare == "/":
                if fields:
                    yield _record(first_line, fields)
                fields = []
                break
            if bare and bare in _QUOTES:
                raise InvalidInputError(f"line {number}: a quote is not closed", "dynamics")
            first_line = first_line if fields else number
            fields.append((bare or quoted).strip())
            if len(fields) > _MOST_FIELDS or len(fields[-1]) > _LONGEST_FIELD:
                raise InvalidInputError(f"line {first_line}: this is not a DYR record", "dynamics")
    if fields:
        raise InvalidInputError(
            f"line {first_line}: the file ends before this record's slash; is it cut short?",
            "dynamics",
        )


def _record(line: int, fields: list[str]) -> Record:
    place, model, unit = (*fields, "", "")[:3]
    values = fields[3:]
    if model in _COUNTS_OF_USER_MODELS and values:
        model, values = values[0], values[1 + _COUNTS_OF_USER_MODELS[model] :]
    elif model.startswith("USR"):
        model = next(filter(_NAME.fullmatch, fields[2:]), model)
    if not _NAME.fullmatch(model):
        raise InvalidInputError(
            f"line {line}: a record starts with a bus and a model's name, not {place!r} {model!r}",
            "dynamics",
        )
    return Record(line, place, model, unit, values)
