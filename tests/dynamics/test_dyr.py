import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridward import stored
from gridward.dynamics.dyr import DyrFile, UnknownModels, read_dyr
from gridward.dynamics.dyr.catalogue import layouts
from gridward.dynamics.dyr.file import MAX_DYR_BYTES
from gridward.dynamics.models import known_models
from gridward.dynamics.models.device import Kind
from gridward.dynamics.schedule import Schedule
from gridward.dynamics.simulator import FaultSimulator, simulate_fault
from gridward.dynamics.spec import Criteria, Engine, Fault, Simulation
from gridward.errors import GridwardError, InvalidInputError, NotFoundError, TooLargeError
from gridward.grid import load_case
from gridward.powerflow import power_flow
from gridward.shortterm.dataset import FaultDatasetSpec
from gridward.shortterm.simulation import FaultPlan
from tests.support.dyr import CONDITIONERS, FEEDER, MOTOR, PLANTS, ROUND_ROTOR, WITH_INVERTER
from tests.support.grids import edited

WHOLE = PLANTS + CONDITIONERS
ODD = PLANTS.replace("IEEET1", "IEEET2") + "10 'STAB2A' 1 1 2 3 /\n20 'STAB2A' G1 1 2 3 /\n"


def read(text, grid=FEEDER, engine=Engine.COMPILED, **options):
    return read_dyr(DyrFile(text.encode(), "own.dyr", **options), grid, engine)


def rows(dynamics):
    return {it.model: it.rows.tolist() for it in dynamics.devices}


def column(dynamics, model, name):
    return next(it for it in dynamics.devices if it.model == model).parameters[name].tolist()


def noted(dynamics, text):
    return any(text in note for note in dynamics.notes)


def test_records_reach_their_units_with_the_grids_bases():
    found = read(WHOLE)
    assert rows(found) == {
        **{name: [0] for name in ("GENROU", "IEEET1", "GAST")},
        **{name: [1] for name in ("GENSAL", "SEXS", "HYGOV")},
        **{name: [2] for name in ("GENCLS", "ACMT")},
    }
    for model, values in {
        "GENROU": {"rating_mva": 400, "ra_pu": 0.002, "h_s": 4.5, "xq1_pu": 0.5, "xd2_pu": 0.22},
        "GENSAL": {"rating_mva": 120, "tq20_s": 0.08, "xq_pu": 0.7, "s12": 0.32},
        "GENCLS": {"rating_mva": 80, "xd1_pu": 0.24, "d_pu": 2},
        "HYGOV": {"temporary_r_pu": 0.35, "tw_s": 1.2, "qnl_pu": 0.08},
        "ACMT": {"tstall_s": 0.03, "vbrk_pu": 0.86, "tth_s": 10, "ttr2_s": 5},
    }.items():
        assert {name: column(found, model, name)[0] for name in values} == values
    assert (found.frequency_hz, found.assumed) == (50, True)
    assert noted(found, "3 of 4 loads (170 MW) have no DYR model")


def test_every_layout_gives_each_parameter_that_has_no_default():
    for layout in layouts().values():
        if model := known_models().get(layout.model):
            needed = {n for n, it in model.fields(Kind.PARAMETER).items() if it.default is None}
            assert needed - set(layout.names) <= {"rating_mva", "xd1_pu"}
            assert len(set(layout.names)) == len(layout.names)


