"""A case as an ANDES system. Only this module and `andes_engine` know of ANDES, which is GPL."""

import functools
import os
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import andes
import numpy as np

from gridward.arrays import Complexes, Floats
from gridward.dynamics.bank import Bank
from gridward.dynamics.case import NOWHERE, Case, Site
from gridward.dynamics.models.device import Role
from gridward.dynamics.spec import Fault
from gridward.grid.admittance import TIE_REACTANCE_PU

_FAULT_BUS = "fault"
_NO_LIMIT = 1e9
Columns = dict[str, Any]


def new_system(case: Case, fault: Fault, site: Site, start_s: float) -> Any:
    """Set up, and ready for its own power flow. Buses are named by their positions."""
    system = andes.System(default_config=True, no_output=True, pycode_path=_generated_code())
    system.config.mva, system.config.freq = case.grid.base_mva, case.dynamics.frequency_hz
    system.PQ.config.pq2z = 0  # or a low voltage would change a load in the power flow
    _add_buses(system, case)
    _add_branches(system, case, fault, site, start_s + fault.duration_s)
    for bank in case.banks:
        _add_bank(system, case, bank)
    if fault.duration_s:
        bus = _FAULT_BUS if site.bus == NOWHERE else site.bus
        times = {"tf": start_s, "tc": start_s + fault.duration_s}
        system.add("Fault", {"bus": bus, "xf": fault.reactance_pu, **times})
    system.setup()
    _seed_motors(system, case)
    return system


@functools.cache
def _generated_code() -> str:
    """ANDES writes Python for its models on first use. Processes that race to do so each finish."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gridward")
    folder = cache / f"andes-{andes.__version__}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            written = Path(scratch, "written")
            options = {"no_undill": True, "pycode_path": str(written / "pycode")}
            andes.System(default_config=True, no_output=True, **options).prepare(
                quick=True, nomp=True
            )
            with suppress(OSError):
                written.rename(folder)
        for name in [it for it in sys.modules if it.partition(".")[0] == "pycode"]:
            del sys.modules[name]  # or ANDES would reload them from the scratch folder
    return str(folder / "pycode")


def _add(system: Any, model: str, count: int, columns: Columns) -> None:
    """One device for each row of the columns, with the grid's base and frequency unless given."""
    usual = {"Sn": system.config.mva, "fn": system.config.freq}
    columns = {
        name: it for name, it in usual.items() if name in getattr(system, model).params
    } | columns
    rows = zip(
        *(np.broadcast_to(np.asarray(it, object), count) for it in columns.values()), strict=True
    )
    for row in rows:
        system.add(model, dict(zip(columns, row, strict=True)))


def _add_buses(system: Any, case: Case) -> None:
    """A bus with machines holds our voltage. All that has no device is one PQ load."""
    network, voltage, every = (
        case.network,
        case.schedule.voltage_pu,
        np.arange(len(case.network.bus_rows)),
    )
    _add(system, "Bus", len(every), {"idx": every, "v0": abs(voltage), "a0": np.angle(voltage)})
    shunt = network.wiring.shunt
    _add(system, "Shunt", len(every), {"bus": every, "g": shunt.real, "b": shunt.imag})

    generated, rest = _generation_pu(case), -network.outflow(voltage)
    for bank in case.banks:
        if bank.model.ROLE in (Role.MACHINE, Role.LOAD):
            np.subtract.at(rest, case.positions(bank), case.drawn_pu(bank))
    _add(system, "PQ", len(every), {"bus": every, "p0": rest.real, "q0": rest.imag})

    held = np.unique(case.machine_positions)
    island = network.topology.island[network.bus_rows[held]]
    is_slack = np.isin(np.arange(len(held)), np.unique(island, return_index=True)[1])
    for model, buses in (("Slack", held[is_slack]), ("PV", held[~is_slack])):
        columns = {"idx": buses, "bus": buses, "v0": abs(voltage[buses])}
        columns |= {"p0": generated[buses].real, "q0": generated[buses].imag}
        angles = {"a0": np.angle(voltage[buses])} if model == "Slack" else {}
        _add(system, model, len(buses), columns | angles)


def _generation_pu(case: Case) -> Complexes:
    total = np.zeros(len(case.network.bus_rows), complex)
    for bank in case.machines:
        np.add.at(total, case.positions(bank), bank.pair("start_p", "start_q"))
    return total


