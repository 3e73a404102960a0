"""A pandapower network's buses, and what is connected to one bus."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridward.arrays import Floats
from gridward.errors import some_of
from gridward.grid.devices import Terminal, as_tables
from gridward.grid.draft import Draft
from gridward.grid.model import Buses, Generators, Grid, Injections, Shunts
from gridward.grid.pandapower.branches import add_branches, bus_ids
from gridward.grid.pandapower.frames import Frame, Net
from gridward.grid.pandapower.transformers import add_transformers, at_step

# Not the network's own `sn_mva`, which is usually 1.
_BASE_MVA = 100.0
_READ = {"load", "asymmetric_load", "motor", "ward", "xward", "shunt", "storage", "dcline"}
_READ |= {"gen", "sgen", "asymmetric_sgen", "ext_grid", "line", "impedance", "trafo", "trafo3w"}
_HEATING_OPTIONS = ("tdpf", "consider_line_temperature")


def from_pandapower(net: Mapping[str, Any]) -> Grid:
    """Convert a `pandapowerNet`, as `runpp` models it by default. Buses keep their indices."""
    with np.errstate(all="ignore"):
        return _convert(Net(net), str(net.get("name") or ""))


def read_pandapower_json(data: bytes, name: str = "") -> Grid:
    """Read a file that `pandapower.to_json` wrote."""
    return _convert(Net.from_json(data), name)


def _convert(net: Net, name: str) -> Grid:
    draft = Draft(name, _BASE_MVA, _buses(net))
    draft.frequency_hz = net.number("f_hz", 50.0)
    add_branches(draft, net)
    add_transformers(draft, net)
    _add_loads(draft, net)
    _add_generators(draft, net)
    _add_shunts(draft, net)
    for kind in ("ward", "xward"):
        _add_wards(draft, net[kind])
    _add_ward_sources(draft, net["xward"])
    _add_dc_lines(draft, net["dcline"])
    _report_the_rest(draft, net)
    return draft.finish()


def _buses(net: Net) -> Buses:
    buses, results, grids, units = net["bus"], net["res_bus"], net["ext_grid"], net["gen"]
    ids, held = buses.index, grids["bus"][grids.in_service]
    angles = Frame("ext_grid", list(held), {"va": grids.get("va_degree", 0)[grids.in_service]})
    buses.refuse(buses["vn_kv"] <= 0, "has no vn_kv")
    return Buses.from_columns(
        id=ids,
        name=buses.text("name"),
        base_kv=buses["vn_kv"],
        is_slack=np.isin(ids, [*held, *units["bus"][units.in_service & units.flag("slack")]]),
        vm_pu=results.at(ids, "vm_pu", 1.0),
        va_deg=angles.at(ids, "va", results.at(ids, "va_degree", 0.0)),
        in_service=buses.in_service,
    )


def _power_mva(elements: Frame) -> Any:
    """An unbalanced element's three phases are added up."""
    phases = ["_a", "_b", "_c"] if elements.name.startswith("asymmetric") else [""]
    total = sum(elements[f"p{it}_mw"] + 1j * elements.get(f"q{it}_mvar", 0) for it in phases)
    return total * elements.get("scaling", 1)


def _add_loads(draft: Draft, net: Net) -> None:
    motors, storage = net["motor"], net["storage"]
    motor_mw = motors["pn_mech_mw"] * motors["loading_percent"] / motors["efficiency_percent"]
    motor_mva = (
        motor_mw * motors.get("scaling", 1) * (1 + 1j * np.tan(np.arccos(motors["cos_phi"])))
    )
    demands = [(net[kind], _power_mva(net[kind])) for kind in ("load", "asymmetric_load")]
    for loads, total in (*demands, (motors, motor_mva)):
        current, impedance = (
            total.real * loads.get(f"const_{it}_p_percent", both) / 100
            + 1j * total.imag * loads.get(f"const_{it}_q_percent", both) / 100
            for it in "iz"
            for both in [loads.get(f"const_{it}_percent", 0)]
        )
        power, bus = total - current - impedance, bus_ids(draft, loads)
        draft.add_loads(power, current, impedance, bus=bus, in_service=loads.in_service)
    drawn = _power_mva(storage)
    draft.add(Injections(bus_ids(draft, storage), -drawn.real, -drawn.imag, storage.in_service))
    unbalanced = len(net["asymmetric_load"]) + len(net["asymmetric_sgen"])
    draft.note_count(unbalanced, "unbalanced loads and generators are the sums of their phases")
    draft.note_count(len(storage), "storage units are fixed injections")


def _add_generators(draft: Draft, net: Net) -> None:
    for kind in ("ext_grid", "gen", "sgen", "asymmetric_sgen"):
        units, results, regulates = net[kind], net[f"res_{kind}"], "sgen" not in kind
        power = results.at(units.index, "p_mw", 0) if kind == "ext_grid" else _power_mva(units)
        q_min, q_max = _reactive_limits_mvar(net, units, power.real)
        draft.add(
            Generators.from_columns(
                bus=bus_ids(draft, units),
                p_mw=power.real,
                q_mvar=results.at(units.index, "q_mvar", 0) if regulates else power.imag,
                p_min_mw=units.get("min_p_mw", np.minimum(power.real, 0)),
                p_max_mw=units.get("max_p_mw", np.inf if regulates else np.maximum(power.real, 0)),
                q_min_mvar=q_min,
                q_max_mvar=q_max,
                regulates=regulates,
                setpoint_pu=units.get("vm_pu", 1),
                in_service=units.in_service,
                base_mva=np.where(units.get("sn_mva", 0) > 0, units.get("sn_mva", 0), np.nan),
            )
        )


