"""The compiled engine: a case wired up for the stepping kernel."""

import math

import numpy as np

from gridward.arrays import Complexes, Floats, Indices, Ints
from gridward.dynamics.bank import Bank
from gridward.dynamics.case import NOWHERE, Case, Site
from gridward.dynamics.equilibrium import steps_needed_per_s
from gridward.dynamics.kernels.banks import BANK
from gridward.dynamics.kernels.stepping import Period, Rig, run_period
from gridward.dynamics.models.device import Controller, Kind, Plant
from gridward.dynamics.spec import Fault
from gridward.dynamics.waveforms import Timeline, Waveforms, steps_in
from gridward.errors import InvalidInputError, NumericalError, some_of
from gridward.interruption import checkpoint
from gridward.intrinsics import handle_for

_LEAK_PU = 1e-9  # so that a bare bus, cut off by a trip, still has a pivot
_MACHINE_PROBES = ("terminal_p", "terminal_q", "angle")
_MOTOR_PROBES = ("slip", "tripped_share")
_GROUNDING_PU = 1e6
_BUS_STEPS_AT_ONCE = 25_000_000  # about a second


class CompiledEngine:
    """Use one for each thread."""

    def __init__(self, case: Case, step_s: float) -> None:
        self._case = case
        if borrowed := [it.model for it in case.borrowed]:
            raise InvalidInputError(f"only the andes engine runs {some_of(borrowed)}", "engine")
        plants = [bank for bank in case.banks if issubclass(bank.model, Plant)]
        needed_per_s = max(steps_needed_per_s(case.grid, bank) for bank in plants)
        self.step_s = 1 / max(1 / step_s, needed_per_s)
        """The longest that it takes."""
        system, controllers, wires = case.network.new_system(), *self._wire_controllers()
        probes = [bank.slots(name) for name in _MACHINE_PROBES for bank in case.machines]
        probes += [bank.slots(name) for name in _MOTOR_PROBES for bank in case.motors]
        self._at_rest = case.memory.copy()
        self._rig = Rig(
            memory=case.memory,
            plants=np.array([bank.description() for bank in plants]),
            controllers=controllers,
            wire_from=_joined([source for source, _ in wires]),
            wire_to=_joined([target for _, target in wires]),
            plant_bus=_joined([case.positions(bank) for bank in plants]),
            plant_terminal=_joined([bank.slots("v_real") for bank in plants]),
            step_slots=_joined([bank.slots("step_s") for bank in plants if "step_s" in bank]),
            probes=_joined(probes),
            voltage=case.schedule.voltage_pu.copy(),
            current=case.schedule.voltage_pu.copy(),
            admittance=self._admittance(plants, len(system.jacobian.upper)),
            pattern=system.pattern,
            factors=system.jacobian,
            iterates=any(getattr(bank.model, "DEPENDS_ON_VOLTAGE", False) for bank in plants),
        )
        self._handle = handle_for(self._rig)

    def run(self, fault: Fault, site: Site, timeline: Timeline) -> Waveforms:
        """See `Integrator`."""
        rig, (time_s, cleared) = self._rig, timeline
        voltages = np.empty((len(time_s), len(rig.voltage)), complex)
        readings = np.empty((len(time_s), len(rig.probes)), np.float32)
        rig.voltage[:] = self._case.schedule.voltage_pu
        intact = self._opening(NOWHERE)
        try:
            for frames, changes in (
                (slice(0, 1), intact),
                (slice(1, cleared), self._faulting(fault, site) if fault.duration_s else intact),
                (slice(cleared, None), self._clearing(site)),
            ):
                times_s = time_s[frames]
                frame_s = (times_s[-1] - times_s[0]) / max(len(times_s) - 1, 1)
                steps = max(steps_in(frame_s, self.step_s), 1)
                period = Period(
                    *changes, frame_s / steps, steps, voltages[frames], readings[frames]
                )
                self._run_in_parts(period, times_s)
        finally:
            rig.memory[:] = self._at_rest
        machines = len(self._case.machine_positions)
        ends = np.cumsum([machines, machines, machines, len(self._case.motor_positions)])
        return Waveforms(voltages, *np.split(readings, ends, axis=1))

    def _run_in_parts(self, period: Period, times_s: Floats) -> None:
        """A kernel cannot be interrupted. Each part starts on the frame that ended the last."""
        stride = 1 + _BUS_STEPS_AT_ONCE // (period.steps_per_frame * len(self._rig.voltage))
        for first in range(0, max(len(times_s) - 1, 1), stride):
            checkpoint()
            frames = slice(first, first + stride + 1)
            part = period._replace(
                voltages=period.voltages[frames], readings=period.readings[frames]
            )
            if (recorded := run_period(self._handle, part)) < len(part.voltages):
                raise NumericalError(
                    f"the network had no solution at {times_s[first + recorded]:.2f} s"
                )

    def _wire_controllers(self) -> tuple[np.ndarray, list[tuple[Ints, Ints]]]:
        """Each bank's signals come from its machines, and its output goes back to them."""
        case, described, wires, count = self._case, [], [], 0
        for bank in case.banks:
            if issubclass(model := bank.model, Controller):
                signals, row = model.fields(Kind.SIGNAL), bank.description()
                wires += [
                    (case.machine_slots(bank, it), bank.slots(f"heading.{it}")) for it in signals
                ]
                wires.append((bank.slots(model.DRIVES), case.machine_slots(bank, model.DRIVES)))
                row["first_wire"], row["first_output_wire"] = (
                    count,
                    count + len(signals) * len(bank),
                )
                row["end_wire"] = count = row["first_output_wire"] + len(bank)
                row["substeps"] = max(
                    math.ceil(self.step_s * steps_needed_per_s(case.grid, bank)), 1
                )
                described.append(row)
        return np.array(described, BANK), wires

    def _admittance(self, plants: list[Bank], edges: int) -> Complexes:
        """With each plant's own, and with whatever no device draws as a constant impedance."""
        case, network, voltage = self._case, self._case.network, self._case.schedule.voltage_pu
        links, rest_pu = network.admittance, -network.outflow(voltage)
        own = links.own + _LEAK_PU
        for bank in plants:
            np.add.at(own, case.positions(bank), bank.pair("conductance", "susceptance"))
            np.subtract.at(rest_pu, case.positions(bank), case.drawn_pu(bank))
        upper, lower = np.zeros((2, edges), complex)
        upper[links.edge], lower[links.edge] = links.first_second, links.second_first
        return np.concatenate([own + rest_pu.conj() / abs(voltage) ** 2, upper, lower])

    def _two_port(self, branch: int) -> tuple[Ints, Complexes]:
        """The slots and admittances of a branch: from-from, from-to, to-from and to-to."""
        network, factors = self._case.network, self._rig.factors
        wiring = network.wiring
        start, end = int(wiring.start[branch]), int(wiring.end[branch])
        across = [start, start]
        if start != end:
            upper = len(factors.diagonal) + int(network.admittance.edge[wiring.link[branch]])
            across = [upper, upper + len(factors.upper)][:: 1 if start < end else -1]
        parts = (wiring.from_from, wiring.from_to, wiring.to_from, wiring.to_to)
        return np.array([start, *across, end]), np.array([part[branch] for part in parts])

    def _opening(self, branch: int) -> tuple[Ints, Complexes]:
        if branch == NOWHERE:
            return np.empty(0, np.int64), np.empty(0, complex)
        slots, admittances = self._two_port(branch)
        return slots, -admittances

    def _clearing(self, site: Site) -> tuple[Ints, Complexes]:
        """What is cut off is grounded if loads are iterated, since nothing holds its voltage."""
        slots, changes = self._opening(site.tripped)
        dead = np.flatnonzero(~site.energized & self._rig.iterates)
        return np.r_[slots, dead], np.r_[changes, np.full(len(dead), _GROUNDING_PU)]

    def _faulting(self, fault: Fault, site: Site) -> tuple[Ints, Complexes]:
        """Part-way along a branch, the fault's own node is eliminated.

        Its open-circuit voltage is w . V, for w = ((1 - p) / ratio, p). So the fault adds
        conj(w) w / (z_fault + p (1 - p) z) to the branch's admittances.
        """
        if site.bus != NOWHERE:
            return np.array([site.bus]), np.array([1 / (1j * fault.reactance_pu)])
        branches, row = self._case.grid.branches, self._case.network.branch_rows[site.branch]
        ratio = branches.tap_ratio[row] * np.exp(1j * np.radians(branches.shift_deg[row]))
        share, impedance = fault.position, complex(branches.r_pu[row], branches.x_pu[row])
        weights = np.array([(1 - share) / ratio, share])
        seen = 1j * fault.reactance_pu + share * (1 - share) * impedance
        return self._two_port(site.branch)[0], np.outer(weights.conj(), weights).ravel() / seen


def _joined(parts: list[Ints]) -> Indices:
    return np.concatenate([np.empty(0, np.int64), *parts]).astype(np.uint32)
