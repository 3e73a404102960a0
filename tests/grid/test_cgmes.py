import io
import zipfile

import numpy as np
import pytest

from gridward.errors import InvalidInputError, TooLargeError
from gridward.grid import Branches, Buses, Generators, Grid, Injections, Loads, load_grid
from gridward.grid.archive import bundle
from gridward.grid.sources import parse_grid
from gridward.powerflow import power_flow
from tests.support.cgmes import BOUNDARY, equipment, model, winding, with_solution, xml, zipped
from tests.support.fuzzing import count_read, damaged
from tests.support.samples import sample


def read(objects):
    return parse_grid("model.zip", zipped(objects))


def deflated(name, data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return buffer.getvalue()


def with_tap(kind, end=1, **values):
    own = {"TransformerEnd": f"#unit_end{end}", "neutralStep": 10, "step": 14, "lowStep": 2}
    return model() | {"tap": (kind, own | values)}


def test_a_model_is_the_grid_that_it_describes():
    expected = Grid(
        buses=Buses([1, 2, 3, 4], is_slack=[False, True, False, False]),
        branches=Branches(
            [1, 2, 3], [2, 3, 3], [3, 1, 4], [0.005, 0.001, 0.001 * 1.05**2],
            [0.05, 0.01, 0.06 * 1.05**2], [0.16, 0, 0], [1, 1, 1 / 1.05],
        ),
        generators=Generators([2], setpoint_pu=1.02),
        loads=Loads([4], 150, 40),
        injections=Injections([1], -50, -5),
    )  # fmt: skip
    ours, theirs = power_flow(read(model())), power_flow(expected)
    np.testing.assert_allclose([ours.vm_pu, ours.va_deg], [theirs.vm_pu, theirs.va_deg], atol=1e-9)
    assert ours.branch_names == ("main", "tie", "unit")


@pytest.mark.parametrize(
    ("objects", "factor", "x_pu"),
    [
        (with_tap("RatioTapChanger", stepVoltageIncrement=1.25), 1.05, 0.06),
        (with_tap("RatioTapChanger", 2, stepVoltageIncrement=1.25), 1 / 1.05, 0.06 * 1.05**2),
        (
            with_tap("PhaseTapChangerLinear", 2, stepPhaseShiftIncrement=2),
            np.exp(-8j * np.pi / 180),
            0.06,
        ),
        (
            with_tap("PhaseTapChangerSymmetrical", voltageStepIncrement=2),
            (1 + 0.04j) / (1 - 0.04j),
            0.06,
        ),
        (
            with_tap(
                "PhaseTapChangerAsymmetrical",
                voltageStepIncrement=2,
                windingConnectionAngle=90,
                xMin=96,
                xMax=160,
            ),
            1 + 0.08j,
            0.07,
        ),
        (
            with_tap("PhaseTapChangerTabular", PhaseTapChangerTable="#table")
            | {"table": ("PhaseTapChangerTable", {})}
            | {
                "row": (
                    "PhaseTapChangerTablePoint",
                    {
                        "PhaseTapChangerTable": "#table",
                        "step": 14,
                        "ratio": 1.01,
                        "angle": 90,
                        "x": 50,
                    },
                )
            },
            1.01j,
            0.09,
        ),
        (
            with_tap("RatioTapChanger", stepVoltageIncrement=1)
            | {"solved": ("SvTapStep", {"TapChanger": "#tap", "position": 8})},
            0.98,
            0.06,
        ),
    ],
)
def test_tap_changers_set_the_ratio_and_reactance(objects, factor, x_pu):
    unit = read(objects).branches.take([2])
    assert unit.tap_ratio * np.exp(1j * np.radians(unit.shift_deg)) == pytest.approx(factor / 1.05)
    assert unit.x_pu == pytest.approx(x_pu * 1.05**2)


def test_other_equipment_is_converted():
    curve = {
        f"point{p}": ("CurveData", {"Curve": "#curve", "xvalue": p, "y1value": -q, "y2value": q})
        for p, q in ((0, 300), (400, 100))
    }
    limit = {"OperationalLimitSet": "#limits", "OperationalLimitType": "#PATL", "value": 1000}
    objects = (
        model()
        | curve
        | {"curve": ("ReactiveCapabilityCurve", {}), "PATL": ("OperationalLimitType", {})}
        | {
            "limits": ("OperationalLimitSet", {"Terminal": "#main2"}),
            "amps": ("CurrentLimit", limit),
        }
        | {
            "response": (
                "LoadResponseCharacteristic",
                {"exponentModel": "true", "pVoltageExponent": 1, "qVoltageExponent": 2},
            )
        }
        | equipment("LinearShuntCompensator", "bank", "town", bPerSection=1e-3, sections=2)
        | equipment("PowerTransformer", "triple", "north", "south", "town")
        | winding("triple", 1, ratedU=400, x=16)
        | winding("triple", 2, ratedU=400, x=32)
        | winding("triple", 3, ratedU=110, x=12.1)
    )
    objects["plant"][1]["InitialReactiveCapabilityCurve"] = "#curve"
    objects["city"][1]["LoadResponse"] = "#response"
    objects["main2"][1]["connected"] = "false"
    grid = read(objects)
    assert grid.generators.q_max_mvar.tolist() == [200]
    assert [*grid.loads.p_current_share, *grid.loads.q_impedance_share] == [1, 1]
    assert grid.shunts.b_mvar == pytest.approx([16, 24.2], rel=0.003)
    assert grid.branches.rating_mva[0] == pytest.approx(400 * 3**0.5)
    assert grid.branches.in_service.tolist() == [False, *[True] * 5]
    assert grid.branches.x_pu[3:] == pytest.approx([0.01, 0.02, 0.1])


@pytest.mark.parametrize(("is_open", "lost_mw"), [("false", 0), ("true", 5)])
def test_without_a_topology_profile_closed_switches_join_nodes(is_open, lost_mw):
    objects = model() | {"bay": model()["town"]} | BOUNDARY
    objects |= equipment("Breaker", "breaker", "town", "bay", open=is_open)
    objects |= equipment("EnergyConsumer", "works", "bay", p=5, q=0)
    text = xml(objects).replace(b"TopologicalNode", b"ConnectivityNode")
    flow = power_flow(parse_grid("model.zip", bundle([("model.xml", text)])))
    assert (len(flow.bus_ids), flow.lost_load_mw) == (4 + bool(lost_mw), lost_mw)


def test_a_solution_that_we_miss_is_named_but_a_changed_schedule_is_not():
    solved = with_solution(model(), power_flow(read(model())))
    solved["flow"] = ("SvPowerFlow", {"Terminal": "#city1", "p": 150, "q": 40})
    solved["city"][1]["p"] = 170
    assert (read(solved).unrepresented, read(solved).loads.p_mw[0]) == ((), 170)
    solved["tie"][1]["x"] = 30
    assert "MVA at bus 1 (border)" in read(solved).unrepresented[0]


def test_unknown_equipment_is_named_unless_it_is_out_of_service():
    assert (
        "1 FrequencyConverter"
        in read(model() | equipment("FrequencyConverter", "f", "town")).unrepresented[0]
    )
    assert not read(
        model() | equipment("FrequencyConverter", "f", "town", inService="false")
    ).unrepresented


def test_a_model_and_its_boundary_set_may_come_in_any_packing(tmp_path):
    own, boundary = deflated("model.xml", xml(model())), deflated("bd.xml", xml(BOUNDARY))
    for name, data in {
        "alone/model.zip": own,
        "beside/model.zip": own,
        "beside/a_BD.zip": deflated("bd.xml", xml({"other": BOUNDARY["kv400"]})),
        "beside/b_with_Boundary.zip": zipped(
            model() | equipment("ConformLoad", "new", "town", p=1)
        ),
        "folder/EQ.XML": xml(model()),
        "folder/set.zip": boundary,
        "nested/all.zip": bundle(
            [("a/model.zip", own), ("a/set.zip", boundary), ("a/._x.xml", b"?")]
        ),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    for paths in (
        ["beside/model.zip"],
        ["folder"],
        ["nested/all.zip"],
        ["alone/model.zip", "folder/set.zip"],
    ):
        grid = load_grid(*(tmp_path / it for it in paths))
        assert (len(grid.buses), len(grid.loads)) == (4, 1)
    with pytest.raises(InvalidInputError, match=r"boundary set is missing.*--boundary"):
        load_grid(tmp_path / "alone/model.zip")


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (deflated("a.xml", b" " * 2**25), TooLargeError, "200 times its size; a.xml"),
        (deflated("a.zip", deflated("a.xml", b" " * 2**25)), TooLargeError, "a.zip/a.xml"),
        (
            bundle(
                [
                    (
                        "a.zip",
                        bundle([("b.zip", bundle([("c.zip", bundle([("d.zip", bundle([]))]))]))]),
                    )
                ]
            ),
            TooLargeError,
            "nested",
        ),
        (
            bundle([("a.xml", b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>')]),
            InvalidInputError,
            "DOCTYPE",
        ),
        (bundle([("a.xml", b"<a>" * 99)]), InvalidInputError, "nested"),
        (bundle([("a.xml", b"<a>\n<b>")]), InvalidInputError, "a.xml, line 2"),
        (zipped(model())[:-30], InvalidInputError, "cut short"),
        (
            bundle([("a.xml", xml(model())), ("b.xml", xml({"city": ("ConformLoad", {"p": 9})}))]),
            InvalidInputError,
            "one scenario",
        ),
        (zipped(model() | {"city": ("ConformLoad", {})}), InvalidInputError, "SSH"),
    ],
    ids=range(9),
)
def test_bad_input_names_its_cause(data, error, message):
    with pytest.raises(error, match=message):
        parse_grid("model.zip", data)


def test_any_damage_gives_a_grid_or_our_error():
    objects = with_tap("PhaseTapChangerSymmetrical", voltageStepIncrement=2, xMax=160)
    text = xml(with_solution(objects, power_flow(read(objects))) | BOUNDARY)
    assert 0 < count_read("a.zip", (bundle([("a.xml", it)]) for it in damaged(text, 100))) < 100
    assert count_read("a.zip", damaged(deflated("a.xml", text), 200)) < 200


def test_the_sample_solves_to_its_stored_voltages():
    grid = load_grid(sample("grids/cgmes_smallgrid.zip"))
    flow = power_flow(grid)
    assert (len(grid.buses), flow.total_load_mw, grid.unrepresented) == (
        118,
        pytest.approx(4032),
        (),
    )
    np.testing.assert_allclose(flow.vm_pu, grid.buses.vm_pu, atol=2e-4)
