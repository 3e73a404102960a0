"""A case's devices, under ANDES's names and on its bases."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gridward.arrays import Complexes, Floats, Ints
from gridward.dynamics.bank import Bank
from gridward.dynamics.borrowed import (
    BORROWED,
    CONVERTER,
    CURRENT_CONTROL,
    PARENTS,
    PLANT_CONTROL,
)
from gridward.dynamics.case import Case
from gridward.dynamics.data import Devices
from gridward.dynamics.models.device import Role

_NO_LIMIT = 1e9
_TIE_PU = 1e-4
_ADDED_TO_LINES_PU = 1e-8 + 1e-8j  # by ANDES
Columns = dict[str, Any]
# ANDES takes these on the grid's base. Each is multiplied by that power of the unit's size.
_OF_CURRENT_CONTROL = {"Kqv": 1, "Iqh1": 1, "Iql1": 1, "Kvp": 1, "Kvi": 1, "Kqp": -1, "Kqi": -1}
_ON_THE_GRIDS_BASE = {
    "IEEEG1": {"UO": 1, "UC": 1},
    "IEESGO": {"K1": 1},
    "ESST3A": {"KI": -1, "XL": -1},
    "ESST4B": {"KI": -1, "XL": -1},
    "REGCA1": {"Rrpwr": 1, "Lvpl1": 1, "Khv": 1},
    "REECA1": _OF_CURRENT_CONTROL | {"Iqfrz": 1},
    "REECB1": _OF_CURRENT_CONTROL,
    "REPCA1": dict.fromkeys(("Qmax", "Qmin", "Ddn", "Dup", "femax", "femin"), 1)
    | dict.fromkeys(("Rc", "Xc", "Kc"), -1),
}


def add(system: Any, model: str, count: int, columns: Columns) -> None:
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


def add_devices(system: Any, case: Case) -> None:
    """A generator's are named by their role and its row."""
    size = np.zeros(len(case.grid.generators))
    for bank in case.machines:
        size[bank.devices.rows] = bank["size"]
    for devices in case.borrowed:
        size[devices.rows] = devices.parameters["rating_mva"] / case.grid.base_mva
    for bank in case.banks:
        model, special = _TRANSLATIONS.get(bank.model.NAME, (bank.model.NAME, lambda bank: {}))
        columns = _renamed(system, model, {it: bank[it] for it in bank.devices.parameters})
        columns |= special(bank) | _connections(system, case, bank)
        _add_rebased(system, model, bank.model.ROLE, bank.devices.rows, columns, size)
    for devices in case.borrowed:
        columns = _renamed(system, devices.model, devices.parameters)
        columns |= _borrowed(system, case, devices, size[devices.rows])
        role = BORROWED[devices.model].role
        _add_rebased(system, devices.model, role, devices.rows, columns, size)


def converters(case: Case) -> list[Devices]:
    """The generators that are not machines."""
    return [it for it in case.borrowed if BORROWED[it.model].role == CONVERTER]


def generation_pu(case: Case) -> Complexes:
    """Of the machines at each position."""
    total = np.zeros(len(case.network.bus_rows), complex)
    for bank in case.machines:
        np.add.at(total, case.positions(bank), bank.pair("start_p", "start_q"))
    return total


def _renamed(system: Any, model: str, parameters: Mapping[str, Floats]) -> Columns:
    """Most parameters have ANDES's name, less their unit and in another letter case."""
    theirs = {name.lower(): name for name in getattr(system, model).params}
    bare = {re.sub("_(per_s|pu|s|deg)$", "", name): it for name, it in parameters.items()}
    return {theirs[name]: it for name, it in bare.items() if name in theirs}


def _add_rebased(
    system: Any, model: str, role: str, rows: Ints, columns: Columns, size: Floats
) -> None:
    for name, power in _ON_THE_GRIDS_BASE.get(model, {}).items():
        columns[name] = columns[name] * size[rows] ** power
    if role != Role.LOAD:
        columns["idx"] = _names(role, rows)
    if role in PARENTS:
        parent, link = PARENTS[role]
        columns[link] = _names(parent, rows)
    getattr(system, model).config.allow_adjust = 0  # it would move a limit to suit itself
    add(system, model, len(rows), columns)


def _names(kind: str, rows: Ints) -> list[str]:
    return [f"{kind} {row}" for row in rows]


def _connections(system: Any, case: Case, bank: Bank) -> Columns:
    buses = case.positions(bank)
    if bank.model.ROLE is Role.MACHINE:
        return _machine(bank, generation_pu(case)[buses]) | {"bus": buses, "gen": buses}
    if bank.model.NAME == "ZIP":
        names = _names("load", bank.devices.rows)
        loads = {"idx": names, "bus": buses, "p0": bank["start_p"], "q0": bank["start_q"]}
        add(system, "PQ", len(bank), loads)
        return {"pq": names}
    return {"bus": buses} if bank.model.ROLE is Role.LOAD else {}


