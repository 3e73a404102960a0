from dataclasses import replace

import numpy as np
import pytest

from gridward.dynamics.data import Devices, Dynamics
from gridward.dynamics.results import Outcome
from gridward.dynamics.screening import screen
from gridward.dynamics.simulator import FaultSimulator, simulate_fault
from gridward.dynamics.spec import Criteria, Fault, Floor, ScreeningSpec, Simulation
from gridward.dynamics.typical import typical_dynamics
from gridward.errors import InvalidInputError, UnsolvableError
from gridward.grid import Branches, Buses, Generators, Grid, load_case
from gridward.grid.sources import parse_grid
from gridward.powerflow import power_flow
from tests.support.devices import devices, with_model
from tests.support.grids import scrambled, two_buses, without_branches
from tests.support.raw import LOW_STAR, raw_file

CASE9, CASE14, CASE118 = map(load_case, ("case9", "case14", "case118"))
SLOW = Fault(branch=117, position=0.25, duration_s=0.2)


def recovery(grid, fault, load_scale=1.0, dynamics=None, **criteria):
    settings = Simulation(Criteria(**criteria), q_limits=False)
    return simulate_fault(grid, fault, settings, load_scale=load_scale, dynamics=dynamics).recovery


def test_the_critical_clearing_time_is_the_equal_area_one():
    grid = Grid(
        Buses([1, 2], is_slack=[False, True]),
        Branches([1], [1], [2], x_pu=0.3),
        Generators([1, 2], p_mw=[80, 0]),
    )
    machines = Devices.of("GENCLS", [0, 1], rating_mva=100, h_s=[4, 0], xd1_pu=[0.25, 1e-6])
    terminal = np.exp(1j * np.arcsin(0.8 * 0.3))
    start = np.angle(terminal + 0.25 / 0.3 * (terminal - 1))
    critical = np.arccos((np.pi - 2 * start) * np.sin(start) - np.cos(start))
    critical_s = np.sqrt(4 * 4 * (critical - start) / (2 * np.pi * 60 * 0.8))
    for factor, lost in ((0.99, False), (1.01, True)):
        fault = Fault(bus=1, duration_s=factor * critical_s, reactance_pu=1e-6)
        assert (
            recovery(grid, fault, dynamics=Dynamics((machines,)), deadline_s=1).lost_synchronism
            is lost
        )


@pytest.mark.parametrize(
    "case", ["case30", "case300", "case33bw", "case_ACTIVSg200", "case_RTS_GMLC"]
)
def test_typical_dynamics_hold_the_power_flow(case):
    grid = load_case(case)
    simulator = FaultSimulator(grid)
    run = simulator.run(Fault(bus=int(grid.buses.id[0]), duration_s=0))
    expected_pu = power_flow(grid).vm_pu[simulator.case.network.bus_rows]
    assert abs(abs(run.waveforms.voltage_pu) - expected_pu).max() < 1e-5
    assert simulator.case.dynamics.assumed
    assert any("assumed" in note for note in simulator.notes())


def test_machines_keep_their_size_until_a_load_level_overloads_them():
    usual, near, far = (
        typical_dynamics(CASE118, [it], q_limits=False).devices[0].parameters["rating_mva"]
        for it in (1, 1.27, 1.8)
    )
    assert (usual[0], usual[-1]) == (75, 65)
    np.testing.assert_array_equal(near, usual)
    assert (far > usual).any()
    assert recovery(CASE118, Fault(bus=1, duration_s=0), 1.8).angle_swing_deg < 0.01


def test_a_result_does_not_depend_on_ids_order_or_earlier_runs():
    grid, new_ids = scrambled(CASE14, np.random.default_rng(0))
    simulator, fault = FaultSimulator(grid), Fault(branch=7, position=0.5)
    simulator.run(Fault(bus=new_ids[4], duration_s=0.4))
    first, second = FaultSimulator(CASE14).run(fault).recovery, simulator.run(fault).recovery
    assert second.min_vm_last_second_pu == pytest.approx(first.min_vm_last_second_pu, abs=1e-6)
    assert (
        set(second.stalled_motor_buses)
        == {new_ids[it] for it in first.stalled_motor_buses}
        != set()
    )


@pytest.mark.parametrize(("position", "bus"), [(1e-9, 4), (1 - 1e-9, 7)])
def test_a_fault_at_the_end_of_a_transformer_is_nearly_one_at_its_bus(position, bus):
    simulator = FaultSimulator(CASE14)
    along, at_bus = (
        simulator.run(it).waveforms.voltage_pu
        for it in (Fault(None, 8, position, reactance_pu=1e-6), Fault(bus, 8, reactance_pu=1e-6))
    )
    np.testing.assert_allclose(abs(along), abs(at_bus), atol=1e-4)


def test_each_criterion_can_turn_a_slow_recovery_unstable():
    usual = recovery(CASE118, SLOW)
    assert (usual.outcome, usual.recovery_s) == (Outcome.STABLE, pytest.approx(2.9, abs=0.03))
    for criteria in ({"level_pu": 0.92}, {"deadline_s": 3.0}, {"envelope": (Floor(2.7, 0.9),)}):
        assert recovery(CASE118, SLOW, **criteria).outcome is Outcome.UNSTABLE
    assert (
        recovery(CASE118, SLOW, deadline_s=3.2, envelope=(Floor(3, 0.9),)).outcome is Outcome.STABLE
    )


