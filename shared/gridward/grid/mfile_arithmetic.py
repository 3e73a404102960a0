"""MATLAB arithmetic on tables, such as `mpc.bus(:, [PD, QD]) / 1e3`.

An expression is respelt as Python, parsed, and walked here; it is never executed. Every value is a
matrix. Whatever is not supported raises ValueError.
"""

import ast
import re
from collections.abc import Mapping, MutableMapping

import numpy as np

from gridward.arrays import Floats, Ints

MAX_EXPRESSION_CHARS = 500
FIELD = "__field__"
"""Stands for `mpc.` in a name, whatever the file calls its struct."""
_EVERY = "__every__"
# Python has no element-wise operators, so they borrow two of equal precedence.
_RESPELLINGS = [
    (r"@|//|\*\*|__", "?"),
    (r"\b[A-Za-z]\w*\.(?=[A-Za-z])", FIELD),
    (r"\[([\w\s,]*)\]", lambda found: "[" + ",".join(re.findall(r"\w+", found[1])) + "]"),
    (r"(?<![\w.])0+(?=\d)", ""),
    (r"(?<=[\d.])[dD](?=[-+]?\d)", "e"),
    (r"\.\*", "@"),
    (r"\./", "//"),
    (r"\.?\^", "**"),
    (r":", _EVERY),
    (r"\s+", " "),
]
_OPERATORS: dict[type[ast.operator], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.MatMult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.divide,
    ast.Pow: np.power,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
}
_NAMED_NUMBERS = {"pi": np.pi, "Inf": np.inf, "inf": np.inf, "NaN": np.nan, "true": 1, "false": 0}

Numbers = Mapping[str, Floats]


def evaluate(expression: str, numbers: Numbers) -> Floats:
    """The value of an expression, as a new matrix."""
    with np.errstate(all="ignore"):
        return np.array(_value(_parse(expression), numbers), float, ndmin=2)


def assign(target: str, value: Floats, numbers: MutableMapping[str, Floats]) -> None:
    """Write into part of a table, such as `bus(:, PD)`."""
    match _parse(target):
        case ast.Call(ast.Name(name), [rows, columns], []) if name in numbers:
            numbers[name][_cells(numbers[name], rows, columns, numbers)] = value
        case _:
            raise ValueError("only table(rows, columns) can be assigned to")


def _parse(expression: str) -> ast.expr:
    if len(expression) > MAX_EXPRESSION_CHARS:
        raise ValueError(f"an expression may have at most {MAX_EXPRESSION_CHARS} characters")
    for pattern, replacement in _RESPELLINGS:
        expression = re.sub(pattern, replacement, expression)  # type: ignore[call-overload]
    try:
        return ast.parse(expression.strip(), mode="eval").body
    except SyntaxError:
        raise ValueError("it is not plain arithmetic") from None


def _value(node: ast.expr, numbers: Numbers) -> Floats:
    match node:
        case ast.Constant(int() | float() as number):
            return np.full((1, 1), float(str(number)))
        case ast.Name(name) if name in numbers:
            return numbers[name]
        case ast.Name(name) if name in _NAMED_NUMBERS:
            return np.full((1, 1), float(_NAMED_NUMBERS[name]))
        case ast.List(items):
            return np.array([[_value(item, numbers).item() for item in items]])
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _value(operand, numbers) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(_, ast.Pow(), ast.BinOp(_, ast.Pow())):
            raise ValueError("chained powers are not supported")
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _combine(_value(left, numbers), operator, _value(right, numbers))
        case ast.Call(ast.Name(name), [rows, columns], []) if name in numbers:
            return numbers[name][_cells(numbers[name], rows, columns, numbers)]
        case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
            return np.asarray(_FUNCTIONS[name](_value(argument, numbers)))
        case ast.Name(name) | ast.Call(ast.Name(name)):
            raise ValueError(
                f"`{name.removeprefix(FIELD)}` is not defined, or not supported in this form"
            )
    raise ValueError("it is not plain arithmetic")


def _combine(left: Floats, operator: ast.operator, right: Floats) -> Floats:
    if left.size > 1 and right.size > 1:
        if isinstance(operator, ast.Mult | ast.Div | ast.Pow):
            raise ValueError("matrix algebra is not supported")
        if len(left) != len(right):
            raise ValueError("the operands differ in their number of rows")
    return np.asarray(_OPERATORS[type(operator)](left, right))


def _cells(table: Floats, rows: ast.expr, columns: ast.expr, numbers: Numbers) -> tuple[Ints, ...]:
    row_count, column_count = table.shape
    return np.ix_(_positions(rows, row_count, numbers), _positions(columns, column_count, numbers))


def _positions(index: ast.expr, count: int, numbers: Numbers) -> Ints:
    if isinstance(index, ast.Name) and index.id == _EVERY:
        return np.arange(count)
    ordinals = _value(index, numbers).ravel()
    if len(ordinals) > count or not np.isin(ordinals, np.arange(1, count + 1)).all():
        raise ValueError(f"an index is not a whole number from 1 to {count}")
    return ordinals.astype(np.int64) - 1
