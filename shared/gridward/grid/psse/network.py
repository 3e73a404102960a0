"""A RAW file's buses, loads, machines, shunts and lines."""

import numpy as np

from gridward.arrays import Ints
from gridward.errors import InvalidInputError, some_of
from gridward.grid.draft import Draft
from gridward.grid.model import (
    OWN_BUS,
    Branches,
    Buses,
    Generators,
    Grid,
    Injections,
    Loads,
    Shunts,
)
from gridward.grid.psse.columns import branch_names, bus_ids, rating_mva, unit_ids
from gridward.grid.psse.converters import add_converters
from gridward.grid.psse.records import Records
from gridward.grid.psse.sections import RawFile
from gridward.grid.psse.substations import check_substations
from gridward.grid.psse.transformers import add_transformers
from gridward.grid.ties import PSSE_TIE_PU
from gridward.grid.topology import Topology

_LOAD_BUS, _GENERATOR_BUS, _SWING_BUS, _ISOLATED_BUS = 1, 2, 3, 4
_LIMITS_BY_POWER_FACTOR, _FIXED_POWER_FACTOR, _INFEED = 2, 3, 4
_IDLE = "machines at load buses are out of service, as in PSS/E"


def read_raw(data: bytes, name: str = "") -> Grid:
    """Read a RAW file. Branches are numbered from 1 in its order, and named by their buses."""
    raw = RawFile(data)
    if raw.missing_from and not raw.groups["branch"] + raw.groups["transformer"]:
        raise InvalidInputError(f"the file is cut short: it has no {raw.missing_from} data")
    grid = _convert(raw, name, load_buses_generate=False)
    if not (grid.unrepresented and any(it.startswith(_IDLE) for it in grid.notes)):
        return grid
    # PSS/E ignores a machine at a load bus, and other programs do not. A stored solution tells.
    other = _convert(raw, name, load_buses_generate=True)
    return other if len(other.unrepresented) < len(grid.unrepresented) else grid


def _convert(raw: RawFile, name: str, *, load_buses_generate: bool) -> Grid:
    records = raw.records("bus")
    kinds = abs(records.code("IDE", _ISOLATED_BUS, -2))
    draft = Draft(name, float(raw.case["SBASE"][0]), _buses(records, kinds))
    draft.frequency_hz = float(raw.case["BASFRQ"][0]) or None
    draft.tie_pu = PSSE_TIE_PU
    if raw.missing_from:
        draft.cannot_represent(f"the file ends, without a Q, before its {raw.missing_from} data")
    _add_loads(draft, raw.records("load"), records)
    _add_generators(draft, raw.records("generator"), kinds, load_buses_generate)
    _add_shunts(draft, raw, records)
    _add_lines(draft, raw.records("branch"))
    _add_lines(draft, raw.records("switching device"))
    add_transformers(draft, raw)
    _add_missing_swing_machines(draft)
    add_converters(draft, raw)
    check_substations(draft, raw)
    return draft.finish()


def _buses(records: Records, kinds: Ints) -> Buses:
    ids = records.whole("I")
    repeated = np.ones(len(ids), bool)
    repeated[np.unique(ids, return_index=True)[1]] = False
    records.refuse(repeated, "the bus number is repeated")
    return Buses.from_columns(
        id=ids,
        name=records.text("NAME"),
        base_kv=np.where(records["BASKV"] > 0, records["BASKV"], np.nan),
        area=records.whole("AREA"),
        is_slack=kinds == _SWING_BUS,
        vm_pu=records["VM"],
        va_deg=records["VA"],
        in_service=kinds != _ISOLATED_BUS,
    )


def _add_loads(draft: Draft, loads: Records, buses: Records) -> None:
    bus, in_service = bus_ids(draft, loads), loads.code("STAT", 1) == 1
    rows = draft.bus_rows(bus)
    groups = {
        name.lower(): np.where(own != 0, own, buses.whole(name)[rows])
        for name in ("AREA", "ZONE", "OWNER")
        for own in [loads.whole(name)]
    }
    draft.add_loads(
        power_mva=loads["PL"] + 1j * loads["QL"],
        current_mva=loads["IP"] + 1j * loads["IQ"],
        # YQ is a susceptance, so an inductive load's is negative.
        impedance_mva=loads["YP"] - 1j * loads["YQ"],
        bus=bus,
        in_service=in_service,
        unit=unit_ids(loads),
        **groups,
    )
    p_mw, q_mvar = loads["DGENP"], loads["DGENQ"]
    generates = in_service & (loads["DGENF"] > 0) & ((p_mw != 0) | (q_mvar != 0))
    draft.add(Injections(bus, p_mw, q_mvar).take(generates))
    draft.note_count(generates.sum(), "loads' distributed generators are fixed injections")