def _add_branches(system: Any, case: Case, fault: Fault, site: Site, cleared_s: float) -> None:
    lines, wiring = case.grid.branches.take(case.network.branch_rows), case.network.wiring
    is_tie = np.hypot(lines.r_pu, lines.x_pu) < TIE_REACTANCE_PU
    columns: Columns = {"bus1": wiring.start, "bus2": wiring.end, "r": lines.r_pu, "b": lines.b_pu}
    columns |= {"x": np.where(is_tie, TIE_REACTANCE_PU, lines.x_pu), "tap": lines.tap_ratio}
    columns["phi"] = np.radians(lines.shift_deg)
    for place in range(len(lines)):
        parts = [("Line", {name: values[place].item() for name, values in columns.items()})]
        if place == site.branch and site.bus == NOWHERE:
            parts = _cut_line(parts[0][1], fault.position)
            ends = case.schedule.voltage_pu[[wiring.start[place], wiring.end[place]]]
            between = ends @ [1 - fault.position, fault.position]
            system.add("Bus", {"idx": _FAULT_BUS, "v0": abs(between), "a0": np.angle(between)})
        at_ends = (
            (wiring.start[place], lines.from_g_pu[place], lines.from_b_pu[place]),
            (wiring.end[place], lines.to_g_pu[place], lines.to_b_pu[place]),
        )
        parts += [("Shunt", {"bus": int(bus), "g": g, "b": b}) for bus, g, b in at_ends if g or b]
        for model, values in parts:
            name = system.add(model, {"Sn": case.grid.base_mva, **values})
            if place == site.tripped:
                system.add("Toggle", {"model": model, "dev": name, "t": cleared_s})


def _cut_line(line: Columns, share: float) -> list[tuple[str, Columns]]:
    """Two lines, with the charging as shunts: ANDES 2.0 misreads unequal shunts on a line."""
    first = {"bus2": _FAULT_BUS, "r": share * line["r"], "x": share * line["x"], "b": 0}
    second = {"bus1": _FAULT_BUS, "r": line["r"] - first["r"], "x": line["x"] - first["x"]}
    return [
        ("Line", line | first),
        ("Line", {"bus2": line["bus2"], **second}),
        ("Shunt", {"bus": line["bus1"], "b": line["b"] / 2 / line["tap"] ** 2}),
        ("Shunt", {"bus": line["bus2"], "b": line["b"] / 2}),
    ]


def _add_bank(system: Any, case: Case, bank: Bank) -> None:
    """Most parameters have ANDES's name, less their unit and in another letter case."""
    model, special = _TRANSLATIONS.get(bank.model.NAME, (bank.model.NAME, lambda bank: {}))
    theirs = {name.lower(): name for name in getattr(system, model).params}
    bare = {re.sub("_(per_s|pu|s)$", "", name): name for name in bank.devices.parameters}
    columns: Columns = {
        theirs[short]: bank[name] for short, name in bare.items() if short in theirs
    }
    role, rows, buses = bank.model.ROLE, bank.devices.rows, case.positions(bank)
    if role is Role.MACHINE:
        columns |= _machine(bank, _generation_pu(case)[buses]) | {"bus": buses, "gen": buses}
    elif role is Role.STABILISER:
        columns["avr"] = [f"{Role.EXCITER} {row}" for row in rows]
    elif role is not Role.LOAD:
        columns["syn"] = [f"{Role.MACHINE} {row}" for row in rows]
        for name in {"UO", "UC"}.intersection(columns):  # which ANDES takes on the grid's base
            columns[name] *= case.memory[case.machine_slots(bank, "size")]
    elif model == "ZIP":
        names = [f"load {row}" for row in rows]
        loads = {"idx": names, "bus": buses, "p0": bank["start_p"], "q0": bank["start_q"]}
        _add(system, "PQ", len(bank), loads)
        columns["pq"] = names
    else:
        columns["bus"] = buses
    if role is not Role.LOAD:
        columns["idx"] = [f"{role} {row}" for row in rows]
    getattr(system, model).config.allow_adjust = 0  # it would move a limit to suit itself
    _add(system, model, len(bank), columns | special(bank))


