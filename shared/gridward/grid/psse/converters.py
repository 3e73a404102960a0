"""A RAW file's DC lines, FACTS devices, induction machines and user models."""

from collections.abc import Sequence

import numpy as np

from gridward.arrays import Floats
from gridward.grid.devices import Terminal
from gridward.grid.draft import Draft
from gridward.grid.model import OWN_BUS
from gridward.grid.psse.columns import bus_ids
from gridward.grid.psse.fields import split_fields
from gridward.grid.psse.records import Records
from gridward.grid.psse.sections import RawFile

_BY_POWER, _BY_CURRENT = 1, 2
_HOLDS_DC_VOLTAGE, _HOLDS_POWER = 1, 2
_SCHEDULED_FLOW, _BYPASSED, _FIXED_IMPEDANCE = 1, 2, 3
_CLOSE_SHARE, _ROUGH_SHARE = 0.02, 0.15
"""How far a stored power may be from the one that a schedule gives."""
_USUAL_BRIDGE_Q_SHARE = 0.5
_LOSS_ITERATIONS = 8


def add_converters(draft: Draft, raw: RawFile) -> None:
    """Add every device in service."""
    _add_line_commutated(draft, raw)
    _add_voltage_source(draft, raw)
    for group in raw.groups["multi-terminal DC"]:
        _add_multi_terminal(draft, raw, group)
    _add_facts(draft, raw.records("FACTS"))
    _add_induction_machines(draft, raw.records("induction machine"))
    for first, second, *_ in raw.groups["GNE"]:
        if split_fields(raw.lines[second])[:1] != ["0"]:
            draft.cannot_represent(f"the user-written (GNE) device on line {first + 1} is left out")


def _add_line_commutated(draft: Draft, raw: RawFile) -> None:
    lines = raw.records("two-terminal DC")
    mode, order, r_ohm = lines.code("MDC", _BY_CURRENT), lines["SETVL"], lines["RDC"]
    held_kv, compounding_ohm = lines["VSCHD"], lines["RCOMP"]
    # A positive order is met at the rectifier, and a negative one at the inverter.
    beyond_ohm = np.where(order > 0, r_ohm, 0.0) - compounding_ohm
    by_power_ka = 2 * abs(order) / (held_kv + np.sqrt(held_kv**2 + 4 * beyond_ohm * abs(order)))
    current_ka = np.where(mode == _BY_POWER, by_power_ka, abs(order) / 1000)
    inverter_kv = held_kv - current_ka * compounding_ohm
    lines.refuse((mode > 0) & ~(inverter_kv > 0), "no DC voltage meets the schedule")
    for position, sign, dc_kv in ((1, 1, inverter_kv + current_ka * r_ohm), (2, -1, inverter_kv)):
        ends = raw.continuations("two-terminal DC", "converter", position)
        bus = bus_ids(draft, ends)
        vm_pu = draft.buses.vm_pu[draft.bus_rows(bus)]
        p_mw = (sign * dc_kv + 2 * ends["N"] * ends["RC"] * current_ka) * current_ka
        q_mvar = abs(p_mw) * _reactive_shares(ends, vm_pu, abs(p_mw) / current_ka, current_ka)
        usual = np.median(q_mvar, axis=0)
        is_guess = ~np.isfinite(usual) | (ends["XCAP"] > _CLOSE_SHARE * ends["XC"])
        usual = np.where(np.isfinite(usual), usual, _USUAL_BRIDGE_Q_SHARE * abs(p_mw))
        close = _CLOSE_SHARE * abs(p_mw)
        low = np.where(is_guess, -abs(p_mw), -q_mvar.max(axis=0) - close)
        high = np.where(is_guess, 0.0, -q_mvar.min(axis=0) + close)
        draft.terminals += [
            Terminal(
                f"DC line {name}",
                bus[row],
                -complex(p_mw[row], usual[row]),
                close[row],
                (low[row], high[row]),
                is_guess=is_guess[row],
            )
            for row, name in enumerate(lines.text("NAME").tolist())
            if mode[row] and current_ka[row]
        ]


def _reactive_shares(ends: Records, vm_pu: Floats, dc_kv: Floats, current_ka: Floats) -> Floats:
    """Q over P of six-pulse bridges: at the least firing angle, the stored tap, and the most."""
    bridges = ends["N"]
    open_kv = 3 * np.sqrt(2) / np.pi * bridges * vm_pu * ends["EBAS"] * ends["TR"] / ends["TAP"]
    overlap_kv = 3 / np.pi * bridges * ends["XC"] * current_ka
    at_tap = np.arccos(np.minimum((dc_kv + overlap_kv) / open_kv, 1))
    start = np.array([np.radians(ends["ANMN"]), at_tap, np.radians(ends["ANMX"])])
    end = np.arccos(np.cos(start) * (dc_kv - overlap_kv) / (dc_kv + overlap_kv))
    end = np.maximum(end, start + 1e-6)
    reactive = 2 * (end - start) + np.sin(2 * start) - np.sin(2 * end)
    return np.asarray(reactive / (np.cos(2 * start) - np.cos(2 * end)))


