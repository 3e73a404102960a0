"""The small part of MATLAB that case files use: tables, and arithmetic that converts their units.

Nothing is executed. A statement outside that part is refused by line, because skipping it could
leave a table in the wrong unit.
"""

import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from gridward.arrays import Floats
from gridward.errors import InvalidInputError
from gridward.grid.mfile_arithmetic import FIELD, assign, evaluate

MAX_STATEMENTS = 100_000
_JOINED_LINE = "\v"  # white space that still counts as a line in messages
_STRING = r"""'(?:[^'\n]|'')*+'|"[^"\n]*+\""""
_COMMENT_OR_STRING = re.compile(rf"(?P<string>{_STRING})|[%#].*|(?P<joined>\.\.\..*\n?)")
_BRACKET = re.compile(rf"{_STRING}|[][(){{}}]")
_BRACKET_OR_END = re.compile(rf"{_STRING}|[][(){{}};,\n]")
_ASSIGNMENT = re.compile(r"(?P<struct>\w++\.)?(?P<name>\w++)(?P<part>[^=]*+)=(?P<value>.*)", re.S)
_NO_EFFECT = re.compile(
    r"function\b.*|define_constants|\[[\w\s,~]*+\]\s*+=\s*+idx_\w++|\w++\s*+=\s*+struct(\(\))?",
    re.S,
)
_BLOCK_START = re.compile(r"(if|for|while|switch|try)\b")
_BLOCK_END = {"end", "endif", "endfunction"}

Value = TypeVar("Value")


@dataclass
class Workspace:
    """What a file defines. Until it is returned, struct fields have `FIELD` in front."""

    numbers: dict[str, Floats]
    texts: dict[str, list[str]] = field(default_factory=dict)
    conversions: list[str] = field(default_factory=list)
    """The statements that changed a table after it was defined."""


def interpret(text: str, fields: Set[str], constants: Mapping[str, int]) -> Workspace:
    """Work out the given struct fields. Assignments to other fields are ignored."""
    space = Workspace({name: np.full((1, 1), float(value)) for name, value in constants.items()})
    skipped_blocks = 0
    for line, statement in _statements(_without_comments(text)):
        try:
            if skipped_blocks and not (skipped_blocks == 1 and statement.startswith("else")):
                skipped_blocks += bool(_BLOCK_START.match(statement)) - (statement in _BLOCK_END)
            elif statement == "return":
                break
            elif re.match(r"if\b", statement):
                skipped_blocks = int(not evaluate(statement[2:], space.numbers).all())
            elif statement not in _BLOCK_END and not _NO_EFFECT.fullmatch(statement):
                _apply(statement, line, fields, space)
        except ValueError as error:
            raise InvalidInputError(
                f"line {line}: cannot interpret `{_excerpt(statement)}`: {error}"
            ) from None
    # Format version 1 has plain variables where version 2 has fields.
    return Workspace(_unprefixed(space.numbers), _unprefixed(space.texts), space.conversions)


def _unprefixed(values: dict[str, Value]) -> dict[str, Value]:
    fields = {key.removeprefix(FIELD): item for key, item in values.items() if FIELD in key}
    return fields or values


def _excerpt(statement: str) -> str:
    return " ".join(statement[:100].split())


def _without_comments(text: str) -> str:
    lines = re.split(r"\r\n?|\n", text)
    depth = 0
    for number, line in enumerate(lines):
        marker = line.strip()
        depth += marker == "%{"
        if depth:
            depth -= marker == "%}"
            lines[number] = ""
    return _COMMENT_OR_STRING.sub(
        lambda found: _JOINED_LINE if found["joined"] else found["string"] or "", "\n".join(lines)
    )


def _count_lines(text: str) -> int:
    return text.count("\n") + text.count(_JOINED_LINE)


def _statements(code: str) -> Iterator[tuple[int, str]]:
    """Each statement with its first line. A statement ends only outside brackets."""
    code += "\n"
    start = position = depth = count = 0
    line = 1
    while found := (_BRACKET if depth else _BRACKET_OR_END).search(code, position):
        position, token = found.end(), found[0]
        depth += (token in "([{") - (token in ")]}")
        if depth < 0:
            raise InvalidInputError(
                f"line {line + _count_lines(code[start:position])}: `{token}` closes nothing"
            )
        if token in ";,\n":
            if statement := code[start : found.start()].strip():
                count += 1
                if count > MAX_STATEMENTS:
                    raise InvalidInputError(f"line {line}: over {MAX_STATEMENTS:,} statements")
                yield line, statement
            line += _count_lines(code[start:position])
            start = position
    if depth:
        raise InvalidInputError(
            f"line {line}: `{_excerpt(code[start:])}` is never closed; is the file cut short?"
        )


def _apply(statement: str, line: int, fields: Set[str], space: Workspace) -> None:
    found = _ASSIGNMENT.fullmatch(statement)
    if not found:
        raise ValueError("only tables and arithmetic on them are supported")
    name, part, value = found["name"], found["part"].strip(), found["value"].strip()
    if found["struct"] and name not in fields:
        return
    key = FIELD + name if found["struct"] else name
    if part:
        assign(statement.partition("=")[0], evaluate(value, space.numbers), space.numbers)
        space.conversions.append(f"line {line}: {_excerpt(statement)}")
    elif value.startswith(("{", "'", '"')):
        quoted = re.findall(_STRING, value)
        space.texts[key] = [text[1:-1].replace("''", "'").strip() for text in quoted]
        space.numbers.pop(key, None)
    elif value.startswith("[") and value.endswith("]"):
        first_line = line + _count_lines(statement[: statement.index("[")])
        space.numbers[key] = _table(value[1:-1], name, first_line, space.numbers)
    else:
        space.numbers[key] = evaluate(value, space.numbers)


def _table(body: str, name: str, line: int, numbers: Mapping[str, Floats]) -> Floats:
    rows: list[list[float]] = []
    for text_line in body.replace(",", " ").split("\n"):
        for cells in filter(None, map(str.split, text_line.split(";"))):
            if rows and len(cells) != len(rows[0]):
                raise InvalidInputError(
                    f"line {line}: this row of {name} has {len(cells)} values, "
                    f"but its first row has {len(rows[0])}"
                )
            try:
                rows.append(list(map(float, cells)))
            except ValueError:
                rows.append([_computed_cell(cell, name, line, numbers) for cell in cells])
        line += 1 + text_line.count(_JOINED_LINE)
    return np.array(rows, ndmin=2)


def _computed_cell(cell: str, name: str, line: int, numbers: Mapping[str, Floats]) -> float:
    try:
        return float(evaluate(cell, numbers).item())
    except ValueError:
        raise InvalidInputError(
            f"line {line}: `{_excerpt(cell)}` in {name} is not a number"
        ) from None
