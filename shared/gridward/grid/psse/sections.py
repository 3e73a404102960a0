"""A RAW file cut into its sections and records."""

import bisect
import re
from collections import defaultdict
from collections.abc import Sequence

from gridward.errors import InvalidInputError, TooLargeError
from gridward.grid.psse.fields import split_fields
from gridward.grid.psse.layout import VERSIONS, layout, sections
from gridward.grid.psse.records import Records

MAX_LINES = 3_000_000
MAX_LINE_CHARACTERS = 10_000
MAX_MULTI_TERMINAL_LINES = 1000

_END_OF_SECTION = re.compile(r"\s*0[,\s]*(?:$|/|(?<=\s)[A-Za-z])")
_END_OF_DATA = re.compile(r"\s*[Qq\x1a][,\s\x1a]*(?:$|/)")
_NOT_DATA = re.compile(r"[\s,]*(?:$|@!|/)")
_RECORD = re.compile(r"\s*[1-9']")
_SYSTEM_WIDE = re.compile(r"\s*[A-Za-z]{2}")
_VERSION_IN_COMMENT = re.compile(r"PSS\S{0,4}E[- ](\d\d)\b", re.IGNORECASE)
_OPTIONAL = ("GNE", "induction machine", "substation")
_OF_ONE_LINE = ("bus", "load", "fixed shunt", "generator", "branch", "switching device")
_FEW_FIELDS = 8
_POINTS_A_LINE = 6


