"""What PMUs would send during ordinary operation, a collapse or a fault, to try a monitor on."""

from dataclasses import dataclass

import numpy as np

from gridward.arrays import Bools, Complexes, Floats
from gridward.dynamics.data import Dynamics
from gridward.dynamics.results import Recovery
from gridward.dynamics.simulator import FaultSimulator
from gridward.dynamics.spec import FAULT_AT_S, Fault
from gridward.errors import (
    InvalidInputError,
    NumericalError,
    TooLargeError,
    require_between,
    some_of,
)
from gridward.grid.model import Grid
from gridward.longterm import load_process
from gridward.pmu.meters import bus_admittance, measurement_matrix, terminals_at
from gridward.pmu.phasors import noisy
from gridward.pmu.readings import Point, Readings, Role
from gridward.powerflow.growth import Growth
from gridward.powerflow.network import Network
from gridward.powerflow.solver import Solver
from gridward.powerflow.stress import Stress
from gridward.powerflow.tracer import Tracer
from gridward.shortterm.meter import Meter, summing

MAX_VALUES = 50_000_000
_BEFORE_FAULT_S = 3.0
_BLOCK_FRAMES = 1000
_WANDER_HZ, _WANDER_PERIOD_S = 0.02, 90.0


@dataclass(frozen=True)
class Rehearsal:
    """The PMUs, and what makes their frames look real."""

    pmu_buses: tuple[int, ...] = ()
    """By default, every energised bus but transformers' star points."""
    rate_hz: int = 30
    off_nominal_hz: float = -0.03
    """The frequency wanders about this, so the angles turn and wrap."""
    noise_percent: float = 0.02
    fluctuation_percent: float = 0.5
    seed: int = 0

    def __post_init__(self) -> None:
        require_between("rate_hz", self.rate_hz, 1, 240)
        require_between("off_nominal_hz", self.off_nominal_hz, -5, 5)
        require_between("noise_percent", self.noise_percent, 0, 20)
        require_between("fluctuation_percent", self.fluctuation_percent, 0, 20)
        require_between("seed", self.seed, 0)


def ordinary(grid: Grid, duration_s: float, setting: Rehearsal | None = None) -> Readings:
    """Loads fluctuate about the grid's own."""
    return _load_path(grid, duration_s, setting or Rehearsal(), collapses=False)


def collapse(grid: Grid, duration_s: float, setting: Rehearsal | None = None) -> Readings:
    """They also grow uniformly, to reach the nose in about that time. The last frame is there."""
    return _load_path(grid, duration_s, setting or Rehearsal(), collapses=True)


def fault(
    grid: Grid,
    which: Fault,
    setting: Rehearsal | None = None,
    *,
    load_scale: float = 1.0,
    dynamics: Dynamics | None = None,
) -> tuple[Readings, Recovery]:
    """Three quiet seconds, the fault and what follows; and how the simulation was judged."""
    simulator, setting = FaultSimulator(grid, None, load_scale, dynamics), setting or Rehearsal()
    recovery, _, timeline, waves = simulator.run(which)
    if not waves:
        raise NumericalError(f"the fault could not be simulated: {recovery.detail}")
    pmus, start_s = _Pmus(simulator.case.network, setting), FAULT_AT_S - _BEFORE_FAULT_S
    time_s = pmus.times_s(timeline.time_s[-1] - start_s)
    every = np.arange(len(timeline.time_s))
    generation_pu = Meter(simulator.case).generation_pu(waves, every)
    simulated_pu = pmus.read(
        waves.voltage_pu, generation_pu, which.tripped_branch, every >= timeline.cleared
    )
    # Half a frame keeps the frames off the instant at which the fault starts.
    place = np.interp(time_s + start_s - 0.5 / setting.rate_hz, timeline.time_s, every)
    earlier, later = (simulated_pu[it(place).astype(int)] for it in (np.floor, np.ceil))
    values_pu = earlier + (place % 1)[:, None] * (later - earlier)
    return Readings(pmus.points, time_s, pmus.as_sent(time_s, values_pu)), recovery


