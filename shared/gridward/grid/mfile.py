"""The part of MATLAB that case files use: tables, and arithmetic that converts or edits them.

Nothing is executed. A statement outside that part is refused by line, because skipping it could
leave a table in the wrong unit.
"""

import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from typing import TypeVar

from gridward.arrays import Floats
from gridward.errors import InvalidInputError
from gridward.grid.mfile_arithmetic import Calculator

MAX_STATEMENTS = 100_000
_JOINED_LINE = "\v"  # white space that still counts as a line in messages
# Straight after a value, a quote is a transpose.
_STRING = r"""(?<![\w\])}.'])'(?:[^'\n]|'')*+'|"[^"\n]*+\""""
_COMMENT_OR_STRING = re.compile(rf"(?P<string>{_STRING})|[%#].*|(?P<joined>\.\.\..*\n?)")
_BRACKET = re.compile(rf"{_STRING}|[][(){{}}]")
_BRACKET_OR_END = re.compile(rf"{_STRING}|[][(){{}};,\n]")
_ASSIGNMENT = re.compile(
    r"(?P<name>\w++(?:\.\w++)?)(?P<part>(?:[^=<>~]|[=<>~]=|[<>~])*+)=(?P<value>.*)", re.S
)
_FUNCTION = re.compile(r"function\b(?:\s*+\[?\s*+(?P<struct>\w++)\s*+\]?\s*+=)?")
_NO_EFFECT = re.compile(
    r"define_constants|\[[\w\s,~]*+\]\s*+=\s*+idx_\w++|(clc|close|format|disp|fprintf)\b[^=]*+|"
    r"(disp|fprintf)\(.*|(clear|clear all|clearvars)",
    re.S,
)
_EMPTY_STRUCT = re.compile(r"struct(\(\))?")
_BLOCK_START = re.compile(r"(if|for|while|switch|try)\b")
_CHOICE = re.compile(r"(?P<word>if|elseif|else)\b(?P<condition>.*)", re.S)
_BLOCK_END = {"end", "endif", "endfunction"}

Value = TypeVar("Value")


@dataclass(frozen=True)
class Case:
    """The fields of the struct that a file defines."""

    numbers: dict[str, Floats]
    texts: dict[str, list[str]]
    conversions: list[str]
    """The statements that changed part of a table after it was defined."""


def interpret(text: str, fields: Set[str], constants: Mapping[str, int]) -> Case:
    """Work out the given fields. Assignments to the struct's other fields are ignored."""
    reader = _Reader(fields, constants)
    for number, (line, statement) in enumerate(_statements(_without_comments(text))):
        # What follows a second `function` is never called.
        header = _FUNCTION.match(statement)
        if (header and number) or (statement == "return" and reader.is_running):
            break
        try:
            if header:
                reader.struct = header["struct"] or ""
            else:
                reader.read(statement, line)
        except ValueError as error:
            raise InvalidInputError(
                f"line {line}: cannot interpret `{_excerpt(statement)}`: {error}"
            ) from None
    return reader.result()


class _Reader:
    def __init__(self, fields: Set[str], constants: Mapping[str, int]) -> None:
        self.struct = "mpc"
        """Empty in format version 1, which has plain variables."""
        self._fields, self._calculator = (
            fields,
            Calculator({k: float(v) for k, v in constants.items()}),
        )
        self._texts: dict[str, list[str]] = {}
        self._conversions: list[str] = []
        self._blocks: list[bool | None] = []
        """For each open `if`: True in the branch taken, False before it, and None after it."""

    @property
    def is_running(self) -> bool:
        return all(self._blocks[-1:])

    def read(self, statement: str, line: int) -> None:
        choice = _CHOICE.fullmatch(statement)
        if statement in _BLOCK_END:
            del self._blocks[-1:]
        elif _BLOCK_START.match(statement) and not self.is_running:
            self._blocks.append(None)
        elif choice:
            self._choose(choice["word"], choice["condition"].strip())
        elif self.is_running and not _NO_EFFECT.fullmatch(statement):
            self._assign(statement, line)

    def result(self) -> Case:
        numbers = {name: value.astype(float) for name, value in self._calculator.variables.items()}
        return Case(self._own(numbers), self._own(self._texts), self._conversions)

    def _own(self, values: dict[str, Value]) -> dict[str, Value]:
        fields = {name: values.get(f"{self.struct}.{name}") for name in self._fields}
        return {name: value for name, value in fields.items() if value is not None} or values

    def _choose(self, word: str, condition: str) -> None:
        if word == "if":
            self._blocks.append(False)
        if not self._blocks or (word == "else" and condition):
            raise ValueError("`else` needs an `if` before it, and a line of its own")
        if self._blocks[-1] is False:
            value = self._calculator.evaluate(condition or "true")
            self._blocks[-1] = bool(value.size and value.all())
        else:
            self._blocks[-1] = None

    def _assign(self, statement: str, line: int) -> None:
        found = _ASSIGNMENT.fullmatch(statement)
        if not found:
            raise ValueError("only tables and arithmetic on them are supported")
        name, part, value = found["name"], found["part"].strip(), found["value"].strip()
        variables, (struct, _, field) = self._calculator.variables, name.rpartition(".")
        if (
            struct and struct == self.struct and field not in self._fields
        ) or _EMPTY_STRUCT.fullmatch(value):
            return
        if part:
            self._calculator.assign(name + part, self._calculator.evaluate(value))
            self._conversions.append(f"line {line}: {_excerpt(statement)}")
        elif value.startswith(("{", "'", '"')):
            quoted = re.findall(_STRING, value)
            self._texts[name] = [text[1:-1].replace("''", "'").strip() for text in quoted]
            variables.pop(name, None)
        else:
            first_line = line + _count_lines(statement.partition("[")[0])
            variables[name] = self._value(value, field, first_line)

    def _value(self, text: str, name: str, line: int) -> Floats:
        """A literal table is read quickly, row by row, so that a message can name the line."""
        if not re.fullmatch(r"\[[^][]*+\]", text):
            return self._calculator.evaluate(text)
        blocks: list[list[float] | Floats] = []
        width = None
        for text_line in text[1:-1].split("\n"):
            for row in filter(str.strip, text_line.split(";")):
                try:
                    blocks.append(list(map(float, row.replace(",", " ").split())))
                except ValueError:
                    blocks.append(self._computed_row(row, name, line))
                found = len(blocks[-1]) if isinstance(blocks[-1], list) else blocks[-1].shape[1]
                if found != (width := width or found):
                    raise InvalidInputError(
                        f"line {line}: this row of {name} has {found} values, "
                        f"but its first row has {width}"
                    )
            line += 1 + text_line.count(_JOINED_LINE)
        return self._calculator.stacked(blocks)

    def _computed_row(self, row: str, name: str, line: int) -> Floats:
        try:
            return self._calculator.evaluate(f"[{row}]")
        except ValueError as error:
            raise InvalidInputError(
                f"line {line}: `{_excerpt(row)}` in {name} is not a row of numbers: {error}"
            ) from None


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
