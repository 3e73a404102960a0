"""Columns and signals that say whether phasors are good."""

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from gridward.arrays import Bools, Ints
from gridward.pmu.c37.decoding import BAD_STAT
from gridward.pmu.files.labels import folded, words
from gridward.pmu.files.options import unsettled

_OPC_GOOD = range(192, 220)
_GOOD = re.compile(r"(good|ok|okay|normal|valid|healthy|locked|synced|trigger|none|true|yes)\b.*|")
_BAD = re.compile(
    r"bad|invalid|error|suspect|question|uncertain|fail|lost|timeout|missing|false|unlock|unsync|\bnot?\b"
)
_FILLERS = {"word", "flag", "flags", "code", "data", "is", "value", "bits"}
_HALVES = {"mag", "magnitude", "ang", "angle"}


class Kind(Enum):
    """How a status is written when it is a number."""

    STAT = auto()
    QUALITY = auto()
    VALID = auto()
    INVALID = auto()


_ENDINGS = {
    Kind.QUALITY: r"qual(?:ity)?[ _]?(?:flags?|code)?",
    Kind.STAT: r"stat(?:us)?[ _]?(?:word|flags?|code)?|flags|(?<![a-z])sf",
    Kind.INVALID: r"invalid|questionable|(?:data|pmu)[ _]?error|(?<![a-z])bad",
    Kind.VALID: r"valid|present|(?<![a-z])(?:is)?(?:good|ok)",
}


def status_named(text: str) -> tuple[Kind, tuple[str, ...]] | None:
    """If the name is a status's: its kind, and the words that start the names that it is about."""
    for kind, ending in _ENDINGS.items():
        if match := re.search(rf"(?:{ending})$", text, re.I):
            about = tuple(it for it in words(text[: match.start()]) if it not in _FILLERS | _HALVES)
            return kind, () if about == ("pmu",) else about
    return None


def governed(statuses: Sequence[tuple[str, ...]], names: Sequence[str]) -> list[Ints]:
    """For each status, the positions of the names that start with its words."""
    by_start: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for at, name in enumerate(names):
        parts = tuple(it for it in words(name) if it not in _FILLERS)
        for length in range(len(parts) + 1):
            by_start[parts[:length]].append(at)
    return [np.array(by_start.get(it, []), np.int64) for it in statuses]


class Status:
    """Judges one column."""

    def __init__(self, kind: Kind, name: str, good: str | None) -> None:
        self._kind, self._name, self._good = kind, name, good
        self._is_hex = self._is_opc = self._is_understood = False

    def is_bad(self, texts: list[str], codes: Ints) -> Bools:
        """From a block's distinct texts, and which of them each row has."""
        texts = [re.sub(r"[.,]0+$", "", it.lower()) for it in texts]
        if self._good is not None and self._kind in (Kind.STAT, Kind.QUALITY):
            return np.array([folded(it) != folded(self._good) for it in texts])[codes]
        self._is_hex |= any(re.fullmatch(r"0[\da-f]{3}|[\da-f]000", it) for it in texts)
        self._is_opc |= "192" in texts
        bad = np.array(list(map(self._is_bad, texts)))[codes]
        usual = np.bincount(codes).argmax()
        self._is_understood |= self._has_meaning(texts[usual]) or 2 * bad.sum() <= len(bad)
        if not self._is_understood:
            raise unsettled(
                f"it is ambiguous whether '{texts[usual][:60]}' in '{self._name}' is good",
                "good_quality",
                "CODE",
            )
        return np.asarray(bad)

    def _has_meaning(self, text: str) -> bool:
        if self._kind in (Kind.VALID, Kind.INVALID) or _BAD.search(text):
            return True
        return self._number(text) is not None and (self._kind is Kind.STAT or self._is_opc)

    def _is_bad(self, text: str) -> bool:
        number = {"true": 1, "yes": 1, "false": 0, "no": 0}.get(text, self._number(text))
        if self._kind in (Kind.VALID, Kind.INVALID) and number is not None:
            return bool(number) == (self._kind is Kind.INVALID)
        if number is None or text.isalpha():
            return bool(_BAD.search(text) or not _GOOD.fullmatch(text))
        if self._kind is Kind.STAT:
            return bool(number & BAD_STAT)
        return number not in _OPC_GOOD if self._is_opc else number != 0

    def _number(self, text: str) -> int | None:
        is_hex = self._is_hex or re.fullmatch(r"0x[\da-f]+|[\da-f]{2} [\da-f]{2}", text)
        try:
            return int(text[:20].replace(" ", ""), 16 if is_hex else 10)
        except ValueError:
            return None


def is_bad_signal(kind: Kind, values: np.ndarray) -> Bools:
    """For a status that is a signal among the others. It says nothing where it is missing."""
    numbers = np.nan_to_num(values, posinf=-1, neginf=-1).clip(-1, 2**32).astype(np.int64)
    if kind is Kind.STAT:
        return np.asarray(numbers & BAD_STAT != 0)
    return np.asarray(values == 0 if kind is Kind.VALID else numbers != 0)
