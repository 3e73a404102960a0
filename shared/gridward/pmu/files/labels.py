"""Which of a file's signals are the two halves of a phasor, going by their names and units."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gridward.pmu.files.limits import MAX_NAME_LENGTH, require_at_most
from gridward.pmu.files.options import AngleUnit
from gridward.pmu.recording import Channel, Quantity

_NO_UNIT = "-"
_SPELLINGS = {
    "V": "v volt volts vrms vln vll",
    "kV": "kv kvrms kilovolts kvln kvll",
    "A": "a amp amps ampere amperes arms",
    "kA": "ka karms kiloamps",
    "pu": "pu perunit",
    # The last is a degree sign that was not saved as UTF-8.
    AngleUnit.DEGREES: "deg degs degree degrees ° º â° \ufffd",
    AngleUnit.RADIANS: "rad rads radian radians",
    "s": "s sec secs second seconds",
    "ms": "ms msec millis millisecond milliseconds",
    "us": "us µs μs usec micros microsecond microseconds",
    "ns": "ns nsec nanos nanosecond nanoseconds",
    "other": "hz hz/s mhz w kw mw var kvar mvar va kva mva mv ma % unit units",
    _NO_UNIT: "-",
}
_UNITS = {it: unit for unit, spellings in _SPELLINGS.items() for it in spellings.split()}
_POINT_NUMBER = re.compile(r"^\[\d+\] (?=.)")
_BRACKETED = re.compile(r" ?[\[({]([^\[\](){} ,]*)[^\[\](){}]{0,12}[\])}]")
_UNIT_WORDS = re.compile(
    # Not the kV of `Oak 230 kV`, nor the V or A of `Bus 4 V` and `Phase A`.
    r"[ _](?:1[1356][0258]|[23][23478][05]|[457][06][05]|161|6[69])[ _]kv$"
    r"|[ _/.:-](?:in )?([a-z]{2,12}|p\.u\.)$|(?<=mag)_([va])$"
    r"|(?:(?<=[vi][ma])|(?<=mag)|(?<=ang)|(?<=ude)|(?<=gle))[ _](k[va]|pu|deg|rad)(?=[ _])",
    re.I,
)
_QUANTITY_OF_UNIT = dict.fromkeys(["V", "kV"], Quantity.VOLTAGE)
_QUANTITY_OF_UNIT |= dict.fromkeys(["A", "kA"], Quantity.CURRENT)
_QUANTITY = re.compile(
    r"(volt|spannung|tensi?[oa])|(curr|strom|corr)"
    r"|(?<![a-z])(?:([vu])|(i))(?:[abcprst]?[abcng]?|pos|neg|load|gen|bus|[abc]?[lyz]?pm|mag|ph)(?![a-z])"
    r"|(?<![a-z0-9])(?:(l)|(c))[123]$|:[a-z]{3}(?:(v)|(i))$",
    re.I,
)

_SIZE = r"magnitudes?|magnitud|magn?|amplitude|ampl?|rms|abs|m[oó]dulo|mod|betrag"
_ANGLE = (
    r"ph(?:ase|asor)?[ _.-]?ang(?:le)?|angles?|[aá]ngulo|ang|ph?ase|fase|phi|pha?|theta|arg|winkel"
    r"|[∠θφδ]|delta"
)


class Label(NamedTuple):
    """A signal's name, and the usual spelling of any unit that is stated with it."""

    text: str
    unit: str = ""
    station: str = ""

    @property
    def is_angle(self) -> bool:
        """Whether its unit says so."""
        return self.unit in tuple(AngleUnit)


class Pair(NamedTuple):
    """The positions of a magnitude and its angle, or of a real and an imaginary part."""

    first: int
    second: int
    is_polar: bool
    name: str


class _Rule(NamedTuple):
    """Two names pair if they are alike once these patterns are cut from them."""

    first: str
    second: str
    is_polar: bool = True
    keeps_name: bool = False


_RULES = (
    # Before the next, because a column called Phase may hold A, B or C.
    _Rule(_SIZE, r"ph(?:ase|asor)?[ _.-]?ang(?:le)?|angles?|ang"),
    _Rule(_SIZE, _ANGLE),
    _Rule(r"real|re", r"imaginary|imag|img|im", is_polar=False),
    # openPDC's SHELBY-PM1:V and SHELBY-PA1:VH.
    _Rule(r"(?<=-p)m(?P<kept>\d+).*", r"(?<=-p)a(?P<kept>\d+).*", keeps_name=True),
    # And its SHELBY-BUS1:ABBV and SHELBY-BUS1:ABBVH.
    _Rule(r"(?P<kept>:[a-z]{0,3}[vi])$", r"(?P<kept>:[a-z]{0,3}[vi])h$"),
    _Rule(r"(?:(?<=[vi])p)?m(?![a-z])|m(?=bus)", r"(?:(?<=[vi])p)?a(?![a-z])|a(?=bus)"),
    _Rule(r"(?<=[vi_ .\d])r(?![a-z])", r"(?<=[vi_ .\d])i(?![a-z])", is_polar=False),
    _Rule(rf"{_SIZE}|$", rf"{_ANGLE}|$"),
    _Rule(rf"(?:voltage|volts?|v|u)[ _]?(?:{_SIZE}|m(?![a-z]))?", _ANGLE, keeps_name=True),
)


