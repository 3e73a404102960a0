"""Drafts a channel map. What the names and the values do not settle is left to fill in."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, replace

from gridward.errors import some_of
from gridward.grid.model import Grid
from gridward.pmu.channel_map import options_text, tie_text
from gridward.pmu.files.options import ReadOptions
from gridward.pmu.inspection import sample_frames, usual_size
from gridward.pmu.phase_sets import PhaseSet, phase_sets
from gridward.pmu.places import Places
from gridward.pmu.readings import Point, Role
from gridward.pmu.recording import Channel, Phase, Quantity, Recording
from gridward.pmu.ties import PER_UNIT, VOLTS, Tie

_FITS_PU = (0.85, 1.18)
_LONE_PHASE = re.compile(r"(?:(?<![a-z])[vi]|phase[ _]?)([bc])(?:[lyz]?pm)?(?![a-z])", re.I)
_HEADING = """\
# A channel map. Check each point: a wrong bus gives a wrong verdict.
# To use one that is commented out, remove its single # signs and replace each ?.
"""


@dataclass(frozen=True)
class Draft:
    """The text of a map's file."""

    text: str
    ties: tuple[Tie, ...]
    """The points that are filled in."""
    left: int
    """How many are not."""


@dataclass(frozen=True)
class _Guess:
    """A tie whose `unknown` keys hold placeholders."""

    tie: Tie
    unknown: tuple[str, ...]
    remark: str
    channel: Channel


def draft_map(
    recording: Recording, grid: Grid | None = None, options: ReadOptions | None = None
) -> Draft:
    """Dead channels are left out."""
    recording.require_phasors()
    sample, places, channels = sample_frames(recording), Places(grid), recording.channels
    sized = [(it, usual_size(sample[:, it.columns[0]])) for it in phase_sets(channels, sample)]
    live = {found: size for found, size in sized if math.isfinite(size)}
    currents = {it: live[it] for it in live if channels[it.columns[0]].quantity is Quantity.CURRENT}
    guesses = _one_a_point(
        [_voltage(channels, it, live[it], places) for it in live if it not in currents]
    )
    by_station = defaultdict(list)
    for guess in guesses:
        by_station[guess.channel.station].append(guess)
    guesses += _one_a_point(
        [
            _current(channels, found, size, places, by_station[channels[found.columns[0]].station])
            for found, size in currents.items()
        ]
    )
    done, left = [it for it in guesses if not it.unknown], [it for it in guesses if it.unknown]
    parts = [_HEADING, *options_text(options or ReadOptions()), *map(_text, done + left)]
    return Draft("\n".join(parts), tuple(it.tie for it in done), len(left))


def _tie(channels: tuple[Channel, ...], found: PhaseSet, point: Point) -> Tie:
    first, *others = (channels[it] for it in found.columns)
    if others:
        return Tie(*point, phases=(first.name, others[0].name, others[1].name))
    lone = _LONE_PHASE.search(first.name.removeprefix(first.station))
    lags = lone and first.phase is Phase.UNKNOWN
    shift_deg = {"b": 120.0, "c": -120.0}[lone[1].lower()] if lone and lags else 0.0
    return Tie(*point, channel=first.name, shift_deg=shift_deg)


