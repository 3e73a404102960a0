"""PMU windows and trajectories along a plan's growth directions.

Each direction draws from its own random streams and starts from the same solved base case, so the
result does not depend on which process simulates it, or in what order.
"""

from collections.abc import Iterator

import numpy as np

from gridward.arrays import Complexes, Floats
from gridward.errors import NumericalError, UnsolvableError
from gridward.grid.model import Grid
from gridward.longterm import load_process
from gridward.longterm.dataset import (
    Dataset,
    DatasetSpec,
    Direction,
    DirectionWindows,
    Split,
    Trajectory,
)
from gridward.longterm.plan import Plan, Stream, random_stream
from gridward.pmu.meters import measurement_matrix, terminals_at
from gridward.pmu.phasors import Phasors
from gridward.powerflow.growth import Growth
from gridward.powerflow.kernels.system import Demand
from gridward.powerflow.solver import OperatingPoint, Solver
from gridward.powerflow.stress import Stress
from gridward.powerflow.tracer import Trace, Tracer

INSECURE_SHARE = 0.27
_USUAL_TRAJECTORY_FRAMES = 5000
_LONGEST_TRAJECTORY_FRAMES = 4 * _USUAL_TRAJECTORY_FRAMES
_FLUCTUATION_BLOCK_FRAMES = 100
_HISTORIES_PER_ENDING = 20
_ENDINGS_PER_WINDOW = 50


def simulate_dataset(
    grid: Grid,
    spec: DatasetSpec | None = None,
    *,
    trajectory_frames: int = _LONGEST_TRAJECTORY_FRAMES,
) -> Dataset:
    """Simulate a whole dataset in this process, with at most that many frames of its trajectory."""
    plan = Plan.of(grid, spec or DatasetSpec())
    simulator = Simulator(plan)
    parts = tuple(simulator.windows(index) for index in range(plan.spec.directions))
    return Dataset(grid, plan.spec, parts, simulator.trajectory(trajectory_frames))


