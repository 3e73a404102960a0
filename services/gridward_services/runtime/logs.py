"""The services' log, as text or as JSON lines. Each line names its request or job."""

import logging
import random
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from gridward_services.runtime.settings import LogFormat

_CONTEXT: ContextVar[tuple[tuple[str, str], ...]] = ContextVar("log_context", default=())


def log_to_stderr(level: int, form: LogFormat) -> None:
    """Ours from that level, and the warnings of libraries."""
    handler = logging.StreamHandler()
    handler.addFilter(_add_context)
    handler.setFormatter(
        JsonFormatter(
            ["levelname", "name", "message"],
            rename_fields={"levelname": "level", "name": "logger"},
            timestamp="time",
        )
        if form is LogFormat.JSON
        else _TextFormatter("%(asctime)s %(levelname)s %(message)s")
    )
    logging.basicConfig(handlers=[handler])
    logging.getLogger("gridward_services").setLevel(level)


@contextmanager
def logging_for(**fields: str) -> Iterator[None]:
    """Put those fields on every line that the block logs."""
    outer = _CONTEXT.get()
    _CONTEXT.set((*outer, *fields.items()))
    try:
        yield
    finally:
        _CONTEXT.set(outer)  # not `reset`, which fails if a stream is closed from another task


def request_id_of(metadata: Iterable[tuple[str, Any]] | None) -> str:
    """The caller's `x-request-id` if it is a plain one, and otherwise a new one."""
    given = next((value for key, value in metadata or () if key == "x-request-id"), "")
    return given if re.fullmatch(r"[\w.:-]{1,64}", given) else f"{random.getrandbits(64):016x}"


def logged_as() -> str:
    """The fields that lines now get, as the text form shows them."""
    return " ".join(map("=".join, _CONTEXT.get()))


def _add_context(record: logging.LogRecord) -> bool:
    vars(record).update(_CONTEXT.get())
    return True


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        """A caller's text cannot start a line of its own."""
        line = f"{super().formatMessage(record)} {logged_as()}".rstrip()
        return line if line.isprintable() else repr(line)[1:-1]
