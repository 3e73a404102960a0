"""MATPOWER case files."""

import numpy as np

from gridward.arrays import Bools, Floats
from gridward.errors import InvalidInputError, some_of
from gridward.grid.matfile import read_variables
from gridward.grid.mfile import interpret
from gridward.grid.model import Branches, Buses, Generators, Grid, Injections, Loads, Shunts

# Each table's leading columns, by MATPOWER's own names.
_COLUMNS = {
    "bus": "BUS_I BUS_TYPE PD QD GS BS BUS_AREA VM VA BASE_KV ZONE VMAX VMIN",
    "gen": "GEN_BUS PG QG QMAX QMIN VG MBASE GEN_STATUS PMAX PMIN PC1 PC2 QC1MIN QC1MAX "
    "QC2MIN QC2MAX RAMP_AGC RAMP_10 RAMP_30 RAMP_Q APF",
    "branch": "F_BUS T_BUS BR_R BR_X BR_B RATE_A RATE_B RATE_C TAP SHIFT BR_STATUS ANGMIN ANGMAX",
    "dcline": "DC_F_BUS DC_T_BUS DC_STATUS DC_PF DC_PT DC_QF DC_QT",
}
# Equipment that MatACDC, PowerModels and pandapower add to a case.
_EXTENSIONS = ("convdc", "dcconv", "svc", "ssc", "tcsc", "vsc", "branch_r_asym", "branch_x_asym")
_COLUMNS_NEEDED = {"bus": 10, "gen": 10, "branch": 11, "dcline": 7}
_BUS_TYPES = {"PQ": 1, "PV": 2, "REF": 3, "NONE": 4}
_CONSTANTS = _BUS_TYPES | {
    name: number for names in _COLUMNS.values() for number, name in enumerate(names.split(), 1)
}

Columns = dict[str, Floats]


def read_m_file(data: bytes, name: str = "") -> Grid:
    """Read a `.m` case."""
    return read_matpower(data.decode("utf-8-sig", errors="replace"), name)


def read_matpower(text: str, name: str = "") -> Grid:
    """Read the text of a `.m` case. Branches take their 1-based rows as ids."""
    fields = {"baseMVA", "bus_name", *_COLUMNS, *_EXTENSIONS}
    case = interpret(text, fields=fields, constants=_CONSTANTS)
    notes = [f"applied {statement}" for statement in case.conversions]
    return _grid(name, case.numbers, case.texts.get("bus_name"), notes)


def read_mat_file(data: bytes, name: str = "") -> Grid:
    """Read a `.mat` case: one structure such as `mpc`, or its fields as variables."""
    variables = read_variables(data)
    cases = {key: it for key, it in variables.items() if isinstance(it, dict) and "bus" in it}
    if len(cases) > 1 and "mpc" not in cases:
        raise InvalidInputError(f"it holds several cases, and none is mpc: {some_of(cases)}")
    case = cases.get("mpc") or next(iter(cases.values()), variables)
    numbers = {
        key: it.astype(float)
        for key, it in case.items()
        if isinstance(it, np.ndarray) and it.ndim == 2
    }
    names = case.get("bus_name")
    return _grid(name, numbers, [str(it) for it in names] if isinstance(names, list) else None, [])


def _grid(name: str, numbers: Columns, names: list[str] | None, notes: list[str]) -> Grid:
    for required in ("bus", "gen", "branch", "baseMVA"):
        if required not in numbers:
            raise InvalidInputError(f"not a MATPOWER case: it does not set mpc.{required}")
    if numbers["baseMVA"].size != 1:
        raise InvalidInputError("mpc.baseMVA must be one number")
    bus, gen, branch, dcline = (
        _named_columns(table, numbers.get(table, np.empty((0, 0)))) for table in _COLUMNS
    )
    if len(dcline["DC_STATUS"]):
        notes.append("DC lines are fixed injections, at the flows that the file stores")
    if names and len(names) != len(bus["BUS_I"]):
        notes.append(
            f"bus_name is left out: it has {len(names)} names for {len(bus['BUS_I'])} buses"
        )
        names = None
    buses = _buses(bus, names)
    return Grid(
        name=name,
        base_mva=numbers["baseMVA"].item(),
        buses=buses,
        loads=Loads(buses.id, bus["PD"], bus["QD"]).take((bus["PD"] != 0) | (bus["QD"] != 0)),
        shunts=Shunts(buses.id, bus["GS"], bus["BS"]).take((bus["GS"] != 0) | (bus["BS"] != 0)),
        generators=_generators(gen, bus),
        branches=_branches(branch, numbers.get("branch_g", np.zeros(1)).ravel()),
        injections=_dc_terminals(dcline),
        notes=tuple(notes),
        unrepresented=tuple(
            f"mpc.{it} is left out" for it in _EXTENSIONS if it in numbers and numbers[it].any()
        ),
    )