class RawFile:
    """For each section, its records, each as the positions of its lines."""

    def __init__(self, data: bytes) -> None:
        self.lines = _lines(data)
        self._row = -1
        self._skip_comments()
        self.case = Records("case", layout("case", VERSIONS[0]), self.lines, [self._next("case")])
        self._row += 2
        self._skip_system_wide_data()
        self.version = self._version()
        self.groups: dict[str, list[Sequence[int]]] = defaultdict(list)
        self.missing_from = ""
        """The section before which the file ends without its closing Q, if it does."""
        self._read_sections()

    def records(self, kind: str, rows: Sequence[int] | None = None) -> Records:
        """The given lines as records of a kind; by default the first lines of its section."""
        rows = [group[0] for group in self.groups[kind]] if rows is None else rows
        return Records(kind, layout(kind, self.version), self.lines, rows)

    def continuations(self, section: str, kind: str, position: int) -> Records:
        """The line at one position of each record of a section."""
        return self.records(kind, [group[position] for group in self.groups[section]])

    def _version(self) -> int:
        """Files from before version 31 need not state it."""
        version = int(self.case.whole("REV")[0])
        if not version and (named := _VERSION_IN_COMMENT.search(self.lines[self.case.rows[0]])):
            version = int(named[1])
        if not version:
            has_bus_shunts = len(split_fields(self._peek())) in (10, 11)
            version = 30 if has_bus_shunts else 33
        if version not in VERSIONS:
            raise InvalidInputError(
                f"this is RAW version {version}; save it as version {VERSIONS[0]} to {VERSIONS[-1]}"
            )
        return version

    def _skip_system_wide_data(self) -> None:
        self._skip_comments()
        while _SYSTEM_WIDE.match(self._peek()):
            self._row += 1
            self._skip_comments()
        if _END_OF_SECTION.match(self._peek()):
            self._row += 1
            self._skip_comments()

    def _read_sections(self) -> None:
        starts = (line.lstrip()[:1] for line in self.lines)
        unusual = [row for row, first in enumerate(starts) if not "1" <= first <= "9"]
        unusual.append(len(self.lines))
        for section in sections(self.version):
            if section == "switching device" and not self._has_switching_devices():
                continue
            self._skip_comments()
            if not self._peek():
                self.missing_from = "" if section in _OPTIONAL else section
                return
            while not _END_OF_SECTION.match(line := self.lines[self._next_data(section)]):
                if _END_OF_DATA.match(line):
                    return
                self.groups[section].append([self._row, *self._rest_of_record(section, line)])
                if section in _OF_ONE_LINE:
                    run = range(self._row + 1, unusual[bisect.bisect(unusual, self._row)])
                    self.groups[section] += zip(run)
                    self._row += len(run)
        self._skip_comments()
        if _RECORD.match(self._peek()):
            self._refuse_order(self._row + 1, "comes after the last section")

    def _has_switching_devices(self) -> bool:
        """Other programs add this section, or leave it out, whatever the version."""
        comment = self.lines[self._row].upper()
        return "SWITCHING" in comment or (self.version >= 34 and "BEGIN TRANS" not in comment)

    def _refuse_order(self, row: int, problem: str) -> None:
        raise InvalidInputError(
            f"line {row + 1} {problem}: the sections are not those of version {self.version}"
        )

    def _rest_of_record(self, section: str, line: str) -> list[int]:
        match section:
            case "transformer":
                has_third = split_fields(line)[2:3] not in ([], [""], ["0"])
                return [self._next(section) for _ in range(4 if has_third else 3)]
            case "two-terminal DC" | "VSC DC":
                return [self._next_data(section) for _ in range(2)]
            case "multi-terminal DC":
                if len(self.groups[section]) >= MAX_MULTI_TERMINAL_LINES:
                    raise TooLargeError(
                        f"there are over {MAX_MULTI_TERMINAL_LINES:,} {section} lines"
                    )
                head = self.records(section, [self._row])
                count = sum(head.code(name, 1000)[0] for name in ("NCONV", "NDCBS", "NDCLN"))
                return [self._next_data(section) for _ in range(count)]
            case "correction" if self.version >= 34:
                return self._rest_of_table(split_fields(line)[1:])
            case "area" | "zone" | "transfer" | "owner" if len(split_fields(line)) > _FEW_FIELDS:
                # We do not read these, so equipment that slipped into them would be lost unseen.
                self._refuse_order(self._row, f"is not {section} data")
            case "GNE":
                return self._rest_of_user_model(split_fields(line))
            case "substation":
                return [row for _ in range(3) for row in self._through_end(section)]
        return []

    def _rest_of_table(self, fields: list[str]) -> list[int]:
        """A table goes on until a line is not full, or ends in a factor of 0."""
        rows = []
        while len(fields) == 3 * _POINTS_A_LINE and "".join(fields[-2:]).strip("0.+-Ee"):
            self._skip_comments()
            if "/" in self._peek() and _END_OF_SECTION.match(self._peek()):
                break
            rows.append(self._next("correction"))
            fields = split_fields(self.lines[rows[-1]])
        return rows

    def _rest_of_user_model(self, fields: list[str]) -> list[int]:
        """Its status, then its reals, integers and texts, ten to a line."""
        try:
            terminals = int(fields[2])
            counts = [int(field) for field in fields[3 + terminals : 6 + terminals]]
        except (IndexError, ValueError):
            raise InvalidInputError(f"line {self._row + 1} is not a GNE record") from None
        return [self._next("GNE") for _ in range(1 + sum(max(0, -(-it // 10)) for it in counts))]

    def _through_end(self, section: str) -> list[int]:
        rows = [self._next_data(section)]
        while not _END_OF_SECTION.match(self.lines[rows[-1]]):
            rows.append(self._next_data(section))
        return rows

    def _peek(self) -> str:
        return self.lines[self._row + 1] if self._row + 1 < len(self.lines) else ""

    def _skip_comments(self) -> None:
        while self._row + 1 < len(self.lines) and _NOT_DATA.match(self.lines[self._row + 1]):
            self._row += 1

    def _next_data(self, section: str) -> int:
        self._skip_comments()
        return self._next(section)

    def _next(self, section: str) -> int:
        """Within a record, an empty line stands for default values."""
        self._row += 1
        while self._row < len(self.lines) and self.lines[self._row].lstrip().startswith("@!"):
            self._row += 1
        if self._row >= len(self.lines):
            raise InvalidInputError(
                f"the file is cut short: it ends at line {len(self.lines)}, in the {section} data"
            )
        return self._row


def is_end_of_section(line: str) -> bool:
    """Whether a line is the 0 that closes a list of records."""
    return bool(_END_OF_SECTION.match(line))


def _lines(data: bytes) -> list[str]:
    text = data.decode("utf-8-sig", "surrogateescape")
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    if text.count("\n") > MAX_LINES:
        raise TooLargeError(f"a RAW file may have at most {MAX_LINES:,} lines")
    lines = text.rstrip().split("\n")
    if max(map(len, lines)) > MAX_LINE_CHARACTERS:
        row = next(row for row, line in enumerate(lines) if len(line) > MAX_LINE_CHARACTERS)
        raise InvalidInputError(f"line {row + 1} has over {MAX_LINE_CHARACTERS:,} characters")
    return lines
