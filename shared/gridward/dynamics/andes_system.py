"""A case as an ANDES system. Only the `andes_` modules know of ANDES, which is GPL."""

import functools
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import andes
import numpy as np

from gridward.dynamics.andes_devices import Columns, add, add_devices, converters, generation_pu
from gridward.dynamics.case import NOWHERE, Case, Site
from gridward.dynamics.models.device import Role
from gridward.dynamics.spec import Fault
from gridward.grid.admittance import TIE_REACTANCE_PU

_FAULT_BUS = "fault"


def new_system(case: Case, fault: Fault, site: Site, start_s: float) -> Any:
    """Set up, and ready for its own power flow. Buses are named by their positions."""
    system = andes.System(default_config=True, no_output=True, pycode_path=_generated_code())
    system.config.mva, system.config.freq = case.grid.base_mva, case.dynamics.frequency_hz
    system.PQ.config.pq2z = 0  # or a low voltage would change a load in the power flow
    _add_buses(system, case)
    _add_branches(system, case, fault, site, start_s + fault.duration_s)
    add_devices(system, case)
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


def _add_buses(system: Any, case: Case) -> None:
    """A bus with machines holds our voltage. All that has no device is one PQ load."""
    network, voltage, every = (
        case.network,
        case.schedule.voltage_pu,
        np.arange(len(case.network.bus_rows)),
    )
    add(system, "Bus", len(every), {"idx": every, "v0": abs(voltage), "a0": np.angle(voltage)})
    shunt = network.wiring.shunt
    add(system, "Shunt", len(every), {"bus": every, "g": shunt.real, "b": shunt.imag})

    generated, rest = generation_pu(case), -network.outflow(voltage)
    for bank in case.banks:
        if bank.model.ROLE in (Role.MACHINE, Role.LOAD):
            np.subtract.at(rest, case.positions(bank), case.drawn_pu(bank))
    for devices in converters(case):
        buses = case.schedule.positions(case.grid.generators.bus[devices.rows])
        np.add.at(rest, buses, case.schedule.generator_pu[devices.rows])
    add(system, "PQ", len(every), {"bus": every, "p0": rest.real, "q0": rest.imag})

    held = np.unique(case.machine_positions)
    island = network.topology.island[network.bus_rows[held]]
    is_slack = np.isin(np.arange(len(held)), np.unique(island, return_index=True)[1])
    for model, buses in (("Slack", held[is_slack]), ("PV", held[~is_slack])):
        columns = {"idx": buses, "bus": buses, "v0": abs(voltage[buses])}
        columns |= {"p0": generated[buses].real, "q0": generated[buses].imag}
        angles = {"a0": np.angle(voltage[buses])} if model == "Slack" else {}
        add(system, model, len(buses), columns | angles)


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
