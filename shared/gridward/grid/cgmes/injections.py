"""A CGMES model's loads, machines, shunts and converters. CGMES counts power out of the grid."""

import math
from typing import Any

import numpy as np

from gridward.errors import InvalidInputError
from gridward.grid.cgmes.nodes import Nodes, Port
from gridward.grid.cgmes.objects import Item, Model
from gridward.grid.draft import Draft
from gridward.grid.model import OWN_BUS, Generators, Injections, Loads, Shunts
from gridward.grid.table import Table

_LOADS = ("EnergyConsumer", "ConformLoad", "NonConformLoad", "StationSupply")
_MACHINES = ("SynchronousMachine", "ExternalNetworkInjection", "PowerElectronicsConnection")
_FIXED = ("EquivalentInjection", "EnergySource", "AsynchronousMachine")
_CONVERTERS = ("CsConverter", "VsConverter")
_SHUNTS = ("LinearShuntCompensator", "NonlinearShuntCompensator", "EquivalentShunt")
KINDS = (*_LOADS, *_MACHINES, *_FIXED, *_CONVERTERS, *_SHUNTS, "StaticVarCompensator")


class InjectionReader:
    """Power is the schedule's (SSH). Only what control decides is taken from the solution (SV)."""

    def __init__(self, draft: Draft, model: Model, nodes: Nodes) -> None:
        self._draft, self._model, self._nodes = draft, model, nodes
        self._rows: dict[type[Table], list[dict[str, Any]]] = {}
        self._departures: list[dict[str, Any]] = []
        self.unknown_at: set[int] = set()
        """Buses with a machine whose solved power is not stored."""

    def add_all(self, reference: Item) -> Injections:
        """Returns what the solution injects beyond the schedule. `reference` is the slack."""
        for item in sorted(self._model.of_kind(*KINDS), key=lambda it: (it.name, it.id)):
            for port in self._nodes.ports(item)[:1]:
                self._add(item, port, is_reference=item is reference)
        for kind, rows in self._rows.items():
            self._draft.add(kind.from_rows(rows))
        return Injections.from_rows(self._departures)

    def _add(self, item: Item, port: Port, *, is_reference: bool) -> None:
        row: dict[str, Any] = {"bus": port.bus}
        row["in_service"] = port.connected and self._nodes.in_service(item)
        flow = self._model.first_referring("SvPowerFlow", "Terminal", port.terminal)
        solved = flow.pair("p", "q") if flow else None
        if item.kind in _SHUNTS:
            self._keep(Shunts, row, **self._shunt(item, port))
            return
        drawn = _scheduled_mva(item, solved, row["in_service"] and not is_reference)
        vm_pu = float(self._draft.buses.vm_pu[port.bus - 1]) or 1.0
        target = self._voltage_target(item, port)
        if item.kind in _CONVERTERS:
            is_idle = item.values.get("pPccControl", "").endswith((".pPcc", ".activePower"))
            is_idle &= not item.number("targetPpcc", 0)
            if solved is None and row["in_service"] and not (drawn.real or is_idle):
                self._draft.cannot_represent(f"no file gives the power of {item}")
            drawn, target = drawn if solved is None else solved, None
            self._draft.note_count(1, "DC converters are fixed injections")
        if item.kind == "StaticVarCompensator" and (solved is not None or not target):
            q_mvar = (drawn if solved is None else solved).imag
            self._keep(Shunts, row, g_mw=0.0, b_mvar=-q_mvar / vm_pu**2)
            self._draft.freeze("static var compensators", np.array(bool(target)))
            return
        if item.kind in _LOADS:
            shares = self._load_shares(item)
            self._keep(Loads, row, p_mw=drawn.real, q_mvar=drawn.imag, **shares)
            p_factor, q_factor = (
                1
                + shares[f"{it}_current_share"] * (vm_pu - 1)
                + shares[f"{it}_impedance_share"] * (vm_pu**2 - 1)
                for it in "pq"
            )
            drawn = complex(drawn.real * p_factor, drawn.imag * q_factor)
        elif item.kind in _MACHINES or target:
            target = target or ((OWN_BUS, vm_pu) if is_reference else None)
            self._keep(Generators, row, **self._machine(item, port, -drawn, target))
            self.unknown_at |= {port.bus} if solved is None else set()
        else:
            self._keep(Injections, row, p_mw=-drawn.real, q_mvar=-drawn.imag)
        if solved is not None:
            beyond = drawn - solved
            self._departures.append(row | {"p_mw": beyond.real, "q_mvar": beyond.imag})

    def _keep(self, kind: type[Table], row: dict[str, Any], **values: Any) -> None:
        self._rows.setdefault(kind, []).append(row | values)

    def _load_shares(self, load: Item) -> dict[str, float]:
        response = self._model.follow(load, "LoadResponse")
        shares: dict[str, float] = {}
        for part in "pq":
            if response.flag("exponentModel"):
                # The same value, slope and curvature at 1 pu; exact for exponents 0, 1 and 2.
                power = response.number(f"{part}VoltageExponent", 0)
                current, impedance = power * (2 - power), power * (power - 1) / 2
                self._draft.note("exponential loads are ZIP loads that match them around 1 pu")
            else:
                names = (f"{part}Constant{it}" for it in ("Current", "Impedance", "Power"))
                parts = [response.number(name, 0) for name in names]
                current, impedance, _ = (it / (sum(parts) or 1) for it in parts)
            shares |= {f"{part}_current_share": current, f"{part}_impedance_share": impedance}
        return shares

    def _voltage_target(self, item: Item, port: Port) -> tuple[int, float] | None:
        """The bus that it regulates, and the setpoint."""
        if item.flag("regulationStatus") and item.number("regulationTarget", 0) > 0:
            return OWN_BUS, item.number("regulationTarget") / port.base_kv
        control = self._model.follow(item, "RegulatingControl")
        is_on = item.flag("controlEnabled", True) and control.flag("enabled", True)
        target_kv = control.number("targetValue", 0)
        if not (is_on and target_kv > 0 and control.values.get("mode", "").endswith(".voltage")):
            return None
        regulated = self._nodes.port(self._model.follow(control, "Terminal")) or port
        return regulated.bus, target_kv / regulated.base_kv

    def _machine(
        self, item: Item, port: Port, power_mva: complex, target: tuple[int, float] | None
    ) -> dict[str, Any]:
        plant, limits = self._model.follow(item, "GeneratingUnit"), self._q_limits(item, power_mva)
        most_mw = plant.number("maxOperatingP", item.number("maxP", math.inf))
        if item.kind == "StaticVarCompensator":
            ratings_ohm = (abs(item.number(f"{it}Rating")) for it in ("inductive", "capacitive"))
            low, high = (port.base_kv**2 / ohm if ohm else 0.0 for ohm in ratings_ohm)
            limits, most_mw = (-low, high), 0.0
            self._draft.note_count(1, "static var compensators regulate as generators")
        return {
            "p_mw": power_mva.real,
            "q_mvar": power_mva.imag,
            "p_min_mw": plant.number("minOperatingP", item.number("minP", 0)),
            "p_max_mw": most_mw,
            "q_min_mvar": min(limits),
            "q_max_mvar": max(limits),
            "regulates": bool(target),
            "regulated_bus": target[0] if target else OWN_BUS,
            "setpoint_pu": target[1] if target else 1.0,
            "base_mva": item.number("ratedS", 0) or math.nan,
        }

    def _q_limits(self, item: Item, power_mva: complex) -> tuple[float, float]:
        model = self._model
        curve = model.follow(item, "InitialReactiveCapabilityCurve")
        curve = curve or model.follow(item, "ReactiveCapabilityCurve")
        points = sorted(
            (it.number("xvalue"), it.number("y1value"), it.number("y2value"))
            for it in model.referring("CurveData", "Curve", curve)
        )
        if not points:
            return item.number("minQ", -math.inf), item.number("maxQ", math.inf)
        p_mw, low, high = np.array(points).T
        return float(np.interp(power_mva.real, p_mw, low)), float(
            np.interp(power_mva.real, p_mw, high)
        )

    def _shunt(self, item: Item, port: Port) -> dict[str, float]:
        model = self._model
        solved = model.first_referring("SvShuntCompensatorSections", "ShuntCompensator", item)
        sections = solved.number(
            "sections", item.number("sections", item.number("normalSections", 0))
        )
        siemens = item.pair("g", "b") + item.pair("gPerSection", "bPerSection") * sections
        points = model.referring(
            "NonlinearShuntCompensatorPoint", "NonlinearShuntCompensator", item
        )
        siemens += sum(it.pair("g", "b") for it in points if it.number("sectionNumber") <= sections)
        self._draft.freeze("switched shunts", np.array(item.flag("controlEnabled")))
        return {"g_mw": siemens.real * port.base_kv**2, "b_mvar": siemens.imag * port.base_kv**2}


def _scheduled_mva(item: Item, solved: complex | None, is_needed: bool) -> complex:
    for names in (("p", "q"), ("activePower", "reactivePower")):
        if item.values.keys() & names:
            return item.pair(*names)
    if solved is None and is_needed:
        raise InvalidInputError(f"{item} has no power; add the model's SSH profile")
    return solved or 0j
