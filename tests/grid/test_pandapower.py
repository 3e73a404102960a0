import copy
import json
import sys
import warnings

import numpy as np
import pandapower as pp
import pandapower.networks
import pandas as pd
import pytest

from gridward.errors import InvalidInputError
from gridward.grid import from_pandapower, inspect_grid, load_grid
from gridward.grid.sources import parse_grid
from gridward.powerflow import power_flow
from tests.support.fuzzing import count_read, damaged
from tests.support.samples import sample

TAP = {"tap_neutral": 0, "tap_min": -9, "tap_max": 9, "tap_pos": 3}


@pytest.fixture(scope="module")
def built():
    net = pp.create_empty_network(f_hz=60)
    for index, kv in {10: 110, 11: 110, 12: 110, 20: 20, 21: 20, 22: 20, 30: 10}.items():
        pp.create_bus(net, kv, index=index)
    pp.create_ext_grid(net, 10, 1.02, va_degree=5)
    for ends in ((10, 11), (11, 12), (10, 12), (10, 12)):
        pp.create_line_from_parameters(net, *ends, 20, 0.1, 0.4, 90, 0.6, g_us_per_km=1, parallel=2)
    pp.create_switch(net, 12, 3, "l", closed=False)
    pp.create_switch(net, 20, 21, "b")
    pp.create_switch(net, 21, 22, "b", z_ohm=0.2)
    pp.create_impedance(net, 10, 11, 0.02, 0.2, 50, bf_pu=0.01, gt_pu=0.002)
    pp.create_transformer_from_parameters(
        net, 11, 20, 40, 115, 21, 0.3, 12, 30, 0.4, tap_side="hv", tap_step_percent=1.5,
        tap_changer_type="Ratio", parallel=2, **TAP,
    )  # fmt: skip
    pp.create_transformer3w_from_parameters(
        net, 12, 22, 30, 112, 20.5, 10, 60, 40, 25, 10, 11, 12, 0.3, 0.31, 0.32, 35, 0.5,
        shift_lv_degree=150, tap_side="mv", tap_step_percent=1, tap_step_degree=0,
        tap_changer_type="Ratio", **TAP,
    )  # fmt: skip
    pp.create_load(net, 21, 30, 9, scaling=1.1)
    pp.create_load(net, 30, 8, 3, const_z_p_percent=30, const_i_q_percent=60)
    pp.create_gen(net, 22, 10, 1.02, min_q_mvar=-2, max_q_mvar=2)
    pp.create_sgen(net, 20, 4, 1, scaling=0.5)
    pp.create_storage(net, 20, 2, 10, 0.5)
    pp.create_motor(net, 22, 1, 0.85, efficiency_percent=92, loading_percent=80)
    pp.create_asymmetric_load(net, 21, 0.1, 0.2, 0.3, 0.1)
    pp.create_shunt(net, 20, -2, 0.01, vn_kv=21, step=2, max_step=3)
    pp.create_ward(net, 11, 5, 1, 2, -1)
    pp.create_xward(net, 11, 3, 1, 1, 1, 1, 15, 1.01)
    return net


@pytest.fixture
def net(built):
    return copy.deepcopy(built)


def assert_solves_as_runpp(net, grid=None, q_limits=True):
    grid = grid or from_pandapower(net)
    flow = power_flow(grid, q_limits=q_limits)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pp.runpp(net, enforce_q_lims=q_limits, numba=False)
    rows = grid.bus_rows(net.res_bus.index)
    ours = flow.vm_pu[rows] * np.exp(1j * np.radians(flow.va_deg[rows]))
    theirs = net.res_bus.vm_pu * np.exp(1j * np.radians(net.res_bus.va_degree))
    # A closed switch is 1e-7 pu here, and nothing there.
    np.testing.assert_allclose(ours, theirs, atol=2e-6)
    assert not grid.unrepresented


def test_every_element_solves_as_in_pandapower(net):
    assert not inspect_grid(from_pandapower(net)).stores_solution
    assert_solves_as_runpp(net)
    solved = parse_grid("net.json", pp.to_json(net).encode())
    assert_solves_as_runpp(net, solved)
    assert solved.frequency_hz == 60


@pytest.mark.parametrize(
    ("table", "changes"),
    [
        ("trafo", {"tap_side": "lv", "tap_step_degree": 60.0}),
        ("trafo", {"tap_changer_type": "Ideal"}),
        (
            "trafo",
            {
                "tap_changer_type": "Ideal",
                "tap_step_percent": np.nan,
                "tap_step_degree": 1.0,
                "tap_side": "lv",
            },
        ),
        ("trafo", {"tap_changer_type": None, "leakage_reactance_ratio_hv": 0.9}),
        (
            "trafo",
            {
                "tap2_changer_type": "Symmetrical",
                "tap2_side": "lv",
                "tap2_pos": 2,
                "tap2_neutral": 0,
                "tap2_step_percent": 1.0,
                "tap2_step_degree": 90.0,
            },
        ),
        ("trafo3w", {"tap_side": "hv", "loss_side": "lv"}),
        ("trafo3w", {"tap_at_star_point": True, "tap_step_degree": 20.0}),
        ("trafo3w", {"tap_at_star_point": True, "tap_side": "hv"}),
    ],
)
def test_tap_changers_solve_as_in_pandapower(net, table, changes):
    net[table] = net[table].assign(**changes)
    assert_solves_as_runpp(net)


