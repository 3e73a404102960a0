import numpy as np
import pytest

from gridward import stored
from gridward.errors import CorruptDataError, InvalidInputError
from gridward.grid import Buses, Grid, Loads, load_case
from gridward.grid.areas import areas_of
from gridward.grid.topology import Topology
from gridward.longterm.dataset import Dataset
from tests.support.grids import TABLES, without_branches


def test_a_grid_cannot_be_changed_through_its_arrays_or_the_callers():
    given_mw = np.array([5.0])
    loads = Loads([1], given_mw)
    given_mw[0] = 6
    assert loads.p_mw[0] == 5
    with pytest.raises(ValueError, match="read-only"):
        loads.p_mw[0] = 7


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"id": [1.5]}, "not a whole number"),
        ({"id": [1, 2], "vm_pu": [1, 1, 1]}, "one valid value"),
    ],
)
def test_a_bad_column_is_named(columns, cause):
    with pytest.raises(InvalidInputError, match=cause):
        Buses(**columns)


def test_a_stored_grid_comes_back_whole():
    grid = load_case("case_RTS_GMLC")
    restored = stored.from_bytes(Grid, stored.to_bytes(grid))
    assert (restored.name, restored.notes) == (grid.name, grid.notes)
    for table in TABLES:
        for name, column in vars(getattr(grid, table)).items():
            np.testing.assert_array_equal(getattr(getattr(restored, table), name), column)


def test_damaged_bytes_and_other_kinds_are_refused():
    data = stored.to_bytes(load_case("case9"))
    with pytest.raises(CorruptDataError, match="not a readable grid"):
        stored.from_bytes(Grid, data[:-1])
    with pytest.raises(CorruptDataError, match="expected a long-term dataset"):
        stored.from_bytes(Dataset, data)


def test_a_grid_of_one_area_is_cut_into_connected_parts():
    grid = load_case("case118")
    area = areas_of(grid, 4, np.random.default_rng(0))
    ends = [area[grid.bus_rows(bus)] for bus in (grid.branches.from_bus, grid.branches.to_bus)]
    island = Topology.of(without_branches(grid, grid.branches.id[ends[0] != ends[1]])).island
    assert len(set(area)) == len(set(island)) == 4


def test_declared_areas_are_kept():
    grid = load_case("case30")
    assert areas_of(grid, None, np.random.default_rng(0)).tolist() == grid.buses.area.tolist()