def _load_path(grid: Grid, duration_s: float, setting: Rehearsal, *, collapses: bool) -> Readings:
    require_between("duration_s", duration_s, 1, 86_400)
    solver = Solver(grid)
    network, point, pmus = solver.network, solver.solve(), _Pmus(solver.network, setting)
    base, load = network.base_demand(), network.scaled_demand(1.0, 1.0, 0.0)
    growth, limit = Stress.of(Growth(), network, q_limits=True).demand, 0.0
    if collapses:
        limit = Tracer(solver).trace(growth, point, q_limits=True).loadings[-1]
    injected_pu = network.per_bus(grid.injections, grid.injections.p_mw, grid.injections.q_mvar)
    time_s, parts = pmus.times_s(duration_s * (2 if collapses else 1)), []
    swings = np.zeros((1, len(network.bus_ids)))
    for block_s in np.split(time_s, range(_BLOCK_FRAMES, len(time_s), _BLOCK_FRAMES)):
        swings = load_process.fluctuation(len(block_s) + 1, swings[-1], pmus.rng)
        swing = swings[1:] * setting.fluctuation_percent / 100
        loading = limit * block_s[:, None] / duration_s
        voltage_pu = solver.solve_sequence(base.plus(load, swing).plus(growth, loading), point)
        solved = len(voltage_pu)
        drawn_pu = load.at(np.abs(voltage_pu)) * (1 + swing + loading)[:solved] - injected_pu
        values_pu = pmus.read(voltage_pu, pmus.outflow_pu(voltage_pu) + drawn_pu)
        parts.append(pmus.as_sent(block_s[:solved], values_pu))
        if solved < len(block_s):
            break
        point = point._replace(voltage_pu=voltage_pu[-1])
    values_pu = np.concatenate(parts)
    return Readings(pmus.points, time_s[: len(values_pu)], values_pu)


class _Pmus:
    """Each gives its bus's voltage, and the currents of its branches, load and generation."""

    def __init__(self, network: Network, setting: Rehearsal) -> None:
        self._setting, grid, self.rng = setting, network.grid, np.random.default_rng(setting.seed)
        buses = np.unique(
            setting.pmu_buses or network.bus_ids[~grid.buses.is_star[network.bus_rows]]
        )
        self._at = network.position[grid.bus_rows(buses, "pmu_buses")]
        if (dead := buses[self._at < 0]).size:
            raise InvalidInputError(f"bus {some_of(dead)} is not energised", "pmu_buses")
        self._branches, ends = terminals = terminals_at(network, buses)
        self._meters, self._admittance = (
            measurement_matrix(network, buses, terminals),
            bus_admittance(network),
        )
        self._sums = summing(np.searchsorted(buses, ends), len(buses))
        self._shunt_pu = network.wiring.shunt[self._at]
        self._has_load, self._generates = (
            np.isin(buses, it.bus[it.in_service]) for it in (grid.loads, grid.generators)
        )
        self.points = (
            *(Point(Role.VOLTAGE, it) for it in buses.tolist()),
            *(
                Point(Role.BRANCH, *it)
                for it in zip(ends.tolist(), self._branches.tolist(), strict=True)
            ),
            *(Point(Role.LOAD, it) for it in buses[self._has_load].tolist()),
            *(Point(Role.GENERATION, it) for it in buses[self._generates].tolist()),
        )

    def times_s(self, duration_s: float) -> Floats:
        frames = int(duration_s * self._setting.rate_hz)
        if frames * len(self.points) > MAX_VALUES:
            raise TooLargeError(
                f"{frames:,} frames of {len(self.points):,} phasors are over {MAX_VALUES:,} "
                "values: ask for less time, or name the buses that have PMUs"
            )
        return np.arange(frames) / self._setting.rate_hz

    def outflow_pu(self, voltage_pu: Complexes) -> Complexes:
        return np.asarray(voltage_pu * np.asarray(self._admittance @ voltage_pu.T).T.conj())

    def read(
        self,
        voltage_pu: Complexes,
        generation_pu: Complexes,
        tripped: int | None = None,
        is_open: Bools | bool = False,
    ) -> Complexes:
        """From frames by positions. The tripped branch is open in the marked frames."""
        measured = np.asarray(self._meters @ voltage_pu.T).T
        at_pmus, branches = np.split(measured, [len(self._at)], axis=1)
        branches[np.ix_(np.broadcast_to(is_open, len(branches)), self._branches == tripped)] = 0
        generation = (generation_pu[:, self._at] / at_pmus).conj()
        load = generation - branches @ self._sums - self._shunt_pu * at_pmus
        return np.hstack([measured, load[:, self._has_load], generation[:, self._generates]])

    def as_sent(self, time_s: Floats, values_pu: Complexes) -> Complexes:
        wander_rad = _WANDER_HZ * _WANDER_PERIOD_S * np.sin(2 * np.pi * time_s / _WANDER_PERIOD_S)
        turn_rad = 2 * np.pi * self._setting.off_nominal_hz * time_s + wander_rad
        return noisy(
            values_pu * np.exp(1j * turn_rad)[:, None], self._setting.noise_percent, self.rng
        )
