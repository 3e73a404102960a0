"""Keeps the names of channels apart."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from gridward.pmu.recording import Channel


def made_unique(names: Iterable[str]) -> list[str]:
    """The second use of a name gets `#2`, and so on."""
    unique: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for name in names:
        candidate = name
        while candidate in unique:
            repeats[name] += 1
            candidate = f"{name}#{repeats[name] + 1}"
        unique[candidate] = None
    return list(unique)


def joined_channels(streams: Mapping[str, Sequence[Channel]]) -> tuple[Channel, ...]:
    """A name that several streams use becomes `STREAM/NAME` in each, so none takes another's."""
    pairs = [(stream, it) for stream, channels in streams.items() for it in channels]
    uses = Counter(it.name for _, it in pairs)
    names = made_unique(f"{on}/{it.name}" if uses[it.name] > 1 else it.name for on, it in pairs)
    return tuple(replace(it, name=name) for name, (_, it) in zip(names, pairs, strict=True))
