"""A CGMES model's lines, switches and transformers, each as a pi section between two ratios."""

import math
from typing import NamedTuple

import numpy as np

from gridward.errors import InvalidInputError
from gridward.grid.cgmes.nodes import SWITCHES, Nodes, Port
from gridward.grid.cgmes.objects import NOTHING, Item, Model
from gridward.grid.cgmes.taps import Tap, tap_of
from gridward.grid.draft import Draft

LINES = ("ACLineSegment", "SeriesCompensator", "EquivalentBranch")


class _End(NamedTuple):
    port: Port
    ratio: complex
    shunt_pu: complex


class _Section(NamedTuple):
    name: str
    start: _End
    end: _End
    series_pu: complex
    in_service: bool
    b_pu: float = 0.0


def add_branches(draft: Draft, model: Model, nodes: Nodes, *, split: bool) -> None:
    """Add lines and switches, then transformers, each in the order of their names.

    `split` shares two windings' magnetising admittance between them, wherever it is given.
    """
    lines = (_line(draft, nodes, it) for it in _in_order(model, *LINES, *SWITCHES))
    sections = [line for line in lines if line]
    units = [
        (it, _windings(draft, model, nodes, it)) for it in _in_order(model, "PowerTransformer")
    ]
    starred = [(unit, windings) for unit, windings in units if len(windings) > 2]
    stars = draft.add_stars(
        np.array([windings[0][0].port.bus for _, windings in starred], np.int64),
        [unit.name for unit, _ in starred],
        [nodes.in_service(unit) for unit, _ in starred],
    )
    for unit, windings in units:
        if len(windings) == 2:
            (start, first_pu, first_tap), (end, second_pu, second_tap) = windings
            if split:
                half_pu = (start.shunt_pu + end.shunt_pu) / 2
                start, end = start._replace(shunt_pu=half_pu), end._replace(shunt_pu=half_pu)
            series_pu = second_tap.corrected(first_tap.corrected(first_pu + second_pu))
            sections.append(_Section(unit.name, start, end, series_pu, nodes.in_service(unit)))
    for (unit, windings), star in zip(starred, stars.tolist(), strict=True):
        centre = _End(Port(NOTHING, star, 1.0, True), 1, 0)
        for number, (end, leg_pu, tap) in enumerate(windings, 1):
            name = f"{unit.name} winding {number}"
            sections.append(
                _Section(name, end, centre, tap.corrected(leg_pu), nodes.in_service(unit))
            )
    starts, ends = [it.start for it in sections], [it.end for it in sections]
    ratios, shunts_pu = (
        (
            np.array([it[part] for it in starts], complex),
            np.array([it[part] for it in ends], complex),
        )
        for part in (1, 2)
    )
    draft.add_transformers(
        np.array([it.series_pu for it in sections], complex),
        ratios,
        shunts_pu,
        closed_ends=(
            np.array([it.port.connected for it in starts], bool),
            np.array([it.port.connected for it in ends], bool),
        ),
        from_bus=[it.port.bus for it in starts],
        to_bus=[it.port.bus for it in ends],
        b_pu=[it.b_pu for it in sections],
        rating_mva=[_rating_mva(model, it.start.port, it.end.port) for it in sections],
        name=[it.name for it in sections],
        in_service=[it.in_service for it in sections],
    )


def _in_order(model: Model, *kinds: str) -> list[Item]:
    return sorted(model.of_kind(*kinds), key=lambda it: (it.name, it.id))


def _line(draft: Draft, nodes: Nodes, line: Item) -> _Section | None:
    """On the base of its second bus, since the two differ at some borders."""
    ports, is_switch = nodes.ports(line), line.kind in SWITCHES
    if len(ports) != 2 or ports[0].bus == ports[1].bus:
        return None
    base_ohm = ports[1].base_kv ** 2 / draft.base_mva
    series_ohm = 0j if is_switch else complex(line.number("r", 0), line.number("x"))
    back_ohm = line.pair("r21", "x21")
    if back_ohm and not np.isclose(back_ohm, series_ohm) and nodes.in_service(line):
        draft.cannot_represent(f"{line} differs by direction, and is taken from its first end")
    half_g_pu = line.number("gch", 0) * base_ohm / 2
    return _Section(
        line.name,
        _End(ports[0], ports[1].base_kv / ports[0].base_kv, half_g_pu),
        _End(ports[1], 1, half_g_pu),
        series_ohm / base_ohm,
        nodes.is_closed(line) if is_switch else nodes.in_service(line),
        line.number("bch", 0) * base_ohm,
    )


def _windings(
    draft: Draft, model: Model, nodes: Nodes, unit: Item
) -> list[tuple[_End, complex, Tap]]:
    """Each with its impedance, in per unit of its rated voltage."""
    windings = []
    ends = model.referring("PowerTransformerEnd", "PowerTransformer", unit)
    for end in sorted(ends, key=lambda it: it.number("endNumber", 0)):
        port, rated_kv = nodes.port(model.follow(end, "Terminal")), end.number("ratedU")
        if rated_kv < 1e-3:
            raise InvalidInputError(f"{end} has no rated voltage")
        if port:
            base_ohm = rated_kv**2 / draft.base_mva
            tap = tap_of(draft, model, end, base_ohm)
            shunt_pu = complex(end.number("g", 0) * tap.g_scale, end.number("b", 0) * tap.b_scale)
            outer = _End(port, rated_kv / port.base_kv * tap.factor, shunt_pu * base_ohm)
            windings.append((outer, end.pair("r", "x") / base_ohm, tap))
    if len(windings) < 2 and nodes.in_service(unit):
        draft.cannot_represent(f"{unit} has under two connected windings, and is left out")
    return windings


def _rating_mva(model: Model, *ports: Port) -> float:
    """The least permanent limit at either end."""
    ratings = []
    for port in ports:
        per_unit = {"ApparentPowerLimit": 1.0, "ActivePowerLimit": 1.0}
        per_unit["CurrentLimit"] = math.sqrt(3) * port.base_kv / 1000
        equipment = model.follow(port.terminal, "ConductingEquipment")
        own = model.referring("OperationalLimitSet", "Terminal", port.terminal)
        is_line = equipment.kind in LINES
        shared = model.referring("OperationalLimitSet", "Equipment", equipment) if is_line else []
        ratings += [
            limit.number("value", limit.number("normalValue", 0)) * mva
            for limits in (*own, *shared)
            for kind, mva in per_unit.items()
            for limit in model.referring(kind, "OperationalLimitSet", limits)
            if _is_permanent(model.follow(limit, "OperationalLimitType"))
        ]
    return min((it for it in ratings if it > 0), default=math.nan)


def _is_permanent(kind: Item) -> bool:
    label = kind.values.get("limitType") or kind.values.get("kind") or kind.name
    return label.lower().endswith("patl")
