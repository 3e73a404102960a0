"""Faults on one grid at one load level."""

from typing import NamedTuple

from gridward.dynamics.case import Case, Site
from gridward.dynamics.compiled_engine import CompiledEngine
from gridward.dynamics.data import Dynamics
from gridward.dynamics.judge import judge, traces_of
from gridward.dynamics.results import FaultResult, Outcome, Recovery
from gridward.dynamics.schedule import Schedule
from gridward.dynamics.spec import FRAME_RATE_HZ, MAX_LOAD_SCALE, Engine, Fault, Simulation
from gridward.dynamics.typical import typical_dynamics
from gridward.dynamics.waveforms import Integrator, Timeline, Waveforms
from gridward.errors import NumericalError, TooLargeError, require_between, some_of
from gridward.grid.model import Grid

DEFAULT_TRACES, MAX_TRACES = 12, 1000
MAX_BUS_FRAMES = 2**27
"""Of one run, whose voltages then take 2 GiB."""


class Run(NamedTuple):
    """One fault's result, and all that was recorded: nothing if the run failed."""

    recovery: Recovery
    site: Site
    timeline: Timeline
    waveforms: Waveforms | None


class FaultSimulator:
    """Runs any faults from one checked equilibrium. Use one for each thread."""

    def __init__(
        self,
        grid: Grid,
        simulation: Simulation | None = None,
        load_scale: float = 1.0,
        dynamics: Dynamics | None = None,
    ) -> None:
        require_between("load_scale", load_scale, 0.01, MAX_LOAD_SCALE)
        self.simulation = settings = simulation or Simulation()
        if len(grid.buses) * settings.criteria.end_s * FRAME_RATE_HZ > MAX_BUS_FRAMES:
            longest_s = MAX_BUS_FRAMES / FRAME_RATE_HZ / len(grid.buses)
            raise TooLargeError(f"a run on this grid may last {longest_s:.0f} s", "deadline_s")
        schedule = Schedule.solve(grid, load_scale, q_limits=settings.q_limits)
        dynamics = dynamics or typical_dynamics(grid, [load_scale], q_limits=settings.q_limits)
        self.case = Case(schedule, dynamics)
        self._engine: Integrator
        if settings.engine == Engine.ANDES:
            from gridward.dynamics.andes_engine import AndesEngine

            self._engine = AndesEngine(self.case, settings.step_s)
        else:
            self._engine = CompiledEngine(self.case, settings.step_s)

    def run(self, fault: Fault) -> Run:
        """Simulate and judge."""
        criteria = self.simulation.criteria
        site, timeline = self.case.locate(fault), Timeline.of(fault, criteria.end_s)
        try:
            waves = self._engine.run(fault, site, timeline)
        except NumericalError as error:
            return Run(Recovery(fault, Outcome.FAILED, str(error)), site, timeline, None)
        return Run(judge(self.case, fault, site, timeline, waves, criteria), site, timeline, waves)

    def notes(self) -> tuple[str, ...]:
        """What a reader of any result must know."""
        case, level_pu = self.case, self.simulation.criteria.level_pu
        notes = [*case.grid.notes, *case.dynamics.notes, *case.notes]
        is_low = (abs(case.schedule.voltage_pu) < level_pu) & ~case.is_star
        if low := sorted(case.network.bus_ids[is_low].tolist()):
            notes.append(f"bus {some_of(low)} is under {level_pu:g} pu before any fault")
        return tuple(notes)


def simulate_fault(
    grid: Grid,
    fault: Fault,
    simulation: Simulation | None = None,
    *,
    load_scale: float = 1.0,
    dynamics: Dynamics | None = None,
    traces: int = DEFAULT_TRACES,
) -> FaultResult:
    """Run one fault, and keep that many curves of each kind. Dynamics are typical unless given."""
    require_between("traces", traces, 1, MAX_TRACES)
    simulator = FaultSimulator(grid, simulation, load_scale, dynamics)
    recovery, site, timeline, waves = simulator.run(fault)
    return FaultResult(
        recovery=recovery,
        traces=traces_of(simulator.case, site, timeline, waves, traces) if waves else None,
        dynamics_assumed=simulator.case.dynamics.assumed,
        notes=simulator.notes(),
    )
