"""Ties a source's channels to the grid's buses and branches, and turns them into per unit."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from gridward.errors import InvalidInputError, require_between, some_of
from gridward.grid.model import Grid
from gridward.pmu.base_watch import BaseWatch
from gridward.pmu.files.labels import folded
from gridward.pmu.files.options import ReadOptions
from gridward.pmu.meters import branch_rows
from gridward.pmu.phase_watch import PhaseWatch
from gridward.pmu.readings import Point, Readings, Role
from gridward.pmu.recording import Channel, Phase, Quantity, Recording
from gridward.pmu.scaling import Scaling
from gridward.pmu.ties import Tie
from gridward.pmu.toml_tables import from_table, nearest, read_toml, refuse_unknown_keys, to_table

MAX_TIES = 100_000
BASE_MVA_WITHOUT_GRID = 100.0
_CHOSEN_BASE_KV = 138.0
_BLOCK_VALUES = 2**20
_KEPT_SCALINGS = 8
_PHASOR_NAMES = {Role.VOLTAGE: "V", Role.BRANCH: "I", Role.LOAD: "ILOAD", Role.GENERATION: "IGEN"}
_C37_NAME_LENGTH = 16


@dataclass(frozen=True)
class ChannelMap:
    """Use one for each stream: it remembers which of the stream's voltages have a wrong base."""

    ties: tuple[Tie, ...]
    file: ReadOptions = field(default_factory=ReadOptions)
    """For `read_recording`."""

    def __post_init__(self) -> None:
        require_between("the number of points", len(self.ties), 1, MAX_TIES)
        single = [it.point for it in self.ties if it.role in (Role.VOLTAGE, Role.BRANCH)]
        uses = [(name, it.role) for it in self.ties for name in it.names]
        repeated = [str(it) for it, count in Counter(single).items() if count > 1]
        repeated += [f"'{name}'" for (name, _), count in Counter(uses).items() if count > 1]
        if repeated:
            raise InvalidInputError(f"the channel map repeats {some_of(repeated)}", "point")

    @cached_property
    def points(self) -> tuple[Point, ...]:
        """Those of all its readings, in the order of its ties."""
        return tuple(dict.fromkeys(it.point for it in self.ties))

    def to_text(self) -> str:
        """What `read_channel_map` reads."""
        return "\n".join([*options_text(self.file), *map(tie_text, self.ties)])

    def apply(self, recording: Recording, grid: Grid | None = None) -> Readings:
        """Positive sequence, in per unit.

        For a whole file, an absent channel and a wrong base are errors. On a stream both give NaN,
        and `Readings.problems` names a wrong base. Without a grid, currents are on 100 MVA.
        """
        if recording.file:
            return self._apply_to_file(recording, grid)
        if not self._streams or self._streams[0].grid is not grid:
            self._streams[:] = [_Conversion(self, grid)]
        return self._streams[0].convert(recording)

    @cached_property
    def _streams(self) -> list["_Conversion"]:
        return []

    def _apply_to_file(self, recording: Recording, grid: Grid | None) -> Readings:
        recording.require_phasors()
        recording = self._respelt(recording)
        names = dict.fromkeys(it.name for it in recording.channels)
        if absent := [name for it in self.ties for name in it.names if name not in names]:
            raise InvalidInputError(
                f"{recording.file} has no phasor {some_of(map(repr, absent))}; "
                + nearest(absent[0], names),
                "channel",
            )
        conversion = _Conversion(self, grid)
        readings = conversion.convert(recording)
        if wrong := [text for text, is_sure in conversion.watch.problems().items() if is_sure]:
            raise InvalidInputError(
                f"the channel map does not fit {recording.file}: {some_of(wrong)}", "point"
            )
        return readings

    def _respelt(self, recording: Recording) -> Recording:
        """With the map's own spelling of names that differ only in letter case or punctuation."""
        ours = {folded(name): name for it in self.ties for name in it.names}
        theirs = [folded(it.name) for it in recording.channels]
        counts = Counter(theirs)
        channels = [
            replace(it, name=ours.get(name, it.name)) if counts[name] == 1 else it
            for it, name in zip(recording.channels, theirs, strict=True)
        ]
        return replace(recording, channels=tuple(channels))


