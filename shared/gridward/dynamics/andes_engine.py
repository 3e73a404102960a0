"""ANDES as an engine: slow, independent of the compiled one, and so a check on it."""

import logging
import threading
from typing import Any

import numpy as np
from scipy.interpolate import make_interp_spline

from gridward.arrays import Floats
from gridward.dynamics.andes_models import check_andes_has
from gridward.dynamics.andes_system import new_system
from gridward.dynamics.case import Case, Site
from gridward.dynamics.spec import FAULT_AT_S, Fault
from gridward.dynamics.waveforms import Timeline, Waveforms
from gridward.errors import NumericalError
from gridward.interruption import checkpoint

START_S = 0.01
"""On ANDES's clock, the fault comes this soon, because nothing moves before it."""
_AFTER_EVENT_S = 1e-4  # its first point after a switching
_STUCK_BELOW_PU = 1e-3
_ONE_AT_A_TIME = threading.Lock()

logging.getLogger("andes").setLevel(logging.CRITICAL)  # its failures are raised instead


class _Restarter:
    """Starts the first iteration after clearing from the voltages before the fault.

    ANDES restores their magnitudes but not their angles, and from there often falls to 0 pu.
    """

    def __init__(self, system: Any, cleared_s: float) -> None:
        self._cleared_s, self._values = cleared_s, system.dae.y.copy()
        self._rotors = system.SynGen.get("delta", system.SynGen.get_all_idxes(), "a").astype(int)
        self._rotor_angles = system.dae.x[self._rotors].copy()

    def __call__(self, time_s: float, system: Any) -> None:
        checkpoint()
        if time_s > self._cleared_s + _AFTER_EVENT_S / 2:
            self._cleared_s = np.inf
            moved = np.median(system.dae.x[self._rotors] - self._rotor_angles)
            system.dae.y[:] = self._values
            system.dae.y[system.Bus.a.a] += moved
            system.vars_to_models()


class AndesEngine:
    """Builds a new system for each fault, because ANDES cannot move a fault in an old one."""

    def __init__(self, case: Case, step_s: float) -> None:
        check_andes_has(case)
        self._case, self._step_s = case, step_s

    def run(self, fault: Fault, site: Site, timeline: Timeline) -> Waveforms:
        """See `Integrator`."""
        with _ONE_AT_A_TIME, np.errstate(all="ignore"):
            checkpoint()
            system = self.started(fault, site, timeline)
            if not system.TDS.run():
                reached_s = float(system.dae.t) - START_S + FAULT_AT_S
                raise NumericalError(f"ANDES did not converge at {reached_s:.2f} s")
        waves = self._waveforms(system, timeline)
        # It can report success from a spurious solution with no voltage at the faulted bus.
        if (abs(waves.voltage_pu[-1, site.energized]) < _STUCK_BELOW_PU).any():
            raise NumericalError("ANDES left a bus at 0 pu after clearing")
        return waves

    def started(self, fault: Fault, site: Site, timeline: Timeline) -> Any:
        """A system whose own power flow and equilibrium are found and checked."""
        system = new_system(self._case, fault, site, START_S)
        np.seterr(all="ignore")  # a new system turns the warnings on; `run` restores them
        config = system.TDS.config
        config.tstep, config.criteria, config.no_tqdm = self._step_s, 0, 1
        config.tf = timeline.time_s[-1] - FAULT_AT_S + START_S
        if not system.PFlow.run():
            raise NumericalError("ANDES's power flow did not converge")
        system.TDS.init()
        if not system.TDS.test_ok:
            raise NumericalError("ANDES found no equilibrium for these devices")
        system.TDS.callpert = _Restarter(system, START_S + fault.duration_s)
        return system

    def _waveforms(self, system: Any, timeline: Timeline) -> Waveforms:
        case, series = self._case, system.dae.ts
        time_s = timeline.time_s - FAULT_AT_S + START_S
        time_s[0] = 0.0
        time_s[[1, timeline.cleared]] += _AFTER_EVENT_S
        states, values = (
            make_interp_spline(series.t, it, 1)(time_s) for it in (series.x, series.y)
        )

        def of_machines(source: Floats, name: str) -> Floats:
            names = [f"machine {row}" for bank in case.machines for row in bank.devices.rows]
            return source[:, system.SynGen.get(name, names, "a").astype(int)]

        buses, size = (
            len(case.network.bus_rows),
            np.concatenate([it["size"] for it in case.machines]),
        )
        voltage_pu = values[:, system.Bus.v.a[:buses]] * np.exp(
            1j * values[:, system.Bus.a.a[:buses]]
        )
        return Waveforms(
            voltage_pu=voltage_pu,
            machine_p_pu=(of_machines(values, "Pe") / size).astype(np.float32),
            machine_q_pu=(of_machines(values, "Qe") / size).astype(np.float32),
            rotor_angle_rad=of_machines(states, "delta").astype(np.float32),
            motor_slip=states[:, system.Motor3.slip.a].astype(np.float32),
            motor_tripped_share=np.zeros((len(time_s), system.Motor3.n), np.float32),
        )
