"""A pandapower network's tables, under today's column names and units."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from gridward.arrays import Bools, Floats, Ints
from gridward.errors import InvalidInputError

# Before version 2, columns had other names, power was in kW, and generation was negative.
_OLD_NAMES = {"^vsc": "vk", "^tp_mid": "tap_neutral", "^tp_st_": "tap_step_", "^tp_": "tap_"}
_IN_KILO = re.compile(r"(?!pfe)(.*)_k(w|var|va)")
_OLD_SOURCES = ("gen", "sgen", "ext_grid", "res_gen", "res_ext_grid")
_OTHER_LIMIT = {"min_": "max_", "max_": "min_"}
_LARGEST_INDEX = 2**53


class Frame:
    """One table. A value that is None or NaN is missing."""

    def __init__(self, name: str, index: list[Any], columns: dict[str, Any]) -> None:
        self.name, self._labels, self._columns = name, index, columns

    def __len__(self) -> int:
        return len(self._labels)

    def __contains__(self, column: str) -> bool:
        return column in self._columns

    def __getitem__(self, column: str) -> Floats:
        """A column of numbers that every row has."""
        values = self.get(column, np.nan)
        self.refuse(~np.isfinite(values), f"has no {column}")
        return values

    def get(self, column: str, default: float | Floats) -> Floats:
        """A column of numbers, with a default for those missing."""
        values = self._numbers(column, self._columns.get(column, [None] * len(self)))
        return np.where(np.isnan(values), default, values)

    def flag(self, column: str, default: bool = False) -> Bools:
        """A column of truth values."""
        return self.get(column, default).astype(bool)

    def text(self, column: str, default: str = "") -> Any:
        """A column of texts."""
        values = self._columns.get(column, [None] * len(self))
        texts = (default if it is None or it != it else str(it) for it in values)
        return np.array(
            [it.encode(errors="replace").decode() for it in texts], np.dtypes.StringDType()
        )

    @property
    def index(self) -> Ints:
        """The rows' labels."""
        labels = self._numbers("index", self._labels)
        self.refuse(~(abs(labels) < _LARGEST_INDEX) | (labels % 1 != 0), "has no whole index")
        return labels.astype(np.int64)

    @property
    def in_service(self) -> Bools:
        """Each row's status."""
        return self.flag("in_service", True)

    def at(self, labels: Ints, column: str, default: float | Floats) -> Floats:
        """A column at other rows' labels, as for an element's results."""
        by_label = dict(zip(self.index.tolist(), self.get(column, np.nan).tolist(), strict=True))
        values = np.array([by_label.get(label, np.nan) for label in labels.tolist()], float)
        return np.where(np.isfinite(values), values, default)

    def refuse(self, wrong: Bools, problem: str) -> None:
        """Raise an error that names the first row marked `wrong`, if any."""
        if wrong.any():
            raise InvalidInputError(f"{self.name} {self._labels[wrong.argmax()]!a:.40} {problem}")

    def modernised(self) -> "Frame":
        """The table as version 2 and later have it. They ignore an old column beside a new one."""
        columns = {}
        for name, values in self._columns.items():
            if kilo := _IN_KILO.fullmatch(name):
                name, values = f"{kilo[1]}_m{kilo[2]}", self.get(name, np.nan) / 1000
                if self.name in _OLD_SOURCES and kilo[2] != "va":
                    name, values = _OTHER_LIMIT.get(name[:4], name[:4]) + name[4:], -values
            for old, new in _OLD_NAMES.items():
                name = re.sub(old, new, name)
            columns[name] = values
        return Frame(self.name, self._labels, columns | self._columns)

    def _numbers(self, column: str, values: Any) -> Floats:
        try:
            return np.array(values, float).reshape(len(self))
        except (TypeError, ValueError, OverflowError):
            raise InvalidInputError(f"{self.name}.{column} must hold numbers") from None


class Net:
    """A network's tables by name, and its settings. A table that it lacks is empty."""

    def __init__(self, members: Mapping[str, Any]) -> None:
        self.settings = members
        found = ((name, _frame(name, value)) for name, value in members.items())
        self.frames = {name: frame.modernised() for name, frame in found if frame}
        if "bus" not in self.frames:
            raise InvalidInputError("not a pandapower network: it has no buses")

    def __getitem__(self, name: str) -> Frame:
        return self.frames.get(name) or Frame(name, [], {})

    @classmethod
    def from_json(cls, data: bytes) -> "Net":
        """The modules and classes that the file names are never looked up."""
        members = _decoded(data)
        if isinstance(members, dict) and "_object" in members:
            members = _decoded(members["_object"])
        return cls(members if isinstance(members, dict) else {})

    def number(self, name: str, default: float) -> float:
        """A setting such as the frequency."""
        value = self.settings.get(name, default)
        value = value.get("_object") if isinstance(value, dict) else value
        return Frame("setting", [name], {"value": [value]})["value"].item()


def _decoded(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str | bytes) else value
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"not valid JSON: {error}") from None


def _frame(name: str, value: Any) -> Frame | None:
    if hasattr(value, "columns") and not isinstance(value, Mapping):
        table = value.astype(object).where(value.notna(), None).to_dict("split")
    elif isinstance(value, dict) and value.get("_class") in ("DataFrame", "GeoDataFrame"):
        table = _decoded(value.get("_object"))
    else:
        return None
    # No element's table has labels of several levels, which are written in another form.
    has_levels = isinstance(value, dict) and (
        value.get("is_multiindex") or value.get("is_multicolumn")
    )
    if name.endswith("geodata") or has_levels:
        return None
    try:
        rows = [row for row, _ in zip(table["data"], table["index"], strict=True)]
        columns = zip(map(str, table["columns"]), zip(*rows, strict=True), strict=bool(rows))
        return Frame(name, list(table["index"]), dict(columns))
    except (KeyError, TypeError, ValueError):
        raise InvalidInputError(f"the table {name!a:.40} is not in pandas' split form") from None
