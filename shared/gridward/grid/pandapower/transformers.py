"""A pandapower network's transformers, in its T model."""

from typing import NamedTuple

import numpy as np

from gridward.arrays import Bools, Complexes, Floats, Ints
from gridward.errors import some_of
from gridward.grid.draft import Draft, Numbers, star_legs
from gridward.grid.pandapower.branches import bus_ids, is_closed, labels
from gridward.grid.pandapower.frames import Frame, Net

_SIDES = ("hv", "mv", "lv")


class _End(NamedTuple):
    bus: Ints
    ratio: Numbers
    """The winding's voltage at its tap, over its bus's base."""
    closed: Bools


def add_transformers(draft: Draft, net: Net) -> None:
    """Add those with two windings, then those with three."""
    _add_two_winding(draft, net)
    _add_three_winding(draft, net)
    for units in (net["trafo"], net["trafo3w"]):
        if (splined := units.index[units.in_service & units.flag("tap_dependent_impedance")]).size:
            draft.cannot_represent(f"{units.name} {some_of(splined)} lacks its impedance spline")


def at_step(
    table: Frame, elements: Frame, chosen: Bools, step: Floats, column: str, others: Floats
) -> Floats:
    """A characteristic table's value at each chosen element's step, and `others` for the rest."""
    if not chosen.any():
        return others
    keys = zip(table["id_characteristic"].tolist(), table["step"].tolist(), strict=True)
    by_key = dict(zip(keys, table.get(column, np.nan).tolist(), strict=True))
    wanted = zip(elements.get("id_characteristic_table", -1).tolist(), step.tolist(), strict=True)
    values = np.where(chosen, [by_key.get(key, np.nan) for key in wanted], others)
    elements.refuse(chosen & np.isnan(values), f"has no {column} for its step in {table.name}")
    return values


def _at_tap(net: Net, units: Frame, column: str, others: Floats) -> Floats:
    table, chosen = net["trafo_characteristic_table"], units.flag("tap_dependency_table")
    return at_step(table, units, chosen, units.get("tap_pos", 0), column, others)


def _tap_factor(net: Net, units: Frame, side: str) -> Complexes:
    """What the tap changers on one side multiply its winding's voltage by."""
    factor = np.ones(len(units), complex)
    for tap in ("tap", "tap2"):
        steps = np.nan_to_num(units.get(f"{tap}_pos", np.nan) - units.get(f"{tap}_neutral", np.nan))
        rise = steps * units.get(f"{tap}_step_percent", 0) / 100
        angle = np.radians(units.get(f"{tap}_step_degree", 0))
        kind = units.text(f"{tap}_changer_type")
        if f"{tap}_changer_type" not in units:
            kind = np.where(units.flag(f"{tap}_phase_shifter"), "Ideal", "Ratio")
        ideal = np.exp(1j * np.where(angle != 0, steps * angle, 2 * np.arcsin(rise / 2)))
        is_boosting = (kind == "Ratio") | (kind == "Symmetrical")
        own = np.select([kind == "Ideal", is_boosting], [ideal, 1 + rise * np.exp(1j * angle)], 1)
        if tap == "tap":
            shift_deg = _at_tap(net, units, "angle_deg", np.angle(own, deg=True))
            own = _at_tap(net, units, "voltage_ratio", abs(own)) * np.exp(
                1j * np.radians(shift_deg)
            )
        factor *= np.where(units.text(f"{tap}_side") == side, own, 1)
    return factor


def _leakage_pu(draft: Draft, net: Net, units: Frame, pair: str, base_mva: Floats) -> Complexes:
    names = f"vk{pair}_percent", f"vkr{pair}_percent"
    z, r = (_at_tap(net, units, name, units[name]) / 100 for name in names)
    units.refuse(abs(r) > abs(z), f"has a {names[1]} above its {names[0]}")
    return np.asarray((r + 1j * np.sign(z) * np.sqrt(z**2 - r**2)) * draft.base_mva / base_mva)