def test_characteristic_tables_solve_as_in_pandapower(net):
    steps = {"id_characteristic": 4, "step": [2, 3]}
    net["trafo_characteristic_table"] = pd.DataFrame(
        steps | {"voltage_ratio": [1, 1.03], "angle_deg": 2, "vk_percent": 14, "vkr_percent": 0.4}
    )
    net["shunt_characteristic_table"] = pd.DataFrame(steps | {"q_mvar": [-7, -9], "p_mw": 0})
    net.trafo = net.trafo.assign(tap_dependency_table=True, id_characteristic_table=4)
    net.shunt = net.shunt.assign(step_dependency_table=True, id_characteristic_table=4)
    assert_solves_as_runpp(net)


def test_a_capability_curve_gives_the_reactive_limits(net):
    curve = {"p_mw": [0, 20], "q_min_mvar": [-8, -4], "q_max_mvar": [9, 5]}
    net["q_capability_curve_table"] = pd.DataFrame(curve | {"id_q_capability_curve": 1})
    net.gen = net.gen.assign(id_q_capability_characteristic=1, reactive_capability_curve=True)
    units = from_pandapower(net).generators
    assert (units.q_min_mvar[1], units.q_max_mvar[1]) == (-6, 7)


def test_dc_lines_open_windings_and_tied_generators_solve_as_in_pandapower(net):
    pp.create_dcline(net, 12, 20, 10, 1, 0.2, 1.015, 1.0)
    pp.create_gen(net, 21, 3, 1.0)
    pp.create_switch(net, 22, 0, "t3", closed=False)
    assert_solves_as_runpp(net, q_limits=False)


@pytest.mark.parametrize("name", ["example_multivoltage", "mv_oberrhein", "case89pegase"])
def test_bundled_networks_solve_as_in_pandapower(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        net = getattr(pandapower.networks, name)()
    net.res_bus = net.res_bus.iloc[:0]
    assert_solves_as_runpp(net)


def test_what_is_left_out_is_named(net):
    pp.create_svc(net, 20, 1, -10, 1.0, 140)
    pp.create_ssc(net, 20, 0, 5, in_service=False)
    net.impedance["xtf_pu"] = 0.3
    assert [it.split()[0] for it in from_pandapower(net).unrepresented] == ["impedance", "svc"]


def as_json(**tables):
    def frame(rows):
        split = {"columns": list(rows[0]), "index": list(range(len(rows)))}
        data = [list(row.values()) for row in rows]
        return {
            "_module": "this",
            "_class": "DataFrame",
            "_object": json.dumps(split | {"data": data}),
        }

    members = {name: frame(rows) for name, rows in tables.items()}
    return json.dumps({"_module": "this", "_object": json.dumps(members)}).encode()


def test_a_users_own_tables_and_columns_change_nothing(net):
    expected = power_flow(from_pandapower(net)).vm_pu
    levels = pd.MultiIndex.from_tuples([(1, "p"), (1, "q")])
    net["by_row"] = pd.DataFrame({"a": [1, 2]}, index=levels)
    net["by_column"] = pd.DataFrame([[1, 2]], columns=levels)
    net.load["p_kw"] = 0.0
    found = power_flow(parse_grid("net.json", pp.to_json(net).encode())).vm_pu
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_an_old_file_is_in_kilowatts_and_its_modules_are_not_imported():
    windings = {"hv_bus": 0, "lv_bus": 1, "vn_hv_kv": 110, "vn_lv_kv": 20, "sn_kva": 50e3}
    taps = {"tp_side": "hv", "tp_pos": 3, "tp_mid": 1, "tp_st_percent": 2.5}
    data = as_json(
        bus=[{"vn_kv": 110}, {"vn_kv": 20}],
        trafo=[windings | taps | {"vsc_percent": 10, "vscr_percent": 0}],
        load=[{"bus": 1, "p_kw": 8000, "q_kvar": 2000}],
        gen=[{"bus": 1, "p_kw": -5000, "vm_pu": 1, "min_q_kvar": -3000, "max_q_kvar": 1000}],
    )
    grid = parse_grid("old.json", data)
    units, lines = grid.generators, grid.branches
    assert [*grid.loads.p_mw, *units.p_mw, *units.q_min_mvar, *units.q_max_mvar] == [8, 5, -1, 3]
    assert [*lines.x_pu, *lines.tap_ratio] == pytest.approx([0.2, 1.05])
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"a":\n', "line 2"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"type": "FeatureCollection"}', "not a pandapower network"),
        (as_json(bus=[{"vn_kv": 1}], load=[{"bus": 4, "p_mw": 1}]), "load 0 has an unknown bus"),
        (as_json(bus=[{"vn_kv": 1}], load=[{"bus": 0, "p_mw": None}]), "load 0 has no p_mw"),
    ],
    ids=range(5),
)
def test_bad_input_names_its_cause(data, message):
    with pytest.raises(InvalidInputError, match=message):
        parse_grid("net.json", data)


def test_any_damage_gives_a_grid_or_our_error(net):
    net.std_types = {}
    assert 0 < count_read("net.json", damaged(pp.to_json(net).encode(), 80)) < 80


@pytest.mark.parametrize("name", ["pp_1.6.1.json", "pp_2.4.0.json"])
def test_samples_solve_to_their_stored_results(name):
    grid = load_grid(sample(f"grids/{name}"))
    flow = power_flow(grid)
    assert flow.total_load_mw == pytest.approx(216.6, abs=0.05)
    np.testing.assert_allclose(flow.vm_pu, grid.buses.vm_pu, atol=1e-6)