def _machine(bank: Bank, at_bus_pu: Complexes) -> Columns:
    def share(own: Floats, total: Floats) -> Floats:
        return np.asarray(np.divide(own, total, out=np.zeros_like(own), where=total != 0), float)

    return {
        "Sn": bank["rating_mva"],
        "M": np.where(bank["h_s"] > 0, 2 * bank["h_s"], _NO_LIMIT),
        "gammap": share(bank["start_p"], at_bus_pu.real),
        "gammaq": share(bank["start_q"], at_bus_pu.imag),
    }


def _genrou(bank: Bank) -> Columns:
    saturates = bank["steepness"] > 0
    points = {
        "S10": np.where(saturates, bank["s10"], 0),
        "S12": np.where(saturates, bank["s12"], 1),
    }
    return {"xq2": bank["xd2_pu"], **points}


def _dc_exciter(bank: Bank) -> Columns:
    """ANDES takes its default points for no saturation."""
    saturates, defaults = bank["steepness"] > 0, {"e1_pu": 0, "se1": 0, "e2_pu": 1, "se2": 1}
    return {
        name.removesuffix("_pu").upper(): np.where(saturates, bank[name], default)
        for name, default in defaults.items()
    }


def _zip(bank: Bank) -> Columns:
    columns: Columns = {}
    for part in "pq":
        power, current = 100 * bank[f"{part}_power_share"], 100 * bank[f"{part}_current_share"]
        columns |= {f"k{part}p": power, f"k{part}i": current, f"k{part}z": 100 - power - current}
    return columns


def _motor(bank: Bank) -> Columns:
    """ANDES's torque is (c1 + c2 + c3) - (c2 + 2 c3) s + c2 s^2, on the grid's base."""
    constant, linear, square = (
        bank["size"] * bank["load_torque"] * bank[f"{name}_torque"]
        for name in ("constant", "linear", "square")
    )
    third = (linear + square) / 2
    torque = {"c1": constant + linear - third, "c2": square, "c3": third}
    rotor = {"rr1": bank["rr_pu"], "xr1": bank["xr_pu"], "Hm": bank["h_s"]}
    return {"Sn": bank["size"] * bank["base_mva"], **rotor, **torque}


_TRANSLATIONS: dict[str, tuple[str, Callable[[Bank], Columns]]] = {
    "GENROU": ("GENROU", _genrou),
    "SEXS": ("SEXS", lambda bank: {"TATB": bank["ta_over_tb"]}),
    "IEEET1": ("IEEET1", _dc_exciter),
    # ANDES's IEEEX1 and EXST1 have other limits than the published ones. EXDC2 differs only in
    # multiplying its output by the speed.
    "IEEEX1": ("EXDC2", lambda it: _dc_exciter(it) | {"KF1": it["kf"], "TF1": it["tf_s"]}),
    "EXST1": ("ESST1A", lambda bank: {"KLR": 0, "TB1": 0, "TC1": 0}),
    "ZIP": ("ZIP", _zip),
    "MOTOR": ("Motor3", _motor),
}


def _seed_motors(system: Any, case: Case) -> None:
    """ANDES's power flow would start them at standstill, from where it diverges or crashes."""
    if not case.motors:
        return
    slip, flux, voltage, power = (
        np.concatenate([of(bank) for bank in case.motors])
        for of in (
            lambda bank: bank["slip"],
            lambda bank: bank.pair("flux_real", "flux_imag"),
            lambda bank: bank.pair("v_real", "v_imag"),
            case.drawn_pu,
        )
    )
    # Its d and q parts are those of the phasor turned by a right angle.
    flux, voltage, current = 1j * flux, 1j * voltage, 1j * (power / voltage).conj()
    torque = (flux * current.conj()).real
    seeds = {"slip": slip, "e1d": flux.real, "e1q": flux.imag, "te": torque, "tm": torque}
    seeds |= {"vd": voltage.real, "vq": voltage.imag, "Id": current.real, "Iq": current.imag}
    seeds |= {"p": power.real, "q": power.imag}
    unseeded = system.PFlow.init

    def seeded() -> Any:
        started = unseeded()
        for name, values in seeds.items():
            vector = system.dae.x if name in system.Motor3.states else system.dae.y
            vector[getattr(system.Motor3, name).a] = values
        system.vars_to_models()
        return started

    system.PFlow.init = seeded
