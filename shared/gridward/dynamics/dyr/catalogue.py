"""The names that a DYR file can hold, and the layout of each one's record."""

import functools
import re
from typing import NamedTuple

from gridward.dynamics.borrowed import BORROWED, CONVERTER
from gridward.dynamics.models import known_models
from gridward.dynamics.models.device import Load, Role

SUBSYSTEMS = ("BL", "OW", "ZN", "AR", "AL")
"""A load record covers a bus, an owner, a zone, an area or all. The first that has a load holds."""
_SUBSYSTEM = re.compile(rf"....({'|'.join(SUBSYSTEMS)})(?:DG)?(?:U\d)?")
_USER_WRITTEN = {f"{name[:-1]}U1": name for name in BORROWED if name.startswith("RE")}
_FAMILIES = {
    Role.MACHINE: "GEN(RO|SA|TP|TRA|DCO|QE).*",
    CONVERTER: r"REG[CF].*|WT\dG.*|PVGU.*|DERA.*",
    Role.EXCITER: r"(ES|EX)(AC|DC|ST|PIC|BAS|ELI|NI|URR).*|IEEE?[TX]\d.*|(AC|DC|ST)\d+[ABC].*|"
    "REXS.*|BBSEX.*|URST.*|UREX.*|CELIN.*|EMAC.*|MEXS.*",
    Role.GOVERNOR: ".*GOV.*|GAST.*|IEEEG.*|HYG.*|WS(IEG|HY).*|WPIDHY.*|TURCZT|TWDM.*|URGS.*|CRCMGV",
    Role.LOAD: "(CMLD|CLOD|CIMW).*",
}


class Layout(NamedTuple):
    """How a record is read."""

    model: str
    """Ours, or one that is borrowed from ANDES. Empty if it is unknown."""
    role: str
    """Empty if an unknown model's name does not tell."""
    names: list[str]
    subsystem: str = ""


@functools.cache
def layouts() -> dict[str, Layout]:
    """By a record's name."""
    found = {name: Layout(name, it.role, it.layout.split()) for name, it in BORROWED.items()}
    found |= {alias: found[name] for alias, name in _USER_WRITTEN.items()}
    for name, model in known_models().items():
        layout = Layout(name, model.ROLE, model.DYR.split())
        if issubclass(model, Load) and model.RECORD:
            found |= {model.RECORD.format(it): layout._replace(subsystem=it) for it in SUBSYSTEMS}
        elif model.DYR:
            found[name] = layout
    return found


@functools.lru_cache(1024)
def layout_of(name: str) -> Layout:
    """An unknown model's has only what its name tells."""
    if name in layouts():
        return layouts()[name]
    role = next((role for role, family in _FAMILIES.items() if re.fullmatch(family, name)), "")
    if role != Role.LOAD:
        return Layout("", role, [])
    subsystem = _SUBSYSTEM.fullmatch(name)
    return Layout("", role, [], subsystem[1]) if subsystem else Layout("", "", [])