@pytest.mark.parametrize(
    "respell",
    [
        str.lower,
        lambda it: "\ufeff" + it.replace("\n", "\r\n") + "\x1a",
        lambda it: it.replace("\n", "\r"),
        lambda it: re.sub(" +", ", ", it),
        lambda it: re.sub(" +", "\t", it),
        lambda it: it.replace("'", ""),
        lambda it: it.replace("'", '"').replace("G1", '"G1 "'),
        lambda it: it.replace("'", "\u2019"),
        lambda it: it.replace(" /", "/ the unit's own, of 1/2"),
        lambda it: it.replace("\n", "\n\n// 10 'GENCLS' 1\n@! a header\n"),
        lambda it: "Winter peak\n2031 case, by A. N. Other\n\n" + it,
        lambda it: it.replace(" ", "\n"),
        lambda it: it.replace(" 0.05 ", " .5D-1 ").replace(" 0.04 ", " 0.40000E-01 "),
        lambda it: it.replace(" 100 ", " +1.+2 "),
        lambda it: it + f"20 'GENROU' G3 {ROUND_ROTOR} /\n20 'ESAC8B' G3 1 /\n",
        lambda it: "".join(reversed(re.findall("[^/]*/\n", it))),
    ],
)
def test_any_spelling_gives_the_same_dynamics(respell):
    assert stored.to_bytes(read(respell(WHOLE))) == stored.to_bytes(read(WHOLE))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WHOLE[:-4], "own.dyr: line 9: the file ends before this record's slash"),
        (WHOLE.replace("0 0 /", "0 0", 1), "line 3: GAST takes 9 values, and has 24; is a slash"),
        (WHOLE.replace("0.2 10", "0,2 10"), "line 6: SEXS takes 6 values, and has 7"),
        (WHOLE.replace(" -3 4", " -3"), "line 6: SEXS takes 6 values, and has 5$"),
        (WHOLE.replace("6.2", "nan"), "line 1: GENROU has 'NAN' for td10_s, which is not a number"),
        (WHOLE.replace("6.2", "1e999"), "not a number"),
        (WHOLE.replace("'GAST'", "'GAST"), "line 3: a quote is not closed"),
        (WHOLE.replace("20 'SEXS'", "B20 'SEXS'"), "line 6: SEXS has 'B20' where a bus number"),
        (WHOLE + "0.5 0.6 /", "line 12: a record starts with a bus and a model's name"),
        ("1 " * 5000, "line 1: this is not a DYR record"),
        ("", "no record is for a generator or load"),
        (PLANTS.replace("0 '", "1 '"), "in service; it has GENROU '1' at 11 .line 1."),
        (
            PLANTS.replace("20 'GENCLS' G2 4 2 /", ""),
            "no machine record for generator 'G2' at bus 20",
        ),
        (WHOLE.replace(" AC ", " A2 "), "other ids than that of ACMTBLU1 'A2' at 40"),
        (ODD, r"no model for STAB2A \(2\), IEEET2 \(1\); --replace"),
        (PLANTS + "40 'USRLOD' * 'CMLDBLU2' 12 1 2 3 4 5 6 7 /", r"CMLDBLU2 \(1\)"),
        (PLANTS + "7 'VTGTPAT' 10 10 '1' 0.4 2 0.1 0.05 /", r"VTGTPAT \(1\)"),
        (PLANTS + "30 'USRBUS' 'PLNTBU1' 504 0 /", r"PLNTBU1 \(1\)"),
        (PLANTS + f"3 'CIM5ZN' * {MOTOR} /", r"CIM5ZN, as the grid has no zones \(1\)"),
        (PLANTS + "10 'IEEEG1' 1 20 G2" + " 1" * 20 + "/", r"IEEEG1 with a second shaft \(1\)"),
        (PLANTS + "10 'IEEEST' 1 2 30" + " 1" * 17 + "/", r"IEEEST with a remote input \(1\)"),
        (WITH_INVERTER, r"REGCA1 \(1\), REECA1 \(1\), WTDTA1 \(1\), REPCA1 \(1\); --replace"),
        (WITH_INVERTER.replace("G2 0 0 1", "G2 0 7 1"), "REECA1 has 7 for pfflag, which must be 0"),
        (WITH_INVERTER.replace("G2 1 0.02", "G2 1 -1"), "REGCA1 has -1 for tg"),
    ],
    ids=range(24),
)
def test_a_bad_file_is_refused_with_its_cause(text, message):
    with pytest.raises(InvalidInputError, match=message):
        read(text)


