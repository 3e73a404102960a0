"""Immutable tables with one array per column."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from gridward.arrays import Bools
from gridward.errors import InvalidInputError, some_of

TEXT = np.dtypes.StringDType()


def column(dtype: Any, default: Any = dataclasses.MISSING, *, finite: bool = True) -> Any:
    """Declare a column. Unless `finite` is false, NaN and infinity are refused."""
    return dataclasses.field(default=default, metadata={"dtype": dtype, "finite": finite})


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length. The first sets the length; a scalar fills any other."""

    def __post_init__(self) -> None:
        fields = dataclasses.fields(self)
        rows = np.size(getattr(self, fields[0].name))
        for field in fields:
            object.__setattr__(self, field.name, self._checked_column(field, rows))

    @classmethod
    def from_columns(cls, **columns: ArrayLike) -> Self:
        """The constructor, typed for the lists, scalars and arrays that it converts."""
        return cls(**columns)

    @classmethod
    def from_rows(cls, rows: Sequence[Mapping[str, Any]]) -> Self:
        """From rows that each name the same columns."""
        if not rows:
            return cls.joined([])
        return cls(**{name: [row[name] for row in rows] for name in rows[0]})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of each table in turn."""
        if len(parts) == 1:
            return parts[0]
        names = [field.name for field in dataclasses.fields(cls)]
        columns = ([getattr(part, name) for part in parts] or [[]] for name in names)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(getattr(self, dataclasses.fields(self)[0].name))

    def take(self, rows: ArrayLike) -> Self:
        """The given rows, by position or mask."""
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    def refuse(self, wrong: Bools, name: str, problem: str) -> None:
        """Raise an error that names the column and the 1-based rows marked `wrong`, if any."""
        if wrong.any():
            where = f"{type(self).__name__.lower()}.{name}"
            values = np.broadcast_to(getattr(self, name), wrong.shape)
            rows = some_of(f"{row + 1} ({values[row]})" for row in np.flatnonzero(wrong))
            raise InvalidInputError(f"{where} {problem}, in row {rows}", where)

    def _checked_column(self, field: dataclasses.Field[Any], rows: int) -> Any:
        given = np.asarray(getattr(self, field.name))
        try:
            given = np.broadcast_to(given, (rows,))
            with np.errstate(invalid="ignore"):
                values = given.astype(field.metadata["dtype"])
        except ValueError as error:
            where = f"{type(self).__name__.lower()}.{field.name}"
            raise InvalidInputError(
                f"{where} needs one valid value a row: {error}", where
            ) from None
        if values.dtype.kind == "i":
            self.refuse(values != given, field.name, "is not a whole number")
        elif values.dtype.kind == "f" and field.metadata["finite"]:
            self.refuse(~np.isfinite(values), field.name, "is not a finite number")
        values.flags.writeable = False
        return values


TableType = TypeVar("TableType", bound=Table)
