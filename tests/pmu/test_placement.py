import numpy as np
import pytest

from gridward.grid import load_case
from gridward.grid.sources import parse_grid
from gridward.pmu.placement import place_pmus
from tests.support.raw import LOW_STAR, raw_file


def observed(grid, buses):
    start, end = grid.branches.from_bus, grid.branches.to_bus
    return {*buses, *end[np.isin(start, buses)], *start[np.isin(end, buses)]}


@pytest.mark.parametrize(
    ("case", "fewest"), [("case14", 4), ("case30", 10), ("case57", 17), ("case118", 32)]
)
def test_the_known_minimum_observes_every_bus(case, fewest):
    grid = load_case(case)
    buses = place_pmus(grid)
    assert len(buses) == fewest
    assert observed(grid, buses) == set(grid.buses.id)


def test_more_are_added_up_to_the_count_asked_for():
    grid = load_case("case57")
    more = place_pmus(grid, at_least=25)
    assert len(set(more)) == 25
    assert set(more) > set(place_pmus(grid))


def test_no_pmu_is_put_at_a_transformers_star_point():
    grid = parse_grid("grid.raw", raw_file(transformer=[LOW_STAR]))
    assert place_pmus(grid, at_least=5).tolist() == [1, 2, 3, 4]