def _add_voltage_source(draft: Draft, raw: RawFile) -> None:
    lines = raw.records("VSC DC")
    ends = [raw.continuations("VSC DC", "VSC converter", position) for position in (1, 2)]
    kind, order, fixed_kw, per_amp_kw, least_kw = (
        np.array([end[name] for end in ends])
        for name in ("TYPE", "DCSET", "ALOSS", "BLOSS", "MINLOSS")
    )
    is_on, holds_power = (lines["MDC"] > 0) & (kind > 0), kind == _HOLDS_POWER
    is_given = holds_power.all(axis=0)
    is_link = is_on.all(axis=0) & ~is_given
    held_kv = (order * (kind == _HOLDS_DC_VOLTAGE)).sum(axis=0)
    is_sound = (holds_power.sum(axis=0) == 1) & (held_kv > 0)
    lines.refuse(is_link & ~is_sound, "one converter must hold the DC voltage, and one the power")
    current_ka = np.zeros(len(lines))
    for _ in range(_LOSS_ITERATIONS):
        loss_mw = np.maximum(fixed_kw / 1000 + per_amp_kw * abs(current_ka), least_kw / 1000)
        ordered_mw = ((order + loss_mw) * holds_power).sum(axis=0)
        current_ka = np.where(is_link, ordered_mw / (held_kv - current_ka * lines["RDC"]), 0.0)
    p_mw = np.where(holds_power & (is_link | is_given), order, -held_kv * current_ka - loss_mw)
    for end, end_mw, end_is_on in zip(ends, p_mw, is_on, strict=True):
        bus, regulated = bus_ids(draft, end), _regulated_buses(draft, end)
        mode, target, q_min, q_max = end.code("MODE", 2), end["ACSET"], end["MINQ"], end["MAXQ"]
        q_mvar = np.where(mode == 1, 0, end_mw * np.sqrt(np.maximum(1 - target**2, 0)) / target)
        draft.terminals += [
            Terminal(
                f"DC line {name}",
                bus[row],
                complex(end_mw[row], np.clip(q_mvar[row], q_min[row], q_max[row])),
                _CLOSE_SHARE * abs(end_mw[row]),
                (q_min[row], q_max[row]) if mode[row] == 1 else None,
                target[row] if mode[row] == 1 else None,
                regulated[row],
            )
            for row, name in enumerate(lines.text("NAME").tolist())
            if end_is_on[row]
        ]


def _add_multi_terminal(draft: Draft, raw: RawFile, group: Sequence[int]) -> None:
    """Without the DC network's losses. The converters that hold the voltage take the balance."""
    line = raw.records("multi-terminal DC", group[:1])
    mode = line.code("MDC", _BY_CURRENT)[0]
    if not mode:
        return
    ends = raw.records("multi-terminal converter", group[1 : 1 + line.whole("NCONV")[0]])
    bus, order = bus_ids(draft, ends), ends["SETVL"]
    holds_voltage = np.isin(bus, [line["VCONV"][0], line["VCONVN"][0]])
    held_kv = abs(order[holds_voltage]).max(initial=0)
    p_mw = -order * ~holds_voltage * (held_kv / 1000 if mode == _BY_CURRENT else 1)
    p_mw[holds_voltage] = -p_mw.sum() / max(holds_voltage.sum(), 1)
    draft.terminals += [
        Terminal(
            f"multi-terminal DC line {line.text('NAME')[0]}",
            at,
            complex(power, -_USUAL_BRIDGE_Q_SHARE * abs(power)),
            _ROUGH_SHARE * abs(power),
            (-abs(power), 0.0),
            is_guess=True,
        )
        for at, power in zip(bus.tolist(), p_mw.tolist(), strict=True)
    ]


def _add_facts(draft: Draft, devices: Records) -> None:
    mode, start, is_series = devices.code("MODE", 8), bus_ids(draft, devices), devices["J"] != 0
    end, regulated = abs(devices.whole("J")), _regulated_buses(draft, devices)
    devices.refuse(is_series & ~np.isin(end, draft.buses.id), "J names no bus")
    names, setpoint_pu = np.strings.add("FACTS device ", devices.text("NAME")), devices["VSET"]
    # SHMX is a current, given as the power at 1 pu.
    most_mvar = abs(devices["SHMX"]) * draft.buses.vm_pu[draft.bus_rows(start)]
    flow_mva = devices["PDES"] + 1j * devices["QDES"]
    is_branch = is_series & np.isin(mode, [_BYPASSED, _FIXED_IMPEDANCE])
    for row in np.flatnonzero(mode):
        name, most, flow = str(names[row]), most_mvar[row], flow_mva[row]
        if most and (is_branch[row] or not is_series[row]):
            held = setpoint_pu[row], regulated[row]
            draft.terminals.append(Terminal(name, start[row], 0j, 0.0, (-most, most), *held))
        elif is_series[row] and mode[row] == _SCHEDULED_FLOW:
            reach = most + abs(flow)
            draft.terminals += [
                Terminal(name, start[row], -flow, 0.0, (-reach, reach), is_guess=True),
                Terminal(name, end[row], flow, is_guess=True),
            ]
        elif is_series[row] and not is_branch[row]:
            draft.cannot_represent(f"{name}, in mode {mode[row]}, is left out")
    series_pu = np.where(mode == _BYPASSED, 0, devices["SET1"] + 1j * devices["SET2"])
    draft.add_branches(
        series_pu[is_branch],
        from_bus=start[is_branch],
        to_bus=end[is_branch],
        name=names[is_branch],
    )


def _add_induction_machines(draft: Draft, machines: Records) -> None:
    bus, p_mw = bus_ids(draft, machines), machines["PSET"]
    size_mva = np.maximum(abs(p_mw), machines["MBASE"])
    draft.terminals += [
        Terminal(
            f"the induction machine at bus {bus[row]}",
            bus[row],
            -complex(p_mw[row], _USUAL_BRIDGE_Q_SHARE * abs(p_mw[row])),
            _ROUGH_SHARE * abs(p_mw[row]),
            (-size_mva[row], 0.0),
            is_guess=True,
        )
        for row in np.flatnonzero(machines.code("STAT", 1))
    ]


def _regulated_buses(draft: Draft, devices: Records) -> list[int]:
    named = devices.whole("REG")
    buses: list[int] = np.where(np.isin(named, draft.buses.id), named, OWN_BUS).tolist()
    return buses
