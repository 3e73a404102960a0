"""A pandapower network's lines, impedances and switches."""

import numpy as np

from gridward.arrays import Bools, Ints
from gridward.errors import some_of
from gridward.grid.draft import Draft
from gridward.grid.pandapower.frames import Frame, Net

_SWITCH_ANGLE = (2 + 1j) / abs(2 + 1j)
"""pandapower gives a switch's impedance an R/X of 2."""


def add_branches(draft: Draft, net: Net) -> None:
    """Add all but the transformers."""
    _add_lines(draft, net)
    _add_impedances(draft, net["impedance"])
    _add_bus_switches(draft, net["switch"])


def bus_ids(draft: Draft, elements: Frame, column: str = "bus") -> Ints:
    """A column of buses."""
    ids = elements[column]
    elements.refuse(~np.isin(ids, draft.buses.id), f"has an unknown {column}")
    return ids.astype(np.int64)


def labels(elements: Frame, suffix: str = "") -> list[str]:
    """Table and index, such as `line 4`."""
    return [f"{elements.name} {label}{suffix}" for label in elements.index.tolist()]


def is_closed(net: Net, kind: str, elements: Frame, bus: Ints) -> Bools:
    """Whether no open switch parts each element from a bus."""
    switches = net["switch"]
    is_open = (switches.text("et") == kind) & ~switches.flag("closed", True)
    opened = (switches["element"] + 1j * switches["bus"])[is_open]
    return ~np.isin(elements.index + 1j * bus, opened)


def _add_lines(draft: Draft, net: Net) -> None:
    lines = net["line"]
    start, end = bus_ids(draft, lines, "from_bus"), bus_ids(draft, lines, "to_bus")
    base_kv, length_km, parallel = (
        draft.base_kv(start),
        lines["length_km"],
        lines.get("parallel", 1),
    )
    base_ohm = base_kv**2 / draft.base_mva
    series_ohm = (lines["r_ohm_per_km"] + 1j * lines["x_ohm_per_km"]) * length_km / parallel
    shunt_scale = length_km * parallel * base_ohm
    half_g_pu = lines.get("g_us_per_km", 0) * 1e-6 * shunt_scale / 2 + 0j
    rating_mva = np.sqrt(3) * base_kv * lines.get("max_i_ka", 0) * lines.get("df", 1) * parallel
    from_closed, to_closed = (
        is_closed(net, "l", lines, bus) & draft.buses.in_service[draft.bus_rows(bus)]
        for bus in (start, end)
    )
    draft.add_branches(
        series_ohm / base_ohm,
        half_g_pu,
        half_g_pu,
        closed_ends=(from_closed, to_closed),
        from_bus=start,
        to_bus=end,
        b_pu=2 * np.pi * net.number("f_hz", 50.0) * lines["c_nf_per_km"] * 1e-9 * shunt_scale,
        rating_mva=np.where(rating_mva > 0, rating_mva, np.nan),
        name=labels(lines),
        in_service=lines.in_service,
    )


def _add_impedances(draft: Draft, links: Frame) -> None:
    scale = draft.base_mva / links["sn_mva"]
    forward, back = (links[f"r{way}_pu"] + 1j * links[f"x{way}_pu"] for way in ("ft", "tf"))
    from_shunt, to_shunt = (
        links.get(f"g{it}_pu", 0) + 1j * links.get(f"b{it}_pu", 0) for it in "ft"
    )
    draft.add_branches(
        (forward + back) / 2 * scale,
        from_shunt / scale,
        to_shunt / scale,
        from_bus=bus_ids(draft, links, "from_bus"),
        to_bus=bus_ids(draft, links, "to_bus"),
        name=labels(links),
        in_service=links.in_service,
    )
    if (uneven := links.index[links.in_service & ~np.isclose(forward, back, atol=0)]).size:
        draft.cannot_represent(f"impedance {some_of(uneven)} differs by direction, and is averaged")


def _add_bus_switches(draft: Draft, switches: Frame) -> None:
    rows = np.flatnonzero(switches.text("et") == "b")
    start, end = bus_ids(draft, switches)[rows], switches["element"][rows]
    draft.add_branches(
        switches.get("z_ohm", 0)[rows] * _SWITCH_ANGLE * draft.base_mva / draft.base_kv(start) ** 2,
        from_bus=start,
        to_bus=end,
        name=[f"switch {label}" for label in switches.index[rows].tolist()],
        in_service=switches.flag("closed", True)[rows],
    )
    draft.note_count(len(rows), "switches between buses are branches")