def _named_columns(table: str, values: Floats) -> Columns:
    needed = _COLUMNS_NEEDED[table]
    if values.size == 0:
        values = np.empty((0, needed))
    if values.shape[1] < needed:
        raise InvalidInputError(f"mpc.{table} has {values.shape[1]} columns; it needs {needed}")
    return dict(zip(_COLUMNS[table].split(), values.T, strict=False))


def _status(columns: Columns, name: str) -> Bools:
    if np.isnan(columns[name]).any():
        raise InvalidInputError(f"{name} is NaN in row {np.isnan(columns[name]).argmax() + 1}")
    return columns[name] > 0


def _buses(bus: Columns, names: list[str] | None) -> Buses:
    kind = bus["BUS_TYPE"]
    unknown = np.flatnonzero(~np.isin(kind, list(_BUS_TYPES.values())))
    if unknown.size:
        row = unknown[0]
        raise InvalidInputError(f"mpc.bus row {row + 1} has type {kind[row]:g}; types are 1 to 4")
    return Buses.from_columns(
        id=bus["BUS_I"],
        name=np.array(names or "", np.dtypes.StringDType()),
        base_kv=np.where(bus["BASE_KV"] > 0, bus["BASE_KV"], np.nan),
        area=bus["BUS_AREA"],
        is_slack=kind == _BUS_TYPES["REF"],
        vm_pu=bus["VM"],
        va_deg=bus["VA"],
        in_service=kind != _BUS_TYPES["NONE"],
    )


def _generators(gen: Columns, bus: Columns) -> Generators:
    load_bus_ids = bus["BUS_I"][bus["BUS_TYPE"] == _BUS_TYPES["PQ"]]
    return Generators.from_columns(
        bus=gen["GEN_BUS"],
        p_mw=gen["PG"],
        q_mvar=gen["QG"],
        p_min_mw=gen["PMIN"],
        p_max_mw=gen["PMAX"],
        q_min_mvar=gen["QMIN"],
        q_max_mvar=gen["QMAX"],
        regulates=~np.isin(gen["GEN_BUS"], load_bus_ids),
        setpoint_pu=gen["VG"],
        in_service=_status(gen, "GEN_STATUS"),
        base_mva=np.where(gen["MBASE"] > 0, gen["MBASE"], np.nan),
    )


def _branches(branch: Columns, g_pu: Floats) -> Branches:
    """`g_pu` is the conductance to ground, which pandapower's export adds."""
    tap_ratio = np.where(branch["TAP"] == 0, 1.0, branch["TAP"])
    if len(g_pu) not in (1, len(tap_ratio)):
        raise InvalidInputError("mpc.branch_g needs one value a branch")
    return Branches.from_columns(
        id=np.arange(1, len(branch["F_BUS"]) + 1),
        from_bus=branch["F_BUS"],
        to_bus=branch["T_BUS"],
        r_pu=branch["BR_R"],
        x_pu=branch["BR_X"],
        b_pu=branch["BR_B"],
        tap_ratio=tap_ratio,
        shift_deg=branch["SHIFT"],
        rating_mva=np.where(branch["RATE_A"] > 0, branch["RATE_A"], np.nan),
        in_service=_status(branch, "BR_STATUS"),
        from_g_pu=g_pu / 2 / tap_ratio**2,
        to_g_pu=g_pu / 2,
    )


def _dc_terminals(dcline: Columns) -> Injections:
    return Injections.from_columns(
        bus=np.concatenate([dcline["DC_F_BUS"], dcline["DC_T_BUS"]]),
        p_mw=np.concatenate([-dcline["DC_PF"], dcline["DC_PT"]]),
        q_mvar=np.concatenate([dcline["DC_QF"], dcline["DC_QT"]]),
        in_service=np.tile(_status(dcline, "DC_STATUS"), 2),
    )
