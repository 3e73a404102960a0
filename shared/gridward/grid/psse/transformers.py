"""RAW transformers as branches. Three windings meet at a star bus.

PSS/E puts the impedance between two ideal transformers, one for each winding.
"""

from typing import NamedTuple

import numpy as np

from gridward.arrays import Bools, Complexes, Floats, Ints, Texts
from gridward.errors import InvalidInputError
from gridward.grid.draft import Draft, star_legs
from gridward.grid.psse.columns import branch_names, bus_ids, rating_mva
from gridward.grid.psse.fields import split_fields
from gridward.grid.psse.records import Records
from gridward.grid.psse.sections import RawFile

_WATTS_PER_MW = 1e6
_RATIOS_PU = (0.5, 1.5)
"""A correction table that reaches beyond these is by phase angle."""
_SAME_PU = 1e-3
_STATUS_WITHOUT_WINDING = (4, 2, 3)

Tables = dict[int, tuple[Floats, Complexes]]


class _Winding(NamedTuple):
    bus: Ints
    ratio: Floats
    """In per unit of the bus's base voltage, as is `nominal_pu`."""
    nominal_pu: Floats
    shift_deg: Floats
    rating_mva: Floats
    correction: Complexes


def add_transformers(draft: Draft, raw: RawFile) -> None:
    """Add the transformers in the file's order."""
    groups, tables = raw.groups["transformer"], _correction_tables(raw)
    first_ids = (
        draft.branch_count + 1 + np.cumsum([0, *(1 if len(it) == 4 else 3 for it in groups)])
    )
    for windings, add in ((2, _add_two_winding), (3, _add_three_winding)):
        chosen = [row for row, group in enumerate(groups) if len(group) == windings + 2]
        kinds = ["transformer", "impedance", *["winding"] * windings]
        head, impedance, *lines = (
            raw.records(kind, [groups[row][position] for row in chosen])
            for position, kind in enumerate(kinds)
        )
        ends = [_winding(draft, head, *it, tables) for it in zip("IJK", lines, strict=False)]
        add(draft, first_ids[chosen], head, impedance, ends)
        draft.freeze("transformer taps", (lines[0]["COD"] > 0) & (head["STAT"] > 0))
        # Other programs rescale an impedance by NOMV, and differ on what a table is of.
        is_rescaled = (head["CZ"] > 1) & (abs(ends[0].nominal_pu - 1) > _SAME_PU)
        in_doubt = is_rescaled | np.any([end.correction != 1 for end in ends], axis=0)
        for end in ends:
            draft.verify_at(end.bus[in_doubt & (head["STAT"] > 0)], "a transformer")


def _add_two_winding(
    draft: Draft, ids: Ints, head: Records, impedance: Records, ends: list[_Winding]
) -> None:
    first, second = ends
    series_pu = _impedance_pu(draft, head, impedance, "12") * first.correction * second.ratio**2
    draft.add_branches(
        id=ids,
        from_bus=first.bus,
        to_bus=second.bus,
        series_pu=series_pu,
        from_shunt_pu=_magnetising_pu(draft, head, impedance, first),
        tap_ratio=first.ratio / second.ratio,
        shift_deg=first.shift_deg,
        rating_mva=first.rating_mva,
        name=branch_names(head, first.bus, second.bus),
        in_service=head.code("STAT", 4) > 0,
    )


def _add_three_winding(
    draft: Draft, ids: Ints, head: Records, impedance: Records, ends: list[_Winding]
) -> None:
    between = np.array([_impedance_pu(draft, head, impedance, it) for it in ("12", "23", "31")])
    corrections = np.array([end.correction for end in ends])
    corrects_between: Bools = head["ZCOD"] == 1
    between *= np.where(corrects_between, corrections, 1)
    legs = star_legs(between)
    legs *= np.where(corrects_between, 1, corrections)
    status = head.code("STAT", 4)
    names: Texts = branch_names(head, *(end.bus for end in ends))
    stars = draft.add_stars(ends[0].bus, names.tolist(), status > 0)
    magnetising_pu = _magnetising_pu(draft, head, impedance, ends[0])
    for number, (end, leg) in enumerate(zip(ends, legs, strict=True)):
        draft.add_branches(
            id=ids + number,
            from_bus=end.bus,
            to_bus=stars,
            series_pu=leg,
            from_shunt_pu=magnetising_pu * (number == 0),
            tap_ratio=end.ratio,
            shift_deg=end.shift_deg,
            rating_mva=end.rating_mva,
            name=np.strings.add(names, f" winding {number + 1}"),
            in_service=(status > 0) & (status != _STATUS_WITHOUT_WINDING[number]),
        )