def test_a_file_that_is_missing_or_too_large_is_refused(tmp_path):
    with pytest.raises(NotFoundError, match="cannot read"):
        DyrFile.load(tmp_path)
    with (tmp_path / "large.dyr").open("wb") as file:
        file.truncate(100 * MAX_DYR_BYTES)
    with pytest.raises(TooLargeError, match="32 MiB"):
        DyrFile.load(tmp_path / "large.dyr")


def test_unknown_models_are_left_out_or_replaced_on_request_and_every_result_says_so():
    unknown_loads = ODD + "40 'CLODBL' 1 1 2 3 /"
    left_out = read(unknown_loads, unknown_models=UnknownModels.LEAVE_OUT)
    typical = read(unknown_loads, unknown_models=UnknownModels.TYPICAL)
    replaced = read(ODD, unknown_models=UnknownModels.LEAVE_OUT, replacements={"ieeet2": "ieeet1"})
    assert (rows(left_out)["SEXS"], "MOTOR" in rows(left_out)) == ([1], False)
    assert (rows(typical)["SEXS"], rows(typical)["MOTOR"]) == ([0, 1], [1])
    assert column(replaced, "IEEET1", "ka") == [60]
    for dynamics, note in (
        (left_out, "left out: STAB2A (2), IEEET2 (1), CLODBL (1)"),
        (typical, "replaced by typical ones"),
        (replaced, "replaced: IEEET2 as IEEET1 (1)"),
    ):
        result = simulate_fault(FEEDER, Fault(bus=30), dynamics=dynamics)
        assert (result.dynamics_assumed, noted(result, note)) == (True, True)


def test_a_known_model_is_replaced_by_the_names_of_its_parameters():
    found = read(PLANTS, replacements={"GENROU": "GENCLS"})
    assert column(found, "GENCLS", "xd1_pu") == [0.3, 0.24]
    assert noted(found, "nothing to act through: IEEET1 (1)")
    for replacements, message in (
        (
            {"GENSAL": "GENROU"},
            "line 4: GENSAL cannot be run as GENROU, which needs tq10_s, xq1_pu",
        ),
        ({"GAST": "SEXS"}, "another kind of model"),
        ({"IEEET2": "SEXS"}, "it has 14 values, and that takes 6"),
        ({"GAST": "GGOV1"}, "no model is called 'GGOV1'"),
    ):
        with pytest.raises(InvalidInputError, match=message):
            read(ODD, replacements=replacements)


def test_a_generator_with_no_record_is_named():
    text, small = PLANTS.replace("20 'GENCLS' G2 4 2 /", ""), [0, 100, 4, 30]
    for dynamics in (
        read(text, edited(FEEDER, "generators", p_mw=small, regulates=[True, True, False, True])),
        read(text, unknown_models=UnknownModels.LEAVE_OUT),
    ):
        assert dynamics.assumed
        assert noted(dynamics, "a constant impedance stands for generator 'G2' at bus 20")
    with pytest.raises(InvalidInputError, match=r"generator '1' at bus 10 \(120 MW\)"):
        read(PLANTS.replace("10 'GENROU'", "//"))  # the swing unit, which stores 0 MW
    typical = read(text, unknown_models=UnknownModels.TYPICAL)
    assert (rows(typical)["GENROU"], rows(typical)["TGOV1"]) == ([0, 2], [2])
    assert noted(typical, "typical models stand in for generator 'G2' at bus 20")


def test_the_narrowest_load_record_holds_whatever_the_order():
    static = "1 0 0 1 0 0 0 0 1 0 0 2 0 0"
    records = [CONDITIONERS, f"2 'CIM5AR' * {MOTOR} /\n", f"0 'IEELAL' * {static} /\n"]
    for text in ("".join(records), "".join(reversed(records))):
        found = rows(read(PLANTS + text, edited(FEEDER, "loads", p_mw=[-5, 60, 50, 20])))
        assert (found["ACMT"], found["CIM5"], found["IEEL"]) == ([2], [1], [0, 3])


