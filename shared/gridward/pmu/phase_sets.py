"""Finds the channels that are the three phases of one voltage or current."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gridward.arrays import SingleComplexes
from gridward.pmu.recording import Channel, Phase, Quantity
from gridward.pmu.scaling import BACKWARD_RATIO, TO_POSITIVE_SEQUENCE

_BETWEEN_LINES = (("ab", "bc", "ca"), ("12", "23", "31"))
_LETTERS = (*_BETWEEN_LINES, ("a", "b", "c"), ("r", "s", "t"), ("r", "y", "b"), ("1", "2", "3"))
_PHASES = (Phase.A, Phase.B, Phase.C)
_NEVER_MAPPED = (Phase.NEGATIVE, Phase.ZERO)


class PhaseSet(NamedTuple):
    """One channel, or three in the order that they peak."""

    columns: tuple[int, ...]
    is_between_lines: bool = False


def phase_sets(channels: Sequence[Channel], sample: SingleComplexes) -> list[PhaseSet]:
    """Names suggest the threes, and their angles decide: V1, V2 and V3 may be three buses."""
    free = {at: it for at, it in enumerate(channels) if it.phase not in _NEVER_MAPPED}
    found = []
    for letters in _LETTERS:
        alike: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        for at, channel in free.items():
            name = channel.name.lower()
            for match in re.finditer(f"(?=({'|'.join(letters)}))", name):
                alike[name[: match.start()], name[match.end(1) :]][match[1]] = at
        for by_letter in alike.values():
            columns = [by_letter[it] for it in letters if by_letter.get(it) in free]
            is_three = len(columns) == 3 and len({channels[it].station for it in columns}) == 1
            if is_three and (order := _order(columns, channels, sample, letters[0] == "a")):
                found.append(PhaseSet(order, letters in _BETWEEN_LINES))
                for column in columns:
                    del free[column]
    return sorted(found + [PhaseSet((it,)) for it in free])


def _order(
    columns: list[int], channels: Sequence[Channel], sample: SingleComplexes, is_abc: bool
) -> tuple[int, ...]:
    """Empty if they are not three phases."""
    values = sample[:, columns][np.isfinite(sample[:, columns]).all(axis=1)].astype(complex)
    forward, backward, alike = (
        float(np.median(np.abs(values @ it))) if len(values) else 0.0
        for it in (TO_POSITIVE_SEQUENCE, TO_POSITIVE_SEQUENCE.conj(), np.ones(3) / 3)
    )
    if backward > BACKWARD_RATIO * max(forward, alike):
        return columns[0], columns[2], columns[1]
    is_stated = tuple(channels[it].phase for it in columns) == _PHASES
    # A light load's currents can be far from balanced.
    is_named = is_abc and channels[columns[0]].quantity is Quantity.CURRENT and forward >= alike
    is_balanced = forward > BACKWARD_RATIO * max(backward, alike)
    return tuple(columns) if is_balanced or is_stated or is_named or not len(values) else ()
