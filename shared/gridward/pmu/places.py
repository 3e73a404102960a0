"""The buses and branches that a channel's name points to."""

import re
from collections import defaultdict

from gridward.grid.model import Grid
from gridward.pmu.files.labels import folded, words
from gridward.pmu.readings import Point, Role
from gridward.pmu.recording import Channel

_BUS_NUMBER = re.compile(r"(?<![a-z])(?:bus|node)[ _#-]?(\d{1,18})(?!\d)", re.I)
# Lower numbers may be sequences or phases.
_NUMBERED_VOLTAGE = re.compile(r"(?:v|u|voltage)[ _]?([4-9]|[1-9]\d{1,17})", re.I)
_NUMBERED_BRANCH = re.compile(r"(?:branch[ _#]?|^BUS\d+:I)(\d{1,18})(?!\d)", re.I)
_BETWEEN_BUSES = re.compile(r"(?<![\d.])(\d{1,18}) ?(?:[_-]|to) ?(\d{1,18})(?!\d)", re.I)
_MOST_WORDS = 5
_LEAST_LETTERS = 3


class Places:
    """A PMU's own number is never taken for a bus's."""

    def __init__(self, grid: Grid | None) -> None:
        self.bases_kv: dict[int, float] = {}
        self.branches: dict[int, dict[int, int]] = defaultdict(dict)
        """By bus, and then by branch: the bus at the other end."""
        self._by_name: dict[str, list[int]] = defaultdict(list)
        if grid is None:
            return
        buses, lines = grid.buses, grid.branches
        self.bases_kv = dict(zip(buses.id.tolist(), buses.base_kv.tolist(), strict=True))
        for bus, name in zip(self.bases_kv, buses.name.tolist(), strict=True):
            if sum(map(str.isalpha, name)) >= _LEAST_LETTERS:
                self._by_name[folded(name)].append(bus)
        for branch, start, end in zip(
            lines.id.tolist(), lines.from_bus.tolist(), lines.to_bus.tolist(), strict=True
        ):
            self.branches[start][branch], self.branches[end][branch] = end, start

    def buses(self, channel: Channel) -> list[int]:
        """Those that the start of its name could mean: more than one if they share a name."""
        if numbered := _NUMBERED_VOLTAGE.fullmatch(channel.name):
            return [it for it in [int(numbered[1])] if it in self.bases_kv]
        return next(iter(self._mentions(channel.station or channel.name)), [])

    def current(self, channel: Channel, bus: int | None) -> Point | None:
        """Where a current is, given its station's bus if that is known."""
        rest = channel.name.removeprefix(channel.station)
        mentioned = [it for buses in self._mentions(rest) for it in buses]
        for ends in _BETWEEN_BUSES.findall(rest)[:1]:
            mentioned += map(int, ends)
        bus = next(iter(mentioned), None) if bus is None and not channel.station else bus
        if bus is None or (self.bases_kv and bus not in self.bases_kv):
            return None
        for role, pattern in ((Role.LOAD, "i?load"), (Role.GENERATION, "i?gen(erat(or|ion))?")):
            if any(re.fullmatch(pattern, it) for it in words(rest)):
                return Point(role, bus)
        numbers = [int(it) for it in _NUMBERED_BRANCH.findall(channel.name)]
        if re.search(r":I[012]$", channel.name, re.I):  # more likely a sequence than a branch
            numbers = numbers if len(self.branches[bus]) == 1 else []
        found = [it for it, far in self.branches[bus].items() if far in mentioned or it in numbers]
        return Point(Role.BRANCH, bus, found[0]) if len(found) == 1 else None

    def _mentions(self, text: str) -> list[list[int]]:
        """By name, the longest first, or else by number."""
        parts, found, start = words(text), [], 0
        while start < len(parts):
            ends = range(min(len(parts), start + _MOST_WORDS), start, -1)
            names = ((end, folded(" ".join(parts[start:end]))) for end in ends)
            start, name = next((it for it in names if it[1] in self._by_name), (start + 1, ""))
            found += [self._by_name[name]] if name else []
        numbers = map(int, _BUS_NUMBER.findall(text))
        return found or [[it] for it in numbers if it in self.bases_kv or not self.bases_kv]
