"""Each device model on case9: at rest, and against ANDES."""

from dataclasses import replace

import numpy as np
import pytest

from gridward.dynamics.data import Dynamics
from gridward.dynamics.models import known_models
from gridward.dynamics.models.blocks import turn
from gridward.dynamics.simulator import FaultSimulator
from gridward.dynamics.spec import Criteria, Engine, Fault, Simulation
from gridward.errors import InvalidInputError
from gridward.grid import load_case
from tests.support.devices import PARAMETERS, devices, with_model
from tests.support.grids import edited, with_generators_split

GRID = load_case("case9")
SHORT = Simulation(Criteria(deadline_s=1.5), step_s=1 / 240)
FAULT = Fault(branch=5, position=0.4, duration_s=0.15, reactance_pu=0.02)
MILD = replace(FAULT, reactance_pu=0.15, trip=False)
# ANDES's first point after a switching is 0.1 ms late, which costs 2e-4 pu. Its limiters are only
# first-order in the step, and its EXDC2 multiplies by the speed.
CLOSE_PU, LIMITED_PU = 5e-4, 3e-3
UNLIMITED = {"vrmax_pu": 99, "vrmin_pu": -99}
STALLING = devices(
    "MOTOR", [1], share=0.8, h_s=0.15, rr_pu=0.008, constant_torque=0, linear_torque=2
)
CASES = {
    "GENCLS": (with_model("GENCLS"), FAULT, CLOSE_PU),
    "GENCLS infinite bus": (with_model("GENCLS", h_s=[0, 3.5, 2.8]), FAULT, CLOSE_PU),
    "GENROU": (with_model("GENROU"), FAULT, CLOSE_PU),
    "GENROU unsaturated": (with_model("GENROU", s10=0, s12=0), FAULT, CLOSE_PU),
    "SEXS": (with_model("SEXS"), FAULT, CLOSE_PU),
    "IEEET1": (with_model("IEEET1", **UNLIMITED), FAULT, CLOSE_PU),
    "IEEET1 limited": (with_model("IEEET1"), FAULT, LIMITED_PU),
    "IEEEX1": (with_model("IEEEX1"), FAULT, LIMITED_PU),
    "EXST1": (with_model("EXST1"), FAULT, CLOSE_PU),
    "EXST1 stiff": (with_model("EXST1", ta_s=0.004, tc_s=3, kf=0.03), FAULT, CLOSE_PU),
    "TGOV1": (with_model("TGOV1"), FAULT, CLOSE_PU),
    "IEEEG1": (with_model("IEEEG1"), FAULT, CLOSE_PU),
    "IEEEST": (with_model("IEEEST"), FAULT, CLOSE_PU),
    "IEEEST on power": (with_model("IEEEST", mode=3, ks=-0.05), MILD, CLOSE_PU),
    "ZIP": (with_model("ZIP"), MILD, CLOSE_PU),
    "MOTOR": (with_model("MOTOR"), MILD, CLOSE_PU),
    "MOTOR stalling": (Dynamics((*with_model("SEXS").devices, STALLING)), FAULT, LIMITED_PU),
}

# These go three at a time, one to a generator, because ANDES takes seconds for each run. Its ESDC2A
# and EXAC1 have no transducer, and its ESST4B winds up in another way at a limit.
UNSENSED = UNLIMITED | {"tr_s": 0}
MIXED = {
    "GENSAL GAST IEESGO": (
        devices("GENSAL", s10=0),
        devices("GAST", [1]),
        devices("IEESGO", [0, 2]),
    ),
    "ESST1A ESST3A ESST4B": (
        devices("GENROU"),
        devices("ESST1A", [0]),
        devices("ESST3A", [1], vgmax_pu=99),
        devices("ESST4B", [2]),
    ),
    "EXAC4 EXAC1 ESAC1A ST2CUT": (
        devices("GENROU"),
        devices("EXAC4", [0]),
        devices("EXAC1", [1], **UNSENSED),
        devices("ESAC1A", [2], **UNSENSED, vamax_pu=99, vamin_pu=-99),
        devices("ST2CUT", vcu_pu=0.05, vcl_pu=-0.1),
    ),
    "EXDC2 ESDC1A ESDC2A limited": (
        devices("GENROU"),
        devices("EXDC2", [0], tr_s=0),
        devices("ESDC1A", [1]),
        devices("ESDC2A", [2], tr_s=0, ke=0, vrmax_pu=0),
    ),
}
CASES |= {
    name: (Dynamics(it), FAULT, LIMITED_PU if name.endswith("limited") else CLOSE_PU)
    for name, it in MIXED.items()
}
NOT_IN_ANDES = {"ACMT", "CIM5", "CIM6", "HYGOV", "IEEEVC", "IEEL", "SCRX"}  # see test_equations.py