def _borrowed(system: Any, case: Case, devices: Devices, size: Floats) -> Columns:
    """A converter has a bus of its own, so that its plant's controller has a line to measure."""
    given, rows, role = devices.parameters, devices.rows, BORROWED[devices.model].role
    buses = case.schedule.positions(case.grid.generators.bus[rows])
    voltage, names = case.schedule.voltage_pu[buses], _names("plant", rows)
    current = (case.schedule.generator_pu[rows] / voltage).conj()
    inner = voltage + (1j * _TIE_PU + _ADDED_TO_LINES_PU) * current
    power = np.round(inner * current.conj(), 10)  # it divides by any P but an exact 0
    columns: Columns = {}
    if role == CONVERTER:
        at_rest = {"idx": names, "v0": abs(inner)}
        add(system, "Bus", len(rows), at_rest | {"a0": np.angle(inner)})
        add(system, "PV", len(rows), at_rest | {"bus": names, "p0": power.real, "q0": power.imag})
        add(system, "Line", len(rows), {"idx": names, "bus1": names, "bus2": buses, "x": _TIE_PU})
        columns = {"bus": names, "gen": names, "Sn": given["rating_mva"]}
    if role == PLANT_CONTROL:
        on_voltage = given["refflag"] != 0
        columns = {it: given[it.lower()] * np.where(on_voltage, size, 1) for it in ("Kp", "Ki")}
        errors = ("emax", "emin", "dbd1", "dbd2")
        columns |= {it: given[it] * np.where(on_voltage, 1, size) for it in errors}
        start = case.schedule.generator_pu[rows] / size  # its outputs are changes from this
        columns |= {it: given[it.lower()] - start.real for it in ("Pmax", "Pmin")}
        columns |= {it: given[it.lower()] - start.imag for it in ("Qmax", "Qmin")}
        columns |= {"line": names, "PLflag": 1}
    if role == CURRENT_CONTROL:
        columns = {it: given[it.lower()] - abs(voltage) for it in ("VMAX", "VMIN")}
        columns["Vref0"] = np.where(given["vref0"] == 0, abs(voltage), given["vref0"])
    if "vref1" in given:  # which only sets its Q reference here, to this less V
        columns["Vref1"] = abs(inner) + power.imag
    if "remote_bus" in given:
        remote = given["remote_bus"].astype(np.int64)
        columns["busr"] = [
            int(case.schedule.positions(it[None])[0]) if it else None for it in remote
        ]
    return columns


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


def _gensal(bank: Bank) -> Columns:
    """Without saturation, it is a round rotor whose slow q winding does nothing."""
    return _genrou(bank) | {"xq1": bank["xq_pu"]}


def _later_dc_exciter(bank: Bank) -> Columns:
    return _rotating(bank) | {"KF1": bank["kf"], "TF1": bank["tf_s"]}


def _esac1a(bank: Bank) -> Columns:
    ceiling = np.minimum(bank["vamax_pu"], bank["vrmax_pu"])
    floor = np.maximum(bank["vamin_pu"], bank["vrmin_pu"])
    return _rotating(bank) | {"VRMAX": ceiling, "VRMIN": floor}


def _rotating(bank: Bank) -> Columns:
    """ANDES takes its default points for no saturation."""
    saturates = bank["steepness"] > 0
    defaults = {"e1_pu": 0, "se1": 0, "e2_pu": 1, "se2": 1}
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
    "GENSAL": ("GENROU", _gensal),
    "SEXS": ("SEXS", lambda bank: {"TATB": bank["ta_over_tb"]}),
    "IEEET1": ("IEEET1", _rotating),
    "EXAC1": ("EXAC1", _rotating),
    "ESST4B": ("ESST4B", lambda bank: {"VGMAX": _NO_LIMIT}),
    # ANDES's namesakes of these lack the published limits or feedback. Its EXDC2 multiplies the
    # output by the speed, and its ESDC2A and EXAC1 have no transducer.
    **dict.fromkeys(("IEEEX1", "ESDC1A"), ("EXDC2", _later_dc_exciter)),
    **dict.fromkeys(("EXDC2", "ESDC2A"), ("ESDC2A", _later_dc_exciter)),
    "ESAC1A": ("EXAC1", _esac1a),
    "EXST1": ("ESST1A", lambda bank: {"KLR": 0, "TB1": 0, "TC1": 0}),
    "ZIP": ("ZIP", _zip),
    "MOTOR": ("Motor3", _motor),
}