def test_a_load_record_covers_an_owner_before_a_zone_and_a_zone_before_the_loads_own_area():
    static = "1 0 0 1 0 0 0 0 1 0 0 2 0 0"
    grid = edited(FEEDER, "loads", owner=[5, 1, 1, 1], zone=[3, 3, 1, 1], area=[7, 7, 0, 7])
    sixth = MOTOR.removesuffix(" 2 0") + " 1 0 0 0 0 0"
    text = f"5 'CIM6OW' * {sixth} /\n3 'CIM5ZN' * {MOTOR} /\n7 'IEELAR' * {static} /"
    found = rows(read(PLANTS + text, grid))
    assert (found["CIM6"], found["CIM5"], found["IEEL"]) == ([0], [1], [3])


@pytest.mark.parametrize(
    ("q_min_mvar", "q_max_mvar"), [([-999, 0, -60, 0], [999, 90, 0, 0]), (-9999, 9999)]
)
def test_machines_at_one_bus_start_equally_loaded(q_min_mvar, q_max_mvar):
    grid = edited(FEEDER, "generators", q_min_mvar=q_min_mvar, q_max_mvar=q_max_mvar)
    first, second = 100 * Schedule.solve(grid, 1.0, q_limits=True).generator_pu.imag[1:3]
    assert first + second == pytest.approx(power_flow(grid).generation_mvar[1])
    if q_max_mvar == 9999:
        assert first / 120 == pytest.approx(second / 80)
    else:
        assert first / 90 == pytest.approx((second + 60) / 60)


def test_what_is_not_run_as_written_has_a_note():
    extra = "20 'SEXS' G1 0.2 10 70 0.05 -3 4 /\n77 'GENCLS' 1 3 0 /\nLine 'Toggle' Line_1 1.0 /"
    found = read(PLANTS.replace("6.2 0.04", "6.2 0") + extra)
    assert (column(found, "SEXS", "k"), column(found, "GENROU", "td20_s")) == ([70], [0.004])
    for text in (
        "earlier ones: SEXS (1)",
        "GENCLS '1' at 77 (line 10)",
        "TOGGLE (1)",
        "td20_s (1)",
    ):
        assert noted(found, text)


def test_units_with_no_ids_count_from_one_at_each_bus():
    text = "".join(f"{bus} 'GENCLS' 1 4 0 /\n" for bus in (1, 2, 3)) + f"7 'CIM5BL' 1 {MOTOR} /"
    found = read(text, load_case("case9"))
    assert (rows(found), found.assumed) == ({"GENCLS": [0, 1, 2], "CIM5": [1]}, True)
    assert noted(found, "a source reactance of 0.3 pu is assumed")
    assert not noted(found, "machine base")
    assert noted(read(PLANTS, edited(FEEDER, "generators", base_mva=np.nan)), "machine base")


@pytest.mark.parametrize("load_scale", [0.5, 1, 1.5])
def test_any_load_level_starts_flat_and_names_the_limits_that_moved(load_scale):
    text = WHOLE.replace("0.15 1 0 1.2", "0.15 0 0.7 1.2") + f"30 'CIM5BL' 1 {MOTOR} /"
    simulator = FaultSimulator(FEEDER, None, load_scale, read(text))
    voltage_pu = simulator.run(Fault(bus=30, duration_s=0)).waveforms.voltage_pu
    assert np.ptp(abs(voltage_pu), axis=0).max() < 1e-5
    notes = " ".join(simulator.notes())
    assert "HYGOV of generator 2 at bus 20: gmin_pu is above gmax_pu, so they are swapped" in notes
    assert ("the start is past gmax_pu" in notes) == (load_scale == 1.5)


def test_air_conditioners_delay_the_recovery():
    fault, patient = Fault(bus=30, duration_s=0.08), Simulation(Criteria(deadline_s=25))
    prompt, delayed = (
        simulate_fault(FEEDER, fault, patient, dynamics=read(it)).recovery for it in (PLANTS, WHOLE)
    )
    assert prompt.recovery_s < 0.5
    assert 3 < delayed.recovery_s < 20
    assert (delayed.stalled_motor_buses, delayed.tripped_motor_mw > 10) == ((40,), True)