class _Conversion:
    """A map on one grid, through the frames of one source."""

    def __init__(self, channel_map: ChannelMap, grid: Grid | None) -> None:
        self.grid, self._ties, self._points = grid, channel_map.ties, channel_map.points
        self._base_mva = grid.base_mva if grid else BASE_MVA_WITHOUT_GRID
        self.watch = BaseWatch(self._points, self._base_mva)
        self._phases = PhaseWatch(self._points)
        self._scalings: list[Scaling] = []
        by_bus = _bases_kv(self._points, grid)
        by_bus |= {
            it.bus: it.base_kv for it in self._ties if it.base_kv and it.role is Role.VOLTAGE
        }
        self._bases_kv = [it.base_kv or by_bus[it.bus] for it in self._ties]

    def convert(self, recording: Recording) -> Readings:
        scaling = self._scaling(recording.channels)
        values_pu = np.empty((len(recording), len(self._points)), complex)
        frames = max(1, _BLOCK_VALUES // max(len(recording.channels), len(self._points)))
        for start in range(0, len(recording), frames):
            rows = slice(start, start + frames)
            block_pu, backward, unbalanced = scaling.apply(recording.phasors[rows])
            self._phases.screen(recording.time_s[rows], block_pu, unbalanced & ~backward)
            self.watch.screen(block_pu, backward)
            values_pu[rows] = block_pu
        problems = *self.watch.problems(), *self._phases.problems()
        return Readings(self._points, recording.time_s, values_pu, problems)

    def _scaling(self, channels: tuple[Channel, ...]) -> Scaling:
        for known in self._scalings:
            if known.channels is channels or known.channels == channels:
                known.channels = channels
                return known
        new = Scaling(self._ties, self._points, self._bases_kv, self._base_mva, channels)
        self._scalings = [new, *self._scalings][:_KEPT_SCALINGS]
        return new


def _bases_kv(points: tuple[Point, ...], grid: Grid | None) -> dict[int, float]:
    """By bus, and NaN where unknown. Refuses a point that the grid lacks."""
    buses = [it.bus for it in points]
    if grid is None:
        return dict.fromkeys(buses, math.nan)
    if ends := [(it.branch, it.bus) for it in points if it.role is Role.BRANCH]:
        branch_ids, bus_ids = np.array(ends, np.int64).T
        branch_rows(grid, (branch_ids, bus_ids))
    bases_kv = grid.buses.base_kv[grid.bus_rows(buses, "bus")]
    return dict(zip(buses, np.where(bases_kv > 0, bases_kv, np.nan).tolist(), strict=True))


def tie_text(tie: Tie) -> str:
    """One point of a map's file."""
    return "[[point]]\n" + to_table(tie)


def options_text(options: ReadOptions) -> list[str]:
    """The `file` table of a map's file, if it says anything."""
    return ["[file]\n" + to_table(options)] if options != ReadOptions() else []


def read_channel_map(path: Path | str) -> ChannelMap:
    """From TOML: a `[[point]]` table for each `Tie`, and a `[file]` table of `ReadOptions`."""
    path = Path(path)
    content = read_toml(path)
    try:
        refuse_unknown_keys(content, ["point", "file"])
        tables = content.get("point")
        if not tables or not isinstance(tables, list):
            raise InvalidInputError("no [[point]] is filled in", "point")
        ties = [from_table(Tie, it, f"point {number}") for number, it in enumerate(tables, 1)]
        return ChannelMap(tuple(ties), from_table(ReadOptions, content.get("file", {}), "[file]"))
    except InvalidInputError as error:
        raise InvalidInputError(f"{path.name}: {error}", error.field) from None


def as_recording(readings: Readings, grid: Grid | None) -> tuple[Recording, ChannelMap]:
    """As a PMU at each bus would send them, in volts to neutral and amperes; and the map back."""
    bases_kv = _bases_kv(readings.points, grid)
    base_mva = grid.base_mva if grid else BASE_MVA_WITHOUT_GRID
    order = {bus: number for number, bus in enumerate(bases_kv)}
    channels, ties, scales = [], [], []
    for role, bus, branch in readings.points:
        station = f"BUS{bus}" if len(f"BUS{bus}") <= _C37_NAME_LENGTH else f"PMU{order[bus]}"
        name = f"{station}:{_PHASOR_NAMES[role]}{'' if branch is None else branch}"
        quantity, unit = (
            (Quantity.VOLTAGE, "V") if role is Role.VOLTAGE else (Quantity.CURRENT, "A")
        )
        base_kv = bases_kv[bus] if bases_kv[bus] > 0 else _CHOSEN_BASE_KV
        channels.append(Channel(name, station, quantity, Phase.POSITIVE, unit))
        ties.append(Tie(role, bus, branch, name, unit=unit, base_kv=base_kv))
        scales.append(ties[-1].to_per_unit(unit, base_kv, base_mva))
    by_station = np.argsort([order[it.bus] for it in ties], kind="stable")
    phasors = (readings.values_pu / np.array(scales)).astype(np.complex64)[:, by_station]
    recording = Recording(tuple(channels[it] for it in by_station), readings.time_s, phasors)
    return recording, ChannelMap(tuple(ties))