def _add_generators(
    draft: Draft, units: Records, bus_kinds: Ints, load_buses_generate: bool
) -> None:
    bus, in_service = bus_ids(draft, units), units.code("STAT", 1) == 1
    kind, mode = bus_kinds[draft.bus_rows(bus)], units.code("WMOD", _INFEED)
    if in_service.any() and (kind[in_service] == _LOAD_BUS).all():
        kind = np.where(kind == _LOAD_BUS, _GENERATOR_BUS, kind)
        draft.note("every machine is at a load bus, so bus types are ignored and machines regulate")
    at_load_bus = in_service & (kind == _LOAD_BUS)
    draft.verify_at(bus[at_load_bus], "a machine at a load bus")
    if load_buses_generate:
        draft.note_count(at_load_bus.sum(), "machines at load buses are fixed injections")
    else:
        draft.note_count(at_load_bus.sum(), _IDLE)
        in_service &= ~at_load_bus
    p_mw, factor = units["PG"], np.where(units["WPF"] == 0, 1.0, units["WPF"])
    at_factor_mvar = p_mw * np.sqrt(np.maximum(1 - factor**2, 0)) / factor
    q_max = np.where(mode == _LIMITS_BY_POWER_FACTOR, abs(at_factor_mvar), units["QT"])
    q_min = np.where(mode == _LIMITS_BY_POWER_FACTOR, -abs(at_factor_mvar), units["QB"])
    is_fixed = (kind == _LOAD_BUS) | (mode >= _FIXED_POWER_FACTOR) | (q_min > q_max)
    remote = abs(units.whole("IREG"))
    # PSS/E falls back on the machine's own bus, too.
    is_remote = np.isin(remote, draft.buses.id[bus_kinds < _SWING_BUS]) & (remote != bus)
    draft.add(
        Generators.from_columns(
            bus=bus,
            p_mw=p_mw,
            q_mvar=np.where(mode == _FIXED_POWER_FACTOR, at_factor_mvar, units["QG"]),
            p_min_mw=units["PB"],
            p_max_mw=units["PT"],
            q_min_mvar=np.minimum(q_min, q_max),
            q_max_mvar=np.maximum(q_min, q_max),
            regulates=~is_fixed | (kind == _SWING_BUS),
            regulated_bus=np.where(is_remote & (kind != _SWING_BUS), remote, OWN_BUS),
            setpoint_pu=np.where(units["VS"] == 0, 1.0, units["VS"]),
            reactive_share=units["RMPCT"] / 100,
            in_service=in_service,
            unit=unit_ids(units),
            base_mva=np.where(units["MBASE"] > 0, units["MBASE"], draft.base_mva),
            source_r_pu=units["ZR"],
            source_x_pu=units["ZX"],
            step_up_r_pu=units["RT"],
            step_up_x_pu=units["XT"],
        )
    )
    draft.note_count((in_service & (units["VS"] == 0)).sum(), "machines with a VS of 0 hold 1 pu")
    draft.note_count((in_service & (q_min > q_max)).sum(), "machines with QB over QT hold their QG")


def _add_missing_swing_machines(draft: Draft) -> None:
    """Where the machines meet the load, one of them is the slack, and none need be made up."""
    buses, units, loads = draft.buses, draft.joined(Generators), draft.joined(Loads)
    bare = buses.take(buses.is_slack & ~np.isin(buses.id, units.bus[units.in_service]))
    if not len(bare):
        return
    cause = f"swing bus {some_of(bare.id)} has no machine in service"
    topology = Topology.of(Grid(draft.joined(Buses), draft.joined(Branches), units))
    swung = topology.island[: len(buses)][buses.is_slack & topology.is_slack[: len(buses)]]
    if np.isin(topology.island[draft.bus_rows(bare.id)], swung).all():
        draft.note(f"{cause}, so the other swing buses are the slacks")
    elif units.p_mw[units.in_service].sum() >= loads.p_mw[loads.in_service].sum() > 0:
        draft.note(f"{cause}, so the largest plant is the slack")
    else:
        draft.add(Generators.from_columns(bus=bare.id, setpoint_pu=bare.vm_pu))
        draft.cannot_represent(f"{cause}, so an unlimited source there supplies the shortfall")


def _add_shunts(draft: Draft, raw: RawFile, buses: Records) -> None:
    g_mw, b_mvar = buses["GL"], buses["BL"]
    draft.add(Shunts(draft.buses.id, g_mw, b_mvar).take((g_mw != 0) | (b_mvar != 0)))
    fixed, switched = raw.records("fixed shunt"), raw.records("switched shunt")
    draft.add(Shunts(bus_ids(draft, fixed), fixed["GL"], fixed["BL"], fixed.code("STAT", 1) == 1))
    in_service = (switched.code("STAT", 1) == 1) | (raw.version < 32)
    bus = bus_ids(draft, switched)
    draft.add(Shunts.from_columns(bus=bus, b_mvar=switched["BINIT"], in_service=in_service))
    draft.freeze("switched shunts", in_service & (switched["MODSW"] != 0))


def _add_lines(draft: Draft, lines: Records) -> None:
    start, end = bus_ids(draft, lines), bus_ids(draft, lines, "J")
    draft.add_branches(
        from_bus=start,
        to_bus=end,
        series_pu=lines["R"] + 1j * lines["X"],
        b_pu=lines["B"],
        from_shunt_pu=lines["GI"] + 1j * lines["BI"],
        to_shunt_pu=lines["GJ"] + 1j * lines["BJ"],
        rating_mva=rating_mva(lines),
        name=branch_names(lines, start, end),
        # A switching device's 2 is stuck closed.
        in_service=lines.code("STAT", 2) > 0,
    )
