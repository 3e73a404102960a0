"""MATLAB arithmetic on tables, such as `mpc.bus(:, PD:QD) / 1e3`.

Expressions are parsed and worked out here, never executed. Every value is a matrix. Whatever is not
supported raises ValueError.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gridward.arrays import Ints

Matrix = np.ndarray[Any, Any]
"""Of floats, or of the booleans that a comparison gives."""

MAX_NESTING = 30
MAX_EXPRESSION_CHARS = 100_000
MAX_CELLS = 20_000_000
MAX_CELLS_IN_ALL = 1_000_000_000
_TOKEN = re.compile(
    r"(?P<space>[^\S\n]*+)"
    r"(?P<text>(?:\d++(?:\.(?![*/^'])\d*+)?|\.\d++)(?:[edED][-+]?\d++)?"
    r"|[A-Za-z]\w*+(?:\.[A-Za-z]\w*+)?|\.[*/^']|[=~<>]=|&&|\|\||\S|\n)"
)
# From the loosest binding to the tightest. None stands for the range operator.
_LEVELS: list[dict[str, np.ufunc] | None] = [
    {"|": np.logical_or, "||": np.logical_or},
    {"&": np.logical_and, "&&": np.logical_and},
    {"==": np.equal, "~=": np.not_equal, "<": np.less, ">": np.greater}
    | {"<=": np.less_equal, ">=": np.greater_equal},
    None,
    {"+": np.add, "-": np.subtract},
    {"*": np.multiply, ".*": np.multiply, "/": np.divide, "./": np.divide},
]
_SIGNS: dict[str, Callable[[Matrix], Matrix]] = {
    "-": lambda value: -1.0 * value,
    "+": lambda value: 1.0 * value,
    "~": np.logical_not,
}
_FUNCTIONS: dict[str, Callable[[Matrix], Matrix]] = {
    **{name: getattr(np, name) for name in ("abs", "sqrt", "sin", "cos", "tan")},
    **{name: getattr(np, name) for name in ("asin", "acos", "atan")},
    "find": lambda value: np.flatnonzero(value.T)[:, None] + 1.0,
}
_NAMED_NUMBERS = {"pi": np.pi, "Inf": np.inf, "inf": np.inf, "NaN": np.nan, "nan": np.nan}


class Calculator:
    """Variables, and statements on them. A struct's field is the variable `struct.field`."""

    def __init__(self, constants: dict[str, float]) -> None:
        named = _NAMED_NUMBERS | {"true": True, "false": False} | constants
        self.variables = {name: np.array(value, ndmin=2) for name, value in named.items()}
        self._cells_made = 0
        self._tokens: list[tuple[str, bool]] = []
        """Those yet to be read, last first, each with whether space comes before it."""
        self._brackets: list[int | None] = []
        """For each open bracket: what `end` means in it, or None for a square one."""

    def evaluate(self, expression: str) -> Matrix:
        """The value of an expression, as a new matrix."""
        self._start(expression)
        with np.errstate(all="ignore"):
            value = self._expression()
        self._expect("")
        return value.copy()

    def assign(self, target: str, value: Matrix) -> None:
        """Write into `table(rows, columns)`, adding a row past its end. `[]` deletes rows."""
        self._start(target)
        name = self._take()
        table = self._variable(name).astype(float)
        rows, columns = self._subscripts(table, spare_rows=1)
        self._expect("")
        if value.size == 0 and len(columns) == table.shape[1]:
            self.variables[name] = self._counted(np.delete(table, rows[rows < len(table)], axis=0))
            return
        shape = (len(rows), len(columns))
        if value.size != 1 and _long_axes(value.shape) != _long_axes(shape):
            raise ValueError(f"{value.shape} values cannot fill {shape} cells")
        table = np.pad(table, [(0, int(len(table) in rows)), (0, 0)])
        table[np.ix_(rows, columns)] = value if value.size == 1 else value.reshape(shape)
        self.variables[name] = self._counted(table)

    def stacked(self, blocks: Sequence[list[float] | Matrix]) -> Matrix:
        """Rows and tables of one width, each under the last."""
        if all(isinstance(block, list) for block in blocks):
            return np.array(blocks, float, ndmin=2)
        self._count(sum(np.size(block) for block in blocks))
        return np.vstack(blocks)

    def _start(self, text: str) -> None:
        if len(text) > MAX_EXPRESSION_CHARS:
            raise ValueError(f"an expression may have {MAX_EXPRESSION_CHARS:,} characters")
        found = [(it["text"], bool(it["space"])) for it in _TOKEN.finditer(text.strip())]
        self._tokens, self._brackets = [("", False), ("", False), *reversed(found)], []

    def _next_is(self, *texts: str) -> bool:
        """In square brackets, `a -b` is two values, and so is `a (b)`."""
        text, spaced = self._tokens[-1]
        if self._brackets and self._brackets[-1] is None and spaced:
            starts_value = text == "(" or (text in _SIGNS and not self._tokens[-2][1])
            return text in texts and not starts_value
        return text in texts

    def _take(self) -> str:
        if not self._tokens[-1][0]:
            raise ValueError("it ends too soon")
        return self._tokens.pop()[0]

    def _expect(self, text: str) -> None:
        if self._tokens[-1][0] != text:
            raise ValueError(f"`{self._take()}` is not supported there")
        self._tokens.pop()

    def _expression(self, level: int = 0) -> Matrix:
        if level == len(_LEVELS):
            return self._signed(self._power)
        value, operators = self._expression(level + 1), _LEVELS[level]
        if operators is None:
            return self._range(value, level) if self._next_is(":") else value
        while self._next_is(*operators):
            symbol = self._take()
            value = self._combine(value, symbol, operators[symbol], self._expression(level + 1))
        return value

    def _range(self, first: Matrix, level: int) -> Matrix:
        parts = [first]
        while self._next_is(":") and self._take():
            parts.append(self._expression(level + 1))
        if len(parts) > 3 or any(part.size != 1 or part % 1 != 0 for part in parts):
            raise ValueError("a range is first:last or first:step:last, in whole numbers")
        start, *steps, stop = (float(part.item()) for part in parts)
        step = steps[0] if steps else 1.0
        count = max((stop - start) // step + 1, 0) if step else 0
        self._count(count)
        return start + step * np.arange(count)[None]

    def _signed(self, operand: Callable[[], Matrix]) -> Matrix:
        signs = []
        while self._tokens[-1][0] in _SIGNS:
            signs.append(_SIGNS[self._take()])
        value = operand()
        for sign in reversed(signs):
            value = self._counted(sign(value))
        return value

    def _power(self) -> Matrix:
        value = self._primary()
        while self._next_is("^", ".^", "'", ".'"):
            symbol = self._take()
            if symbol.endswith("'"):
                value = value.T
            else:
                value = self._combine(value, symbol, np.power, self._signed(self._primary))
        return value

    def _combine(self, left: Matrix, symbol: str, operator: np.ufunc, right: Matrix) -> Matrix:
        algebra = {"*": min(left.size, right.size), "/": right.size, "^": left.size * right.size}
        if algebra.get(symbol, 0) > 1:
            raise ValueError(f"matrix algebra is not supported; is .{symbol} meant?")
        if any(a != b and 1 not in (a, b) for a, b in zip(left.shape, right.shape, strict=True)):
            raise ValueError(f"the sizes {left.shape} and {right.shape} do not agree")
        self._count(np.prod(np.broadcast_shapes(left.shape, right.shape)))
        return np.asarray(operator(left.astype(float), right.astype(float)))

    def _primary(self) -> Matrix:
        text = self._take()
        if re.match(r"\.?\d", text):
            return np.full((1, 1), float(text.lower().replace("d", "e")))
        if text == "(":
            return self._inside(self._end(), self._expression, ")")
        if text == "[":
            return self._inside(None, self._rows, "]")
        if text == "end" and (end := self._end()):
            return np.full((1, 1), float(end))
        if text in _FUNCTIONS and text not in self.variables:
            self._expect("(")
            argument = self._inside(self._end(), self._expression, ")")
            return self._counted(_FUNCTIONS[text](argument.astype(float)))
        table = self._variable(text)
        return table[np.ix_(*self._subscripts(table))] if self._next_is("(") else table

    def _end(self) -> int:
        return next((end for end in reversed(self._brackets) if end is not None), 0)

    def _inside(self, end: int | None, content: Callable[[], Matrix], closer: str) -> Matrix:
        if len(self._brackets) == MAX_NESTING:
            raise ValueError(f"brackets may be nested {MAX_NESTING} deep")
        self._brackets.append(end)
        value = content()
        self._brackets.pop()
        self._expect(closer)
        return value

    def _rows(self) -> Matrix:
        rows: list[list[Matrix]] = [[]]
        while not self._next_is("]"):
            if not self._next_is(",", ";", "\n"):
                rows[-1].append(self._counted(self._expression()))
            elif self._take() != ",":
                rows.append([])
        filled = [parts for row in rows if (parts := [part for part in row if part.size])]
        self._count(sum(part.size for row in filled for part in row))
        try:
            return np.block(filled) if filled else np.empty((0, 0))
        except ValueError:
            raise ValueError("its rows differ in length") from None

    def _variable(self, name: str) -> Matrix:
        if name not in self.variables:
            raise ValueError(f"`{name}` is not defined, or not supported in this form")
        return self.variables[name]

    def _subscripts(self, table: Matrix, spare_rows: int = 0) -> tuple[Ints, Ints]:
        self._expect("(")
        rows = self._positions(len(table), spare_rows, ",")
        columns = self._positions(table.shape[1], 0, ")")
        self._count(len(rows) * len(columns))
        return rows, columns

    def _positions(self, count: int, spare: int, closer: str) -> Ints:
        if self._tokens[-1][0] == ":" and self._take():
            self._expect(closer)
            return np.arange(count)
        index = self._inside(count, self._expression, closer).T.ravel()
        ordinals = np.flatnonzero(index) + 1 if index.dtype == bool else index
        if not (
            (ordinals >= 1) & (ordinals <= count + spare) & (ordinals == ordinals.round())
        ).all():
            raise ValueError(f"an index is not a whole number from 1 to {count + spare}")
        return np.asarray(ordinals - 1, np.int64)

    def _counted(self, value: Matrix) -> Matrix:
        self._count(value.size)
        return value

    def _count(self, cells: Any) -> None:
        self._cells_made += cells
        if cells > MAX_CELLS or self._cells_made > MAX_CELLS_IN_ALL:
            raise ValueError(f"a table may have {MAX_CELLS:,} cells, and all {MAX_CELLS_IN_ALL:,}")


def _long_axes(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]
