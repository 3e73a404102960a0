"""The operator's file of monitors. Only it can name a source."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gridward.errors import InvalidInputError, require_between, some_of
from gridward.monitoring.alarms import AlarmRules
from gridward.pmu.c37.concentrator import require_usable
from gridward.pmu.c37.source import Source
from gridward.pmu.channel_map import ChannelMap, read_channel_map
from gridward.pmu.toml_tables import from_table, read_toml, refuse_unknown_keys

MAX_MONITORS = 1000


@dataclass(frozen=True)
class MonitorConfig:
    """docs/monitoring.md describes each of these."""

    name: str
    channel_map: ChannelMap
    source: tuple[Source, ...]
    long_term_model: str = ""
    short_term_model: str = ""
    wait_s: float = 0.1
    alarms: AlarmRules = field(default_factory=AlarmRules)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]{1,64}", self.name, re.ASCII):
            raise InvalidInputError("a name is up to 64 letters, digits, and . _ -", "name")
        if not (self.long_term_model or self.short_term_model):
            raise InvalidInputError("name a long-term model, a short-term one, or both", "model")
        require_between("wait_s", self.wait_s, 0, self.alarms.data_lost_after_s / 2)
        require_usable(self.source, self.wait_s)


def read_monitors(path: Path) -> tuple[MonitorConfig, ...]:
    """From TOML, with a `[[monitor]]` table for each. Channel maps are found from its folder."""
    content = read_toml(path)
    try:
        refuse_unknown_keys(content, ["monitor"])
        tables = _tables(content, "monitor")
        require_between("the number of monitors", len(tables), 1, MAX_MONITORS)
        found = tuple(
            _monitor(it, path, f"monitor {number}") for number, it in enumerate(tables, 1)
        )
        if repeated := [name for name, n in Counter(it.name for it in found).items() if n > 1]:
            raise InvalidInputError(f"two monitors are called {some_of(repeated)}", "name")
    except InvalidInputError as error:
        raise InvalidInputError(f"{path.name}: {error}", error.field) from None
    return found


def _monitor(table: dict[str, Any], path: Path, where: str) -> MonitorConfig:
    if not isinstance(table.get("channel_map"), str):
        raise InvalidInputError(f"{where}: channel_map must name a file", "channel_map")
    sources = enumerate(_tables(table, "source"), 1)
    parts = {
        "channel_map": read_channel_map(path.parent / table["channel_map"]),
        "source": [from_table(Source, it, f"{where}, source {number}") for number, it in sources],
        "alarms": from_table(AlarmRules, table.get("alarms", {}), f"{where}, alarms"),
    }
    return from_table(MonitorConfig, table | parts, where)


def _tables(content: dict[str, Any], key: str) -> list[dict[str, Any]]:
    tables = content.get(key, [])
    if not (isinstance(tables, list) and all(isinstance(it, dict) for it in tables)):
        raise InvalidInputError(f"write each {key} as a table in double brackets", key)
    return tables