def _voltage(channels: tuple[Channel, ...], found: PhaseSet, size: float, places: Places) -> _Guess:
    channel = channels[found.columns[0]]
    buses, tie = places.buses(channel), _tie(channels, found, Point(Role.VOLTAGE, 0))
    tie = replace(tie, line_to_line=found.is_between_lines)
    units = [channel.unit] if channel.unit in (*VOLTS, PER_UNIT) else [*VOLTS, PER_UNIT]
    tried = [
        replace(tie, bus=bus, unit=unit, line_to_line=between)
        for bus in buses or [0]
        for unit in units
        for between in ([tie.line_to_line] if tie.phases or unit == PER_UNIT else [False, True])
        if unit == PER_UNIT or (buses and places.bases_kv.get(bus, math.nan) > 0)
    ]
    fits = [
        it
        for it in tried
        if _FITS_PU[0]
        < size * it.to_per_unit(it.unit or "", places.bases_kv.get(it.bus, 1.0), 1.0)
        < _FITS_PU[1]
    ]
    unknown = ["role"] if channel.quantity is Quantity.UNKNOWN and not fits else []
    remark = f"reads {size:,.6g} {channel.unit}".strip()
    if len(fits) == 1:
        return _Guess(fits[0], () if buses else ("bus",), remark, channel)
    tie = replace(tie, bus=buses[0] if buses else 0, unit=units[0])
    unknown += ["bus"] * (len(buses) != 1) + ["unit"] * (len(units) > 1)
    if tie.unit != PER_UNIT:
        unknown += ["line_to_line"] * (not tie.phases)
        unknown += ["base_kv"] * (not places.bases_kv or bool(buses))
        remark += f", which is {size * math.sqrt(3):,.6g} between lines if it is to neutral"
    if len(buses) > 1:
        remark += f"; its name fits buses {some_of(buses)}"
    return _Guess(tie, tuple(unknown or ["bus"]), remark, channel)


def _current(
    channels: tuple[Channel, ...],
    found: PhaseSet,
    size: float,
    places: Places,
    voltages: list[_Guess],
) -> _Guess:
    """`voltages` are its station's."""
    channel = channels[found.columns[0]]
    voltages = [it for it in voltages if not it.unknown] or voltages
    buses = {it.tie.bus for it in voltages if "bus" not in it.unknown} or places.buses(channel)
    bus = next(iter(buses)) if len(buses) == 1 else None
    point = places.current(channel, bus)
    # Volts go with amperes, but kilovolts go with either.
    units = {it.tie.unit for it in voltages if "unit" not in it.unknown}
    unit = channel.unit or ("A" if units == {"V"} else PER_UNIT if units == {PER_UNIT} else "")
    unit = "" if unit in VOLTS else unit
    tie = replace(_tie(channels, found, point or Point(Role.BRANCH, bus or 0, 0)), unit=unit or "A")
    unknown = ["unit"] * (not unit)
    remark = f"reads {size:,.6g} {channel.unit}".strip()
    if point is None:
        unknown += ["bus"] * (bus is None) + ["branch"]
        ends = [f"{it} to bus {far}" for it, far in places.branches[bus].items()] if bus else []
        remark += f"; the branches are {some_of(ends)}" * bool(ends)
        remark += '; or role = "load" or "generation", with no branch'
    elif unit != PER_UNIT and not places.bases_kv.get(point.bus, math.nan) > 0:
        unknown += ["base_kv"]
    return _Guess(tie, tuple(unknown), remark, channel)


def _one_a_point(guesses: list[_Guess]) -> list[_Guess]:
    """Three phases are preferred to their own positive sequence. Other rivals are left open."""
    rivals = defaultdict(list)
    for guess in guesses:
        if not guess.unknown:
            rivals[guess.tie.point].append(guess)

    def is_chosen(guess: _Guess) -> bool:
        alike = rivals[guess.tie.point]
        threes = [it for it in alike if it.tie.phases]
        return [guess] == (threes or alike)

    return [
        it
        if it.unknown or is_chosen(it)
        else replace(it, unknown=("bus",), remark=f"{it.remark}; another is also {it.tie.point}")
        for it in guesses
    ]


def _text(guess: _Guess) -> str:
    if not guess.unknown:
        return f"# {guess.remark}\n{tie_text(guess.tie)}"
    lines = tie_text(guess.tie).rstrip("\n").split("\n")
    lines = [it for it in lines if it.partition(" = ")[0] not in guess.unknown]
    lines += [f'{it} = "?"' if it in ("unit", "role") else f"{it} = ?" for it in guess.unknown]
    return f"## {guess.remark}\n" + "".join(f"# {it}\n" for it in lines)