def test_lost_synchronism_is_recorded_and_counts_on_request():
    fault, dynamics = Fault(bus=2, duration_s=0.5), with_model("SEXS")
    found = recovery(CASE9, fault, dynamics=dynamics, level_pu=0.01)
    assert (found.outcome, found.lost_synchronism) == (Outcome.STABLE, True)
    assert "SYNCHRONISM" in " ".join(found.sentences())
    strict = recovery(CASE9, fault, dynamics=dynamics, level_pu=0.01, require_synchronism=True)
    assert strict.outcome is Outcome.UNSTABLE


def test_what_a_trip_cuts_off_is_reported_and_not_judged():
    found = recovery(CASE118, Fault(branch=184, position=1, duration_s=0.05))
    assert (found.outcome, found.lost_load_mw, found.stalled_motor_buses) == (
        Outcome.STABLE,
        20,
        (),
    )
    islanded_plant = recovery(CASE118, Fault(branch=176, position=1, duration_s=0.05))
    assert not islanded_plant.lost_synchronism


def test_a_network_with_no_solution_is_a_failure_and_not_a_label():
    grid = two_buses(p_mw=150)
    machine = Devices.of("GENCLS", [0], rating_mva=200, h_s=5, xd1_pu=0.3)
    load = Devices.of("ZIP", [0], p_power_share=1, impedance_below_pu=1e-3)
    simulator = FaultSimulator(grid, dynamics=Dynamics((machine, load)))
    failed = simulator.run(Fault(bus=1, reactance_pu=0.1)).recovery
    assert (failed.outcome, failed.min_vm_last_second_pu) == (Outcome.FAILED, None)
    assert simulator.run(Fault(bus=1, reactance_pu=10)).recovery.outcome is Outcome.STABLE


@pytest.mark.parametrize(
    ("dynamics", "message"),
    [
        (
            with_model("SEXS", emax_pu=[9, 1.2, 9]),
            "SEXS of generator 2 at bus 2 does not initialise: its field_voltage needs",
        ),
        (
            with_model("TGOV1", vmax_pu=0.7),
            "TGOV1 of generator 2 at bus 2 does not initialise: its valve",
        ),
        (
            with_model("EXST1", vrmax_pu=[9, 9, 1]),
            "EXST1 of generator 3 at bus 3 does not initialise",
        ),
        (
            with_model("MOTOR", loading=[1, 1, 4]),
            "MOTOR of load 3 at bus 9 does not initialise: it has no steady",
        ),
        (with_model("GENROU", td10_s=[1, 0, 1]), "generator 2 at bus 2: td10_s must be above 0"),
        (with_model("GENROU", xl_pu=0.3), "xl_pu must be under"),
        (with_model("SEXS", te_s=1e-7), "microseconds"),
        (with_model("SEXS", gain=1), "SEXS has no parameter gain"),
        (with_model("IEEEST", mode=7), "mode must be"),
        (Dynamics((Devices.of("GENCLS", [0]),)), "GENCLS needs h_s, rating_mva, xd1_pu"),
        (Dynamics((Devices.of("GENTPJ", [0]),)), "no device model is called GENTPJ"),
        (Dynamics((devices("GENCLS"), devices("SEXS", [1]))), "no machine there takes a"),
        (Dynamics((devices("GENCLS"), devices("GENROU", [1]))), "second machine"),
        (Dynamics((replace(devices("GENCLS"), rows=np.array([0, 1, 3])),)), "does not have"),
        (Dynamics((devices("MOTOR"),)), "no machine in service"),
    ],
)
def test_bad_dynamic_data_is_refused_by_device(dynamics, message):
    with pytest.raises(InvalidInputError, match=message):
        FaultSimulator(CASE9, dynamics=dynamics)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"branch": 99}, "no branch 99"),
        ({"branch": 3}, "branch 3 is out of service"),
        ({"bus": 99}, "no bus 99"),
        ({}, "needs a bus or a branch"),
        ({"branch": 1, "position": 50}, "position must be between 0 and 1"),
        ({"bus": 1, "position": 0.5}, "no position"),
        ({"bus": 1, "duration_s": float("nan")}, "duration_s"),
    ],
)
def test_a_bad_fault_is_refused(fault, message):
    with pytest.raises(InvalidInputError, match=message):
        simulate_fault(without_branches(CASE14, [3]), Fault(**fault))


def test_a_load_level_with_no_power_flow_is_named():
    with pytest.raises(UnsolvableError, match="at 500% load"):
        simulate_fault(CASE14, Fault(bus=1), load_scale=5)


def test_a_screening_ranks_every_fault_as_it_runs_alone():
    found = screen(CASE14, ScreeningSpec(durations_s=(0.1,)), threads=2)
    assert found == screen(CASE14, ScreeningSpec(durations_s=(0.1,)), threads=1)
    assert len({it.fault for it in found.recoveries}) == 14 + 3 * 20
    outcomes = [it.outcome for it in found.recoveries]
    assert outcomes == sorted(outcomes, reverse=True)
    assert len(set(outcomes)) == 2
    stable_s = [it.recovery_s for it in found.recoveries if it.outcome is Outcome.STABLE]
    assert stable_s == sorted(stable_s, reverse=True)
    assert simulate_fault(CASE14, found.recoveries[0].fault).recovery == found.recoveries[0]


def test_a_transformers_star_point_is_not_judged():
    grid = parse_grid("grid.raw", raw_file(transformer=[LOW_STAR]))
    found = simulate_fault(grid, Fault(bus=4, duration_s=0.02))
    assert (found.recovery.outcome, found.traces.bus_ids[-1]) == (Outcome.STABLE, 5)
    assert found.traces.vm_pu[:, -1].max() < 0.9
    assert not any("before any fault" in note for note in found.notes)