def _reactive_limits_mvar(net: Net, units: Frame, p_mw: Floats) -> tuple[Floats, Floats]:
    limits = units.get("min_q_mvar", -np.inf), units.get("max_q_mvar", np.inf)
    curves, ids = net["q_capability_curve_table"], units.get("id_q_capability_characteristic", -1)
    owners, *columns = (
        curves[it] for it in ("id_q_capability_curve", "p_mw", "q_min_mvar", "q_max_mvar")
    )
    order = np.lexsort((columns[0], owners))
    starts, stops = (np.searchsorted(owners[order], it) for it in (ids, ids + 0.5))
    for row in np.flatnonzero(units.flag("reactive_capability_curve") & (starts < stops)):
        points, *sides = (column[order[starts[row] : stops[row]]] for column in columns)
        for limit, side in zip(limits, sides, strict=True):
            limit[row] = np.interp(p_mw[row], points, side)
    return limits


def _add_shunts(draft: Draft, net: Net) -> None:
    shunts = net["shunt"]
    bus, step = bus_ids(draft, shunts), shunts.get("step", 1)
    scale = (draft.base_kv(bus) / shunts.get("vn_kv", draft.base_kv(bus))) ** 2
    table, by_table = net["shunt_characteristic_table"], shunts.flag("step_dependency_table")
    p_mw, q_mvar = (
        scale * at_step(table, shunts, by_table, step, name, shunts.get(name, 0) * step)
        for name in ("p_mw", "q_mvar")
    )
    draft.add(Shunts(bus, p_mw, -q_mvar, shunts.in_service))


def _add_wards(draft: Draft, wards: Frame) -> None:
    bus = bus_ids(draft, wards)
    draft.add(Injections(bus, -wards["ps_mw"], -wards["qs_mvar"], wards.in_service))
    draft.add(Shunts(bus, wards["pz_mw"], -wards["qz_mvar"], wards.in_service))
    draft.note_count(len(wards), "ward equivalents are fixed injections and shunts")


def _add_ward_sources(draft: Draft, wards: Frame) -> None:
    bus, names = bus_ids(draft, wards), [f"xward {label}" for label in wards.index]
    angle_deg = draft.buses.va_deg[draft.bus_rows(bus)]
    inner = draft.add_inner_buses(
        bus, name=names, in_service=wards.in_service, vm_pu=wards["vm_pu"], va_deg=angle_deg
    )
    series_pu = (wards["r_ohm"] + 1j * wards["x_ohm"]) * _BASE_MVA / draft.base_kv(bus) ** 2
    draft.add_branches(series_pu, from_bus=bus, to_bus=inner, name=names)
    draft.add(Generators.from_columns(bus=inner, p_max_mw=0.0, setpoint_pu=wards["vm_pu"]))
    draft.note_count(len(wards), "extended wards add a bus, a branch and a reactive source")


def _add_dc_lines(draft: Draft, lines: Frame) -> None:
    sent_mw, is_forward = abs(lines["p_mw"]), lines["p_mw"] > 0
    received_mw = sent_mw * (1 - lines.get("loss_percent", 0) / 100) - lines.get("loss_mw", 0)
    for end, sends in (("from", is_forward), ("to", ~is_forward)):
        bus, p_mw = bus_ids(draft, lines, f"{end}_bus"), np.where(sends, -sent_mw, received_mw)
        low, high = lines.get(f"min_q_{end}_mvar", -np.inf), lines.get(f"max_q_{end}_mvar", np.inf)
        setpoint_pu = lines[f"vm_{end}_pu"]
        terminals = [
            Terminal("", bus[row], complex(p_mw[row]), 0, (low[row], high[row]), setpoint_pu[row])
            for row in np.flatnonzero(lines.in_service)
        ]
        for table in as_tables(terminals):
            draft.add(table)
    draft.note_count(len(lines), "DC lines carry fixed power, and their ends regulate voltage")


def _report_the_rest(draft: Draft, net: Net) -> None:
    for kind, frame in net.frames.items():
        is_element = "in_service" in frame and ("bus" in frame or "from_bus" in frame)
        if is_element and kind not in _READ and frame.in_service.any():
            draft.cannot_represent(
                f"{kind:.40} {some_of(frame.index[frame.in_service])} is left out"
            )
    draft.note_count(net["controller"].in_service.sum(), "controllers are not run")
    options = net.settings.get("user_pf_options")
    if isinstance(options, dict) and options:
        draft.note(f"power-flow options are ignored: {some_of(map(ascii, options))}")
        if any(options.get(name) for name in _HEATING_OPTIONS):
            draft.cannot_represent("lines' resistances are not corrected for temperature")
