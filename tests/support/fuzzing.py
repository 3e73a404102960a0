"""Damaged copies of a good file."""

import contextlib
import random
import re

from gridward.errors import GridwardError
from gridward.grid import inspect_grid
from gridward.grid.sources import parse_grid

_VALUES = [
    b"",
    b"0",
    b"-1",
    b"3",
    b"1e308",
    b"1e-308",
    b"nan",
    b"inf",
    b"9" * 25,
    b"x",
    b"'",
    b"[]",
]
_VALUES += [b"null", b"{}", b"true", b"\xff", b"\n", b"0.5"]


def damaged(data, count, seed=0):
    """With a few values replaced, bytes changed, or a stretch cut out."""
    rng = random.Random(seed)
    for _ in range(count):
        copy = data
        for _ in range(rng.randint(1, 3)):
            at, values = (
                rng.randrange(len(copy) + 1),
                list(re.finditer(rb"[\d.]+|true|false", copy)),
            )
            stretches = [(at, at + 1, rng.randbytes(1)), (at, at + rng.choice([9, 99, 9999]), b"")]
            stretches += [(*rng.choice(values).span(), rng.choice(_VALUES))] * 6 if values else []
            start, stop, new = rng.choice(stretches)
            copy = copy[:start] + new + copy[stop:]
        yield copy


def count_read(filename, files):
    """How many give a grid. Any failure but a `GridwardError` fails the test."""
    count = 0
    for data in files:
        with contextlib.suppress(GridwardError):
            inspect_grid(parse_grid(filename, data))
            count += 1
    return count