def unit_named(text: str) -> str:
    """The usual spelling, or nothing if the text is no unit."""
    return _UNITS.get(re.sub(r"[\s.\[\]()_]", "", text).lower(), "")


def label_of(text: str, unit: str = "", station: str = "") -> Label:
    """Takes a unit out of a name."""
    require_at_most(len(text), MAX_NAME_LENGTH, "characters in a name")
    text, unit = _POINT_NUMBER.sub("", text.strip()), unit_named(unit)
    for match in [*reversed(list(_BRACKETED.finditer(text))), *_UNIT_WORDS.finditer(text)]:
        found = unit_named(match[match.lastindex or 0])
        is_phase = match[0].strip() == "(A)" and match.end() < len(text)
        if found and not is_phase and (found != "other" or match.re is _BRACKETED):
            text, unit = (text[: match.start()] + text[match.end() :]).strip(), found
            break
    return Label(text, "" if unit == _NO_UNIT else unit, station)


def words(text: str) -> tuple[str, ...]:
    """A name's runs of letters and of digits, in lower case."""
    return tuple(re.findall(r"[^\W\d_]+|\d+", text.casefold()))


def folded(text: str) -> str:
    """What stays of a name when its letter case and punctuation change."""
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words(text)))


def pair_up(labels: Sequence[Label]) -> list[Pair]:
    """In the order of their first halves."""
    free = {
        at: it for at, it in enumerate(labels) if it.unit not in ("other", "s", "ms", "us", "ns")
    }
    pairs: list[Pair] = []

    def take(pair: Pair) -> None:
        pairs.append(pair)
        del free[pair.first], free[pair.second]

    for rule in _RULES:
        if rule is _RULES[-1]:
            for pair in list(_neighbours(free)):
                take(pair)
        for pair in _matches(rule, free):
            take(pair)
    return sorted(pairs)


def channel_of(name: str, label: Label) -> Channel:
    """From a pair's name and the label of its first half."""
    said = [it.lastindex or 0 for it in _QUANTITY.finditer(label.text)]
    by_name = (Quantity.CURRENT, Quantity.VOLTAGE)[said[-1] % 2] if said else Quantity.UNKNOWN
    unit = label.unit if label.unit in (*_QUANTITY_OF_UNIT, "pu") else ""
    station = label.station or (name.partition(":")[0] if ":" in name else "")
    return Channel(name or "phasor", station, _QUANTITY_OF_UNIT.get(unit, by_name), unit=unit)


def numbered(names: Sequence[str]) -> list[str]:
    """Names that repeat get `#2` and so on."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        while seen[name]:
            seen[name] += 1
            name = f"{name} #{seen[name]}"
        seen[name] += 1
        unique.append(name)
    return unique


def _matches(rule: _Rule, free: dict[int, Label]) -> Iterator[Pair]:
    """The caller takes each pair out of `free`."""
    seconds: dict[str, deque[int]] = defaultdict(deque)
    for at, label in free.items():
        if label.is_angle == rule.is_polar or not label.unit:
            for rest in _cuts(rule.second, label.text):
                if label.is_angle or rest != label.text:
                    seconds[folded(rest)].append(at)
    for at, label in list(free.items()) if seconds else ():
        if label.is_angle:
            continue
        for rest in _cuts(rule.first, label.text):
            waiting = seconds.get(folded(rest), deque())
            while waiting and waiting[0] not in free:
                waiting.popleft()
            if at in free and waiting and waiting[0] != at:
                name = label.text if rule.keeps_name else rest
                yield Pair(at, waiting[0], rule.is_polar, _tidy(name))


def _cuts(pattern: str, text: str) -> list[str]:
    """The text without each of its last few matches, the last first."""
    return [
        text[: it.start()] + it.groupdict().get("kept", "") + text[it.end() :]
        for it in reversed(list(re.finditer(pattern, text, re.I))[-4:])
    ]


def _neighbours(free: dict[int, Label]) -> Iterator[Pair]:
    """A bare `Angle` belongs to the voltage or current on its left."""
    for at, label in free.items():
        before = free.get(at - 1)
        is_bare = re.fullmatch(rf"(?:{_ANGLE})(?:\.\d+)?", label.text, re.I)
        if before and not before.is_angle and (is_bare or (label.is_angle and not label.text)):
            name = _tidy([*_cuts(_SIZE, before.text), before.text][0])
            if channel_of(name, before).quantity is not Quantity.UNKNOWN:
                yield Pair(at - 1, at, True, name)


def _tidy(name: str) -> str:
    name = re.sub(r"\(\)|\[\]|\|", "", name)
    return re.sub(r"([ _.:-])[ _.:-]+", r"\1", name).strip(" _.:-/")