FOR_ANDES = WITH_INVERTER.replace("0.1 0.32 /", "0 0 /").replace("20 'HYGOV'", "// ")


def test_each_engine_refuses_what_it_lacks_and_says_if_the_other_would_do():
    with pytest.raises(InvalidInputError, match="--engine andes runs them all"):
        read(FOR_ANDES)
    with pytest.raises(InvalidInputError, match=r"ACMTBLU1 \(1\); --engine compiled runs them all"):
        read(WHOLE, engine=Engine.ANDES)
    with pytest.raises(InvalidInputError, match="only the andes engine runs REGCA1"):
        FaultSimulator(FEEDER, dynamics=read(FOR_ANDES, engine=Engine.ANDES))
    with pytest.raises(InvalidInputError, match="ANDES cannot run"):
        FaultPlan(FEEDER, FaultDatasetSpec(audits=1), read(WHOLE))


def test_andes_runs_an_inverter_alike_on_any_system_base():
    """On the second base the inverter has a size of 1, where no conversion can go wrong."""
    grid = edited(FEEDER, "generators", base_mva=[400, 120, 50, 50])
    rebased = replace(edited(grid, "branches", x_pu=grid.branches.x_pu / 2), base_mva=50)
    simulation = Simulation(Criteria(deadline_s=0.5), engine=Engine.ANDES)
    first, second = (
        FaultSimulator(it, simulation, 1, read(FOR_ANDES, it, Engine.ANDES))
        .run(Fault(bus=30, reactance_pu=0.15 * it.base_mva / 100))
        .waveforms.voltage_pu
        for it in (grid, rebased)
    )
    np.testing.assert_allclose(abs(first), abs(second), atol=5e-4)
    assert noted(read(FOR_ANDES, grid, Engine.ANDES), "without the feedback of its inner voltage")
    netted = read(FOR_ANDES, grid, unknown_models=UnknownModels.LEAVE_OUT)
    run = FaultSimulator(grid, replace(simulation, engine=Engine.COMPILED), 1, netted).run(
        Fault(bus=30, reactance_pu=0.15)
    )
    during = run.timeline.cleared - 1
    assert (abs(first[during]) - abs(run.waveforms.voltage_pu[during])).min() > 0.005


def test_andes_starts_the_other_current_control_at_rest():
    solar = "20 REECB1 G2 0 0 1 0 0 .9 1.1 .02 0 0 2 1 -1 0 .05 .4 -.4 1.1 .9 0 .1 0 40 .02 9 -9"
    text = FOR_ANDES.replace("20 'WTDTA1'", f"{solar} 1 0 1.1 .02 /")
    dynamics = read(text, engine=Engine.ANDES)
    brief = Simulation(Criteria(deadline_s=0.1, hold_s=0.1), engine=Engine.ANDES)
    run = FaultSimulator(FEEDER, brief, 1, dynamics).run(Fault(bus=30, duration_s=0))
    assert [it.model for it in dynamics.borrowed] == ["REGCA1", "REECB1", "REPCA1"]
    assert np.ptp(abs(run.waveforms.voltage_pu), axis=0).max() < 1e-5


WORDS = re.findall(r"\s+|\S+", WHOLE + ODD + f"2 'CIM5AR' * {MOTOR} /")
PIECES = st.sampled_from([*sorted(set(WORDS)), "0", "-1", "1e300", "1e-300", "'", ",", "\u0663"])


@given(
    st.lists(st.tuples(st.integers(0, len(WORDS) - 1), PIECES | st.text(max_size=3)), max_size=4),
    st.binary(max_size=8),
    st.sampled_from([UnknownModels.LEAVE_OUT, UnknownModels.TYPICAL]),
)
def test_any_bytes_give_a_case_or_a_clear_error(edits, tail, policy):
    words = list(WORDS)
    for at, piece in edits:
        words[at] = piece
    file = DyrFile("".join(words).encode() + b"\n/" + tail, unknown_models=policy)
    with suppress(GridwardError):
        assert FaultSimulator(FEEDER, dynamics=read_dyr(file, FEEDER)).case.machines
