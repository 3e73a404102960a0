"""What a command prints: tables or one JSON object on stdout; progress and errors on stderr."""

import json
import math
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from gridward.errors import GridwardError

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from gridward_services.cli.session import Session

Listed = TypeVar("Listed", bound="Message")


@dataclass
class Output:
    """Commands give both forms, and one is printed."""

    as_json: bool
    fields: dict[str, Any] = field(default_factory=dict)
    """The JSON object."""
    json_printed: bool = False

    def add(self, message: "Message") -> None:
        """Put a message's fields in the JSON object."""
        self.fields |= as_dict(message)

    def add_list(self, key: str, messages: Iterable[Listed]) -> list[Listed]:
        """Put messages in the JSON object, and return them."""
        found = list(messages)
        self.fields[key] = list(map(as_dict, found))
        return found

    def print_json(self) -> None:
        """Print the JSON object, once. The end of the command does this if nothing else has."""
        if self.as_json and not self.json_printed:
            typer.echo(json.dumps(self.fields, allow_nan=False))
            self.json_printed = True

    def write_file(self, path: Path, chunks: Iterable[bytes]) -> None:
        """Write a file whole, or leave the one that is there as it was."""
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            partial = Path(folder, path.name)
            with partial.open("wb") as file:
                size_bytes = sum(map(file.write, chunks))
            partial.replace(path)
        self.fields |= {"file": str(path), "size_bytes": size_bytes}
        self.line(f"Wrote {size_bytes:,} bytes to {path}")

    def write_report(self, path: Path, html: str) -> dict[str, Any]:
        """Write a report, and return its JSON."""
        path.write_text(html, encoding="utf-8")
        self.line(f"Report: {path}")
        return {"report": str(path)}

    def heading(self, text: str) -> None:
        """The title of a step."""
        self.line()
        self.line(f"== {text}")

    def line(self, text: str = "") -> None:
        """A line of the readable form."""
        if not self.as_json:
            typer.echo(printable(text))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """A table of the readable form."""
        if not self.as_json:
            cells = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
            widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
            typer.echo("\n".join("  ".join(map(str.rjust, row, widths)) for row in cells))


@contextmanager
def command_output(as_json: bool) -> Iterator[Output]:
    """Print the JSON object when a command ends, and turn its failure into a message."""
    output = Output(as_json)
    try:
        yield output
    except BrokenPipeError:
        raise
    except (GridwardError, OSError) as error:
        output.fields["error"] = {
            "reason": getattr(error, "reason", "SYSTEM"),
            "message": str(error),
        }
        typer.echo(f"error: {printable(str(error))}", err=True)
        output.print_json()
        raise typer.Exit(1) from None
    output.print_json()


@contextmanager
def command(
    server: str | None, as_json: bool, *services: str
) -> Iterator[tuple["Session", Output]]:
    """`command_output`, with a session on the named services."""
    from gridward_services.cli.session import open_session

    with command_output(as_json) as output, open_session(server, *services) as session:
        yield session, output


@contextmanager
def progress(description: str) -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal. Gives a function of the state, the work done and the work in all."""
    if not sys.stderr.isatty():
        yield lambda state, done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=None)
        yield lambda state, done, total: bar.update(
            task, description=f"{description}: {state}", completed=done, total=total or None
        )


def records(**columns: Any) -> list[dict[str, Any]]:
    """Arrays of equal length as one JSON object for each row. NaN becomes null."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [
        {
            name: None if isinstance(value, float) and math.isnan(value) else value
            for name, value in zip(columns, row, strict=True)
        }
        for row in rows
    ]


def plain(value: Any) -> Any:
    """Dataclasses and arrays as JSON's objects and lists. NaN becomes null."""
    if is_dataclass(value) or isinstance(value, dict):
        items = value if isinstance(value, dict) else vars(value)
        return {name: plain(item) for name, item in items.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return None if isinstance(value, float) and math.isnan(value) else value


def as_dict(message: "Message") -> dict[str, Any]:
    """A message in protobuf's JSON form, under the field names of the protos."""
    from google.protobuf.json_format import MessageToDict

    return MessageToDict(
        message,
        always_print_fields_with_no_presence=True,
        preserving_proto_field_name=True,
        unquote_int64_if_possible=True,
    )


def printable(text: str) -> str:
    """Text from a file must not reach the terminal as control codes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)
