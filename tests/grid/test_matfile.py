import io
import struct
import zlib

import numpy as np
import pytest
import scipy.io

from gridward.errors import InvalidInputError, TooLargeError
from gridward.grid import load_grid
from gridward.grid.sources import parse_grid
from gridward.powerflow import margin, power_flow
from tests.support.fuzzing import count_read, damaged
from tests.support.samples import sample

CASE = {
    "version": "2",
    "baseMVA": np.uint8(100),
    "bus": [[1, 3, 0, 0, 0, 0, 1, 1, 0, 230], [2, 1, 100, 0, 0, 0, 1, 1, 0, 230]],
    "gen": [[1, 0, 0, 999, -999, 1.0, 100, 1, 999, 0]],
    "branch": [[1, 2, 0, 0.1, 0, 0, 0, 0, 0, 0, 1]],
    "bus_name": np.array(["Nord", "Süd"], object),
    "order": {"state": "e", "sparse": scipy.sparse.eye(2)},
}


def saved(variables, **options):
    buffer = io.BytesIO()
    scipy.io.savemat(buffer, variables, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("do_compression", [False, True])
@pytest.mark.parametrize("variables", [{"mpc": CASE}, {"x": 1, "mine": CASE}, CASE])
def test_a_case_is_found_however_it_was_saved(variables, do_compression):
    grid = parse_grid("two.mat", saved(variables, do_compression=do_compression))
    assert margin(grid).margin_mw == pytest.approx(400)
    assert grid.buses.name.tolist() == ["Nord", "Süd"]


def test_equipment_that_other_programs_add_is_named():
    grid = parse_grid("two.mat", saved({"mpc": CASE | {"convdc": [[1, 2]], "svc": []}}))
    assert grid.unrepresented == ("mpc.convdc is left out",)


def test_bad_input_names_its_cause():
    good = saved({"mpc": CASE})
    bomb = zlib.compress(struct.pack("<II", 14, 2**31))
    for data, error, message in (
        (good[:-20], InvalidInputError, "cut short"),
        (good[:124] + b"\x00\x02IM", InvalidInputError, "-v7"),
        (saved({"a": CASE, "b": CASE}), InvalidInputError, "several cases"),
        (good[:128] + struct.pack("<II", 15, len(bomb)) + bomb, TooLargeError, "expand"),
    ):
        with pytest.raises(error, match=message):
            parse_grid("two.mat", data)


def test_any_damage_gives_a_grid_or_our_error():
    good, rng = saved({"mpc": CASE}), np.random.default_rng(0)
    flipped = (good[:at] + rng.bytes(1) + good[at + 1 :] for at in range(128, len(good), 4))
    assert count_read("two.mat", [*flipped, *damaged(saved(CASE, do_compression=True), 100)])


def test_the_sample_has_several_generators_on_a_bus():
    grid = load_grid(sample("grids/case24_ieee_rts.mat"))
    assert power_flow(grid).total_load_mw == pytest.approx(2850)
    assert np.bincount(grid.generators.bus).max() > 1