def _winding(draft: Draft, head: Records, end: str, line: Records, tables: Tables) -> _Winding:
    bus, units = bus_ids(draft, head, end), head.code("CW", 3, 1)
    base_kv, given, nominal_kv = draft.base_kv(bus), line["WINDV"], line["NOMV"]
    nominal_pu = np.where((nominal_kv > 0) & (base_kv > 0), nominal_kv / base_kv, 1.0)
    ratio = np.choose(units - 1, [given, given / base_kv, given * nominal_pu])
    ratio = np.where(np.isnan(given) | (given == 0), np.where(units == 3, nominal_pu, 1.0), ratio)
    line.refuse(np.isnan(ratio), "WINDV is in kV, but its bus has no base voltage")
    line.refuse(ratio < 0, "WINDV is negative")
    shift_deg, numbers = line["ANG"], abs(line.whole("TAB"))
    correction = np.ones(len(line), complex)
    for row in np.flatnonzero(numbers):
        if numbers[row] not in tables:
            draft.note(f"impedance correction table {numbers[row]} is named but not given")
            continue
        points, factors = tables[numbers[row]]
        by_angle = points[0] < _RATIOS_PU[0] or points[-1] > _RATIOS_PU[1]
        correction[row] = np.interp(shift_deg[row] if by_angle else ratio[row], points, factors)
        draft.note("transformer impedances are corrected by their tables, at the stored taps")
    return _Winding(bus, ratio, nominal_pu, shift_deg, rating_mva(line), correction)


def _winding_base_mva(draft: Draft, impedance: Records, pair: str) -> Floats:
    base_mva = impedance[f"SBASE{pair}"]
    return np.where(base_mva > 0, base_mva, draft.base_mva)


def _impedance_pu(draft: Draft, head: Records, impedance: Records, pair: str) -> Complexes:
    """CZ 1 is on the system's base, 2 on the winding's, and 3 is load loss and magnitude."""
    units, base_mva = head.code("CZ", 3, 1), _winding_base_mva(draft, impedance, pair)
    r, x = impedance[f"R{pair}"], impedance[f"X{pair}"]
    impedance.refuse(np.isnan(x), f"X{pair} is missing")
    r = np.where(units == 3, r / _WATTS_PER_MW / base_mva, r)
    impedance.refuse((units == 3) & (abs(x) < r), "the load loss exceeds the impedance")
    x = np.where(units == 3, np.copysign(np.sqrt(abs(x**2 - r**2)), x), x)
    return np.asarray((r + 1j * x) * np.where(units == 1, 1.0, draft.base_mva / base_mva))


def _magnetising_pu(draft: Draft, head: Records, impedance: Records, first: _Winding) -> Complexes:
    """CM 1 is an admittance, and 2 is no-load loss and exciting current at nominal voltage."""
    g = head["MAG1"] / _WATTS_PER_MW / draft.base_mva
    y = head["MAG2"] * _winding_base_mva(draft, impedance, "12") / draft.base_mva
    from_test = (g - 1j * np.sqrt(np.maximum(y**2 - g**2, 0))) / first.nominal_pu**2
    return np.where(head.code("CM", 2, 1) == 2, from_test, head["MAG1"] + 1j * head["MAG2"])


def _correction_tables(raw: RawFile) -> Tables:
    """Each table's points and factors. From version 34 the factors are complex."""
    tables, width = {}, 3 if raw.version >= 34 else 2
    for group in raw.groups["correction"]:
        fields = [field or "0" for row in group for field in split_fields(raw.lines[row])]
        try:
            number, values = int(fields[0]), np.array(fields[1:], float)
        except (IndexError, ValueError):
            raise InvalidInputError(f"line {group[0] + 1} is not a correction table") from None
        points = np.pad(values, (0, -len(values) % width)).reshape(-1, width)
        factors = points[:, 1] + 1j * points[:, 2:].sum(axis=1)
        order = [row for row in np.argsort(points[:, 0]) if factors[row] != 0]
        if order:
            tables[number] = points[order, 0], factors[order]
    return tables