def both_engines(grid, dynamics, fault):
    runs = [
        FaultSimulator(grid, replace(SHORT, engine=it), 1, dynamics).run(fault) for it in Engine
    ]
    assert all(run.waveforms for run in runs), runs[1].recovery.detail
    return [run.waveforms for run in runs]


def test_every_model_has_parameters_and_a_parity_case_here():
    compared = {it.model for dynamics, _, _ in CASES.values() for it in dynamics.devices}
    assert set(known_models()) == set(PARAMETERS) == compared | NOT_IN_ANDES


@pytest.mark.parametrize("name", [*sorted(NOT_IN_ANDES), "GENSAL"])
def test_andes_does_not_run_another_model_in_the_place_of_one_that_it_lacks(name):
    with pytest.raises(InvalidInputError, match=rf"ANDES cannot run .* {name} \(3\)"):
        FaultSimulator(GRID, Simulation(engine=Engine.ANDES), 1, with_model(name))


@pytest.mark.parametrize("name", CASES)
def test_parity_with_andes(name):
    dynamics, fault, tolerance_pu = CASES[name]
    ours, theirs = both_engines(GRID, dynamics, fault)
    np.testing.assert_allclose(abs(ours.voltage_pu), abs(theirs.voltage_pu), atol=tolerance_pu)
    np.testing.assert_allclose(ours.machine_p_pu, theirs.machine_p_pu, atol=10 * tolerance_pu)
    np.testing.assert_allclose(ours.motor_slip, theirs.motor_slip, atol=tolerance_pu)
    # The common angle integrates the speed, so it shows a governor that voltages barely feel.
    np.testing.assert_allclose(ours.rotor_angle_rad, theirs.rotor_angle_rad, atol=60 * tolerance_pu)
    assert (ours.motor_slip.max(initial=0) > 0.5) == name.endswith("stalling")
    if len(dynamics.devices) > 1:
        without = (
            FaultSimulator(GRID, SHORT, 1, Dynamics(dynamics.devices[:-1])).run(fault).waveforms
        )
        assert abs(without.voltage_pu - ours.voltage_pu).max() > 20 * tolerance_pu


def test_parity_with_shared_buses_mixed_machines_and_a_faulted_phase_shifter():
    grid = with_generators_split(GRID, 0.3)
    grid = edited(
        grid,
        "branches",
        tap_ratio=[1, 1, 1, 1, 1.04, 1, 1, 1, 1],
        shift_deg=[0, 0, 0, 0, 3, 0, 0, 0, 0],
        from_b_pu=[0, 0, 0, 0, -0.2, 0, 0, 0, 0],
        to_g_pu=[0, 0, 0, 0, 0.1, 0, 0, 0.05, 0],
    )
    second = replace(devices("GENCLS"), rows=np.array([3, 4, 5]))
    dynamics = Dynamics(
        (devices("GENROU"), second, devices("SEXS", [0, 2]), devices("MOTOR", [1])), 50
    )
    ours, theirs = both_engines(grid, dynamics, replace(FAULT, duration_s=0.083))
    np.testing.assert_allclose(abs(ours.voltage_pu), abs(theirs.voltage_pu), atol=CLOSE_PU)


@pytest.mark.parametrize("name", PARAMETERS)
def test_with_no_fault_nothing_moves(name):
    waves = (
        FaultSimulator(GRID, dynamics=with_model(name)).run(Fault(bus=5, duration_s=0)).waveforms
    )
    assert np.ptp(abs(waves.voltage_pu), axis=0).max() < 1e-6
    assert np.ptp(waves.rotor_angle_rad, axis=0).max() < 1e-4


@pytest.mark.parametrize(
    "dynamics",
    [
        with_model("IEEET1"),
        with_model("EXST1", ta_s=0, tr_s=0, tb_s=0, ka=400, kf=0.05),
        with_model("GENROU", td20_s=0.004, tq20_s=0.004),
        with_model("IEEEST", a3=0, a4=0, mode=4, ks=0.1),
        with_model("MOTOR", h_s=0.03, share=0.15),
        with_model("CIM6", r2_pu=0.4),
    ],
    ids=["limits", "algebraic loop", "fast dampers", "one filter", "light motors", "fast cage"],
)
def test_the_usual_step_agrees_with_a_tiny_one(dynamics):
    usual, tiny = (
        FaultSimulator(GRID, replace(SHORT, step_s=it), 1, dynamics).run(FAULT).waveforms
        for it in (1 / 120, 1e-4)
    )
    np.testing.assert_allclose(abs(usual.voltage_pu), abs(tiny.voltage_pu), atol=0.004)


def test_turn_is_the_complex_exponential():
    import numba

    angles = np.random.default_rng(0).uniform(-3000, 3000, 500)
    compiled = numba.njit(lambda angle: turn(angle))
    np.testing.assert_allclose([compiled(it) for it in angles], np.exp(1j * angles), atol=1e-10)