class Simulator:
    """Simulates the directions of one plan."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._spec = plan, plan.spec
        self._solver = Solver(plan.grid)
        self._tracer = Tracer(self._solver)
        network = self._solver.network
        self._base, self._load = network.base_demand(), network.scaled_demand(1.0, 1.0, 0.0)
        self._base_point = self._solver.solve(q_limits=self._spec.q_limits)
        self._pmu_buses = np.array(self._spec.pmu_buses)
        self._terminals = terminals_at(network, self._pmu_buses)
        self._meters = measurement_matrix(network, self._pmu_buses, self._terminals)
        self._load_positions = network.position[plan.grid.bus_rows(plan.load_buses)]

    def windows(self, index: int) -> DirectionWindows:
        """One direction's windows, with margins uniform within each class."""
        direction, stress, _ = self._direction(index)
        split, count = self._plan.split(index), self._spec.windows_per_direction
        rng = random_stream(self._spec.seed, Stream.LOAD, index)
        # Rounded at random, so that the share is right over all directions.
        insecure = int(INSECURE_SHARE * count + rng.random())
        boundary = self._spec.insecure_below
        classes = [(boundary, 1.0)] * (count - insecure) + [(0.0, boundary)] * insecure
        ratios, voltages = zip(
            *(self._window(stress, direction, bounds, rng) for bounds in classes), strict=True
        )
        windows = self._measure(np.array(voltages), index, currents=split is Split.TEST)
        return DirectionWindows(direction, split, windows, np.array(ratios))

    def trajectory(self, most_frames: int = _LONGEST_TRAJECTORY_FRAMES) -> Trajectory:
        """Load growth to collapse, from the base case unless that is too many frames away."""
        index = self._spec.directions
        direction, stress, trace = self._direction(index)
        rng = random_stream(self._spec.seed, Stream.LOAD, index)
        usual_rise = _USUAL_TRAJECTORY_FRAMES * load_process.MEAN_RAMP_PER_FRAME
        start = max(0.0, direction.lambda_max - usual_rise)
        loadings = start + load_process.ramp(_LONGEST_TRAJECTORY_FRAMES, rng)
        point, voltages, load_mw, ratios = trace.point_before(start), [], [], []
        base_mw = self._solver.network.scheduled_load_mw(1.0)
        bus_mw = self._load.at(np.ones(1)).real * self._plan.grid.base_mva
        for loading, swing in zip(loadings[:most_frames], self._endless_swings(rng), strict=False):
            demand = self._base.plus(self._load, swing).plus(stress.demand, loading)
            try:
                ahead = self._trace(demand, stress, point)
            except UnsolvableError:
                break
            point = ahead.points[0]
            voltages.append(self._meters @ point.voltage_pu)
            load_mw.append(base_mw + (swing * bus_mw).sum() + loading * stress.load_mw)
            ratios.append(ahead.loadings[-1] / direction.lambda_max)
        frames = self._measure(np.array(voltages), index, currents=True)
        return Trajectory(direction, frames, np.array(load_mw), np.array(ratios))

    def _direction(self, index: int) -> tuple[Direction, Stress, Trace]:
        buses, factors = self._plan.growing_loads(index)
        growth = Growth(dict(zip(buses.tolist(), factors.tolist(), strict=True)))
        stress = Stress.of(growth, self._solver.network, q_limits=self._spec.q_limits)
        trace = self._trace(self._base, stress, self._base_point)
        limit = trace.loadings[-1]
        pattern = self._plan.patterns[index]
        return Direction(pattern, buses, factors, limit, limit * stress.load_mw), stress, trace

    def _window(
        self,
        stress: Stress,
        direction: Direction,
        ratio_bounds: tuple[float, float],
        rng: np.random.Generator,
    ) -> tuple[float, Complexes]:
        """Fix the last frame's exact margin, then grow a history back from it.

        A history in which the grid has already collapsed is drawn again.
        """
        frames = self._plan.window_frames
        for _ in range(_ENDINGS_PER_WINDOW):
            ratio, last = rng.uniform(*ratio_bounds), rng.standard_normal(len(self._load_positions))
            try:
                fluctuated = self._base.plus(self._load, self._swing(last))
                trace = self._trace(fluctuated, stress, self._base_point)
            except UnsolvableError:
                continue
            last_loading = trace.loadings[-1] - ratio * direction.lambda_max
            for _ in range(_HISTORIES_PER_ENDING):
                loadings = last_loading - load_process.ramp(frames, rng)
                swings = self._swing(load_process.fluctuation(frames, last, rng))
                backwards = self._solver.solve_sequence(
                    self._base.plus(self._load, swings).plus(stress.demand, loadings[:, None]),
                    trace.point_before(last_loading),
                    q_limits=self._spec.q_limits,
                )
                if len(backwards) == frames:
                    return ratio, np.asarray(self._meters @ backwards[::-1].T).T
        raise NumericalError(
            f"no window along a {direction.pattern} direction stays solvable: its margin of "
            f"{direction.margin_mw:.3g} MW is lost in the load's fluctuation. Lower "
            "fluctuation_percent, or start from a less stressed case"
        )

    def _trace(self, demand: Demand, stress: Stress, start: OperatingPoint) -> Trace:
        self._solver.set_demand(demand)
        return self._tracer.trace(stress.demand, start, q_limits=self._spec.q_limits)

    def _swing(self, fluctuation: Floats) -> Floats:
        """The relative change of the load at each position."""
        swing = np.zeros((*fluctuation.shape[:-1], len(self._base.power)))
        swing[..., self._load_positions] = fluctuation * self._spec.fluctuation_percent / 100
        return swing

    def _endless_swings(self, rng: np.random.Generator) -> Iterator[Floats]:
        last = np.zeros(len(self._load_positions))
        while True:
            block = load_process.fluctuation(_FLUCTUATION_BLOCK_FRAMES, last, rng)
            yield from self._swing(block[:-1])
            last = block[-1]

    def _measure(self, values_pu: Complexes, index: int, *, currents: bool) -> Phasors:
        clean = Phasors.from_complex(self._pmu_buses, values_pu, self._terminals)
        clean = clean if currents else clean.at_buses(self._pmu_buses)
        rng = random_stream(self._spec.seed, Stream.NOISE, index)
        return clean.with_noise(self._spec.noise_percent, rng)
