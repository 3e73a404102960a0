from dataclasses import replace

import numpy as np
import pytest

from gridward import stored
from gridward.errors import GridwardError
from gridward.grid import load_case
from gridward.longterm.dataset import Dataset, DatasetSpec, Pattern, Split
from gridward.longterm.plan import Plan
from gridward.longterm.simulation import Simulator
from gridward.powerflow import Growth, margin, power_flow
from tests.support.grids import edited
from tests.support.small import SMALL_SPEC


def growth_of(direction):
    return Growth(dict(zip(direction.load_buses.tolist(), direction.load_factors, strict=True)))


def grown(grid, direction, loading):
    """Equation 2 applied by hand, with the generators matching the added load."""
    factors = np.array([growth_of(direction).load_p.get(bus, 0) for bus in grid.loads.bus])
    scale, units = 1 + loading * factors, grid.generators
    added_mw = loading * factors @ grid.loads.p_mw
    grid = edited(grid, "loads", p_mw=grid.loads.p_mw * scale, q_mvar=grid.loads.q_mvar * scale)
    return edited(grid, "generators", p_mw=units.p_mw * (1 + added_mw / units.p_mw.sum()))


@pytest.mark.parametrize("index", [4, 9, 14])
def test_a_window_ends_at_the_power_flow_that_its_margin_names(index):
    grid = load_case("case57")
    part = Simulator(Plan.of(grid, replace(SMALL_SPEC, fluctuation_percent=0))).windows(index)
    limit = margin(grid, growth_of(part.direction)).lambda_max
    assert part.direction.lambda_max == pytest.approx(limit, rel=1e-6)
    rows = grid.bus_rows(part.windows.bus_ids)
    for ratio, vm_pu in zip(part.margin_ratio, part.windows.vm_pu, strict=True):
        flow = power_flow(grown(grid, part.direction, (1 - ratio) * limit))
        np.testing.assert_allclose(vm_pu[-1], flow.vm_pu[rows], atol=1e-5)


@pytest.mark.parametrize("split", [Split.TRAINING, Split.TEST])
def test_a_split_has_the_papers_share_of_insecure_windows(dataset, split):
    every = dataset.split(split)
    assert every.insecure.mean() == pytest.approx(0.27, abs=0.03)
    assert (every.insecure == (every.margin_ratio < 0.07)).all()
    assert not dataset.split(split, secure_only=True).insecure.any()


def test_no_direction_is_in_two_splits(dataset):
    directions = [part.direction for part in dataset.parts] + [dataset.trajectory.direction]
    keys = {(*it.load_buses, *(it.load_factors / it.load_factors.sum())) for it in directions}
    assert len(keys) == len(directions)


def test_the_three_patterns_grow_the_right_loads():
    plan = Plan.of(load_case("case57"), DatasetSpec(directions=30))
    assert set(plan.patterns) == set(Pattern)
    for index, pattern in enumerate(plan.patterns):
        buses = plan.growing_loads(index)[0]
        if pattern is Pattern.ONE_AREA:
            [area] = set(plan.load_areas[np.isin(plan.load_buses, buses)])
            assert len(buses) == (plan.load_areas == area).sum()
        else:
            assert len(buses) == (1 if pattern is Pattern.ONE_LOAD else round(0.3 * 41))


def test_the_trajectory_runs_to_collapse(dataset):
    ratio = dataset.trajectory.margin_ratio
    assert ratio[0] > 3 * dataset.spec.insecure_below
    assert ratio[-1] < 0.01
    assert (np.diff(ratio) > 0).any(), "load also falls"


def test_noise_changes_the_measurements_and_not_the_truth():
    grid = load_case("case14")
    clean, noisy = (
        Simulator(Plan.of(grid, replace(SMALL_SPEC, noise_percent=level))).windows(0)
        for level in (0, 1)
    )
    np.testing.assert_array_equal(clean.margin_ratio, noisy.margin_ratio)
    error = noisy.windows.vm_pu / clean.windows.vm_pu - 1
    assert error.std() == pytest.approx(0.01 / np.sqrt(2), rel=0.15)


def test_a_stored_dataset_comes_back_whole(dataset):
    data = stored.to_bytes(dataset)
    assert stored.to_bytes(stored.from_bytes(Dataset, data)) == data


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"directions": 2}, "directions must be between"),
        ({"noise_percent": np.nan}, "noise_percent must be between"),
        ({"pmu_buses": (1, 99)}, "no bus 99"),
        ({"pmu_count": 2}, "pmu_count cannot be 2"),
        ({"patterns": (Pattern.ONE_LOAD,)}, "at most 10 directions"),
        ({"directions": 100_000, "windows_per_direction": 10_000}, "the limit is 3 GiB"),
    ],
)
def test_settings_that_do_not_fit_are_refused(settings, cause):
    with pytest.raises(GridwardError, match=cause):
        Plan.of(load_case("case14"), DatasetSpec(**settings))