def _magnetising_pu(draft: Draft, units: Frame, rating_mva: Floats) -> Complexes:
    g_mw, y_mva = units.get("pfe_kw", 0) / 1000, units.get("i0_percent", 0) / 100 * rating_mva
    return np.asarray((g_mw - 1j * np.sqrt(np.maximum(y_mva**2 - g_mw**2, 0))) / draft.base_mva)


def _end(draft: Draft, net: Net, units: Frame, side: str, tap: Complexes) -> _End:
    bus = bus_ids(draft, units, f"{side}_bus")
    closed = is_closed(net, "t" if units.name == "trafo" else "t3", units, bus)
    return _End(bus, units[f"vn_{side}_kv"] / draft.base_kv(bus) * tap, closed)


def _add_t_section(
    draft: Draft,
    ends: tuple[_End, _End],
    arms_pu: tuple[Numbers, Numbers],
    magnetising_pu: Complexes,
    shift_deg: Floats,
    rating_mva: Floats,
    names: list[str],
    in_service: Bools,
) -> None:
    (high, low), (first, second) = ends, arms_pu
    series_pu = first + second + first * second * magnetising_pu
    high_share = np.where(series_pu == 0, 1, second / series_pu)
    low_share = np.where(series_pu == 0, 0, first / series_pu)
    draft.add_transformers(
        series_pu,
        (high.ratio * np.exp(1j * np.radians(shift_deg)), low.ratio),
        (magnetising_pu * high_share, magnetising_pu * low_share),
        closed_ends=(high.closed, low.closed),
        from_bus=high.bus,
        to_bus=low.bus,
        rating_mva=rating_mva,
        name=names,
        in_service=in_service,
    )


def _add_two_winding(draft: Draft, net: Net) -> None:
    units = net["trafo"]
    parallel = units.get("parallel", 1)
    leakage_pu = _leakage_pu(draft, net, units, "", units["sn_mva"] * parallel)
    high_arm_pu = leakage_pu.real * units.get("leakage_resistance_ratio_hv", 0.5)
    high_arm_pu = high_arm_pu + 1j * leakage_pu.imag * units.get("leakage_reactance_ratio_hv", 0.5)
    high, low = (_end(draft, net, units, it, _tap_factor(net, units, it)) for it in ("hv", "lv"))
    _add_t_section(
        draft,
        (high, low),
        (high_arm_pu, leakage_pu - high_arm_pu),
        _magnetising_pu(draft, units, units["sn_mva"]) * parallel,
        units.get("shift_degree", 0),
        units["sn_mva"] * parallel * units.get("df", 1),
        labels(units),
        units.in_service,
    )


def _add_three_winding(draft: Draft, net: Net) -> None:
    units = net["trafo3w"]
    rating_mva = np.array([units[f"sn_{side}_mva"] for side in _SIDES])
    pair_mva = np.minimum(rating_mva, rating_mva[[1, 2, 0]])
    pairs = zip(_SIDES, pair_mva, strict=True)
    between = np.array([_leakage_pu(draft, net, units, f"_{it}", mva) for it, mva in pairs])
    high_bus, at_star = bus_ids(draft, units, "hv_bus"), units.flag("tap_at_star_point")
    stars = draft.add_stars(high_bus, labels(units), units.in_service)
    star_ratio = units["vn_hv_kv"] / draft.base_kv(high_bus)
    for side, leg_pu, mva in zip(_SIDES, star_legs(between), rating_mva, strict=True):
        tap = _tap_factor(net, units, side)
        outer = _end(draft, net, units, side, np.where(at_star, 1, tap))
        inner = _End(stars, star_ratio / np.where(at_star, tap, 1), np.ones(len(units), bool))
        _add_t_section(
            draft,
            (outer, inner) if side == "hv" else (inner, outer),
            (leg_pu / 2, leg_pu / 2),
            _magnetising_pu(draft, units, mva) * (units.text("loss_side", "hv") == side),
            units.get(f"shift_{side}_degree", 0),
            mva,
            labels(units, f" {side}"),
            units.in_service,
        )
