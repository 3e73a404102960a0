"""What ANDES cannot check: against scipy's integration of other equations, or a closed form."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from gridward.dynamics.data import Devices, Dynamics
from gridward.dynamics.simulator import FaultSimulator
from gridward.dynamics.spec import Criteria, Fault, Simulation
from gridward.grid import Branches, Buses, Generators, Grid, Loads, load_case
from tests.support.devices import devices, with_model

CASE9, W = load_case("case9"), 2 * np.pi * 60
FAULT = Fault(branch=5, position=0.4, duration_s=0.15, reactance_pu=0.02)
SOURCE = Devices.of("GENCLS", [0], rating_mva=100, h_s=0, xd1_pu=1e-9)


def radial(x_pu, p_mw=100, setpoint_pu=1.0):
    return Grid(
        Buses([1, 2], is_slack=[True, False]),
        Branches([1], [1], [2], x_pu=x_pu),
        Generators([1], setpoint_pu=setpoint_pu),
        Loads([2], p_mw=p_mw, q_mvar=0.3 * p_mw),
    )


def simulated(grid, dynamics, fault, seconds=2.5, **settings):
    simulation = Simulation(Criteria(deadline_s=seconds), **settings)
    simulator = FaultSimulator(grid, simulation, 1, dynamics)
    return simulator.run(fault), simulator.case


def voltages(dynamics, grid=CASE9, fault=FAULT):
    run, case = simulated(grid, dynamics, fault)
    return abs(run.waveforms.voltage_pu[:, case.schedule.positions(CASE9.buses.id)])


def integrated(rates, start, timeline):
    """States by frames, from the fault on. `rates` is told whether the fault is on."""
    parts, (time_s, cleared) = [], timeline
    for times_s, faulted in ((time_s[1:cleared], True), (time_s[cleared:], False)):
        options = {"t_eval": times_s, "args": (faulted,), "rtol": 1e-7, "atol": 1e-9}
        parts.append(solve_ivp(rates, times_s[[0, -1]], start, **options).y)
        start = parts[-1][:, -1]
    return np.hstack(parts)


def started(dynamics, grid=CASE9):
    banks = FaultSimulator(grid, dynamics=dynamics).case.banks
    return next(it for it in banks if it.devices.model == dynamics.devices[-1].model)


@pytest.mark.parametrize("velm", [9, 0.03])
def test_hygov_against_scipy(velm):
    """A classical machine alone on an impedance delivers one power in the fault, and one after."""
    machine = Devices.of("GENCLS", [0], rating_mva=150, h_s=4, xd1_pu=0.3)
    dynamics = Dynamics((machine, devices("HYGOV", [0], velm_per_s=velm)))
    run, _ = simulated(radial(0.1), dynamics, Fault(bus=2, duration_s=0.3), 8)
    before, during = run.waveforms.machine_p_pu[:2, 0].astype(float)
    opening = before / 1.15 + 0.08

    def rates(_, states, faulted):
        _, speed, error, wanted, gate, flow = states
        head, filtering = (flow / gate) ** 2, (0.05 * (opening - wanted) - speed - error) / 0.05
        power = 1.15 * head * (flow - 0.08) - 0.4 * gate * speed
        moving = np.clip((error + 4 * filtering) / (0.15 * 4), -velm, velm)
        surplus = power - (during if faulted else before)
        return W * speed, surplus / 8, filtering, moving, (wanted - gate) / 0.3, (1 - head) / 0.8

    angle = integrated(rates, [0, 0, 0, opening, opening, opening], run.timeline)[0]
    ours = run.waveforms.rotor_angle_rad[1:, 0]
    np.testing.assert_allclose(ours - ours[0], angle, atol=0.002 * np.ptp(angle))


@pytest.mark.parametrize(
    ("model", "circuit", "r2", "duration_s"),
    [("CIM6", 1, 0.09, 0.1), ("CIM5", 2, 0.005, 0.1), ("CIM5", 1, 0, 0.5)],
    ids=["parallel cages", "ladder", "one cage that stalls"],
)
def test_a_motor_against_its_windings_in_scipy(model, circuit, r2, duration_s):
    ra, xa, xm, r1, x1, x2, size, exponent = 0.02, 0.09, 3, 0.012, 0.15, 0.07, 1.3, 0.2
    motor = devices(model, [0], circuit=circuit, r2_pu=r2, e=exponent)
    fault = Fault(bus=2, duration_s=duration_s, reactance_pu=0.05)
    run, case = simulated(radial(0.1), Dynamics((SOURCE, motor)), fault, 1, step_s=1 / 960)
    source, bus = run.waveforms.voltage_pu[:, case.schedule.positions(np.array([1, 2]))].T

    shared, cages = xm + x1 * (circuit == 2), 2 if r2 else 1
    reactance = np.array([[xa + xm, xm, xm], [xm, xm + x1, shared], [xm, shared, shared + x2]])
    reactance, resistance = reactance[: cages + 1, : cages + 1], np.array([ra, r1, r2])[: cages + 1]

    def steady(slip):
        turning = np.array([1, slip, slip])[: cages + 1, None]
        return np.linalg.solve(np.diag(resistance) + 1j * turning * reactance, np.eye(cages + 1)[0])

    def torque(currents):
        return (1j * (reactance @ currents)[0] * currents[0].conjugate()).real

    def shape(slip):
        w = max(1 - slip, 0)
        return w**exponent if model == "CIM5" else 0.5 * w * w + 0.2 * w + 0.1 + 0.2 * w**exponent

    square = abs(bus[0]) ** 2
    slip = brentq(lambda it: size * square * steady(it)[0].real - 1, 1e-5, 0.04)
    shunt, at_rest = (1 - 0.3j) / square - size * steady(slip)[0], steady(slip) * bus[0]

    def solved(fluxes, faulted):
        """The currents and the bus's voltage."""
        behind = 1 / (1 / 0.1j + shunt + faulted / 0.05j)
        rows = reactance.astype(complex)
        rows[0] = 1j * reactance[0] + np.eye(cages + 1)[0] * (ra + behind * size)
        currents = np.linalg.solve(rows, [source[0] / 0.1j * behind, *fluxes])
        return currents, (source[0] / 0.1j - size * currents[0]) * behind

    def rates(_, states, faulted):
        currents, _ = solved(states[1:], faulted)
        load = torque(at_rest) * shape(states[0].real) / shape(slip)
        turning = -W * (resistance[1:] * currents[1:] + 1j * states[0].real * states[1:])
        return [(load - torque(currents)) / 1.4, *turning]

    states = integrated(rates, [slip, *(reactance @ at_rest)[1:]], run.timeline)
    faulted = np.arange(1, len(bus)) < run.timeline.cleared
    theirs = [solved(*it)[1] for it in zip(states[1:].T, faulted, strict=True)]
    np.testing.assert_allclose(abs(bus[1:]), np.abs(theirs), atol=2e-4)
    np.testing.assert_allclose(run.waveforms.motor_slip[1:, 0], states[0].real, atol=2e-4)
    assert run.recovery.stalled_motor_buses == (() if r2 else (2,))


def test_a_motor_saturates_by_its_points_and_grows_with_the_load():
    def idling(se1, se2):
        motor = devices("CIM5", [0], pmult=0, mbase_mva=500, e1_pu=0.9, se1=se1, e2_pu=1.2, se2=se2)
        case = FaultSimulator(radial(1e-4, 1), None, 2, Dynamics((SOURCE, motor))).case
        bank = case.banks[-1]
        flux = abs(bank.pair("slow_real", "slow_imag") + bank.pair("fast_real", "fast_imag"))
        return case.drawn_pu(bank).imag[0] / flux[0], flux[0]

    (linear, flux), (saturated, lower) = idling(0, 0), idling(0.1 * 0.9, 0.1 * 1.2)
    assert linear * flux == pytest.approx(10 / (0.09 + 3), rel=1e-3)
    assert saturated / linear == pytest.approx(1 + 0.1 * lower, rel=1e-3)


@pytest.mark.parametrize(("duration_s", "tripped_mw"), [(0.09, 0), (0.12, 100)])
def test_a_motors_relay_trips_it_after_its_cycles_and_its_breakers(duration_s, tripped_mw):
    motor = devices("CIM5", [0], vi_pu=0.5, ti_cycles=6, tb_cycles=15)
    run, _ = simulated(radial(0.1), Dynamics((SOURCE, motor)), Fault(2, duration_s=duration_s))
    assert run.recovery.tripped_motor_mw == pytest.approx(tripped_mw)
    if tripped_mw:
        opened_s = run.timeline.time_s[run.waveforms.motor_tripped_share[:, 0].argmax()]
        assert opened_s == pytest.approx(1 + 21 / 60, abs=0.02)
        assert abs(run.waveforms.machine_p_pu[-1, 0]) < 1e-4


def conditioners(level_pu, duration_s, seconds=2.5, **changes):
    """Their power while a stiff bus dips to a level, and afterwards at 1 pu."""
    dynamics = Dynamics((SOURCE, devices("ACMT", [0], **changes)))
    fault = Fault(bus=2, duration_s=duration_s, reactance_pu=1e-4 * level_pu / (1 - level_pu))
    run, _ = simulated(radial(1e-4), dynamics, fault, seconds)
    power = run.waveforms.machine_p_pu[:, 0].astype(float)
    return power[run.timeline.cleared - 1], power, run


LOCKED = 0.12 / (0.12**2 + 0.11**2)
NO_RELAY = {"th1t_pu": 0, "th2t_pu": 0}


@pytest.mark.parametrize(
    ("level_pu", "changes", "during", "after"),
    [
        (0.9, {}, 1, 1),
        (0.7, {}, 1 + 12 * 0.16**3.2, 1),
        (0.7, {"complf": 1.25, "lfadj": 0.3}, (1.25 + 12 * (0.86 * 1.075 - 0.7) ** 3.2) / 1.25, 1),
        (0.55, {}, LOCKED * 0.55**2, 0.75 * LOCKED + 0.25),
        (0.55, {"vrst_pu": 1.1}, LOCKED * 0.55**2, LOCKED),
        (0.55, {"tstall_s": 0.6}, 1 + 12 * 0.31**3.2, 1),
        (0.43, {"frst": 0}, 0.3 * LOCKED * 0.43**2, LOCKED),
        (0.3, {"frst": 0, "vc1on_pu": 1.1, "vc2on_pu": 0.9}, 0, 0.5 * LOCKED),
        (0.55, {"frst": 0, "fuvr": 0.4}, 0.6 * LOCKED * 0.55**2, 0.6 * LOCKED),
        (0.8, {"fuvr": 0.4, "ttr2_s": 0.3}, 0.6 * (1 + 12 * 0.06**3.2), 0.6),
    ],
    ids=[
        *("running", "past breakdown", "heavily loaded", "some restart", "too low to restart"),
        *("too short to stall", "contactors open", "some stay open", "first relay", "second relay"),
    ],
)
def test_air_conditioners_draw_what_their_state_gives(level_pu, changes, during, after):
    dipped, power, _ = conditioners(level_pu, 0.5, **NO_RELAY | changes)
    assert (dipped, power[-1]) == pytest.approx((during, after), abs=0.01)


def test_stalled_air_conditioners_trip_as_their_heat_rises():
    _, power, run = conditioners(0.55, 0.04, frst=0, tv_s=0.005)
    after_s = run.timeline.time_s[run.timeline.cleared :] - 1.04
    running = 0.12 / 0.97**2
    heat = LOCKED + (running - LOCKED) * np.exp(-after_s / 5)
    expected = LOCKED * np.clip((1.5 - heat) / (1.5 - 0.7), 0, 1)
    np.testing.assert_allclose(power[run.timeline.cleared :], expected, atol=0.04)
    assert (run.recovery.stalled_motor_buses, round(run.recovery.tripped_motor_mw)) == ((2,), 100)


@pytest.mark.parametrize(
    ("model", "changes"), [("ACMT", {"cmpkpf": 2, "vstall_pu": 0}), ("IEEL", {"a7": 2})]
)
def test_a_load_follows_its_frequency(model, changes):
    machine = Devices.of("GENCLS", [0], rating_mva=1e5, h_s=0.004, xd1_pu=1e-3)
    dynamics = Dynamics((machine, devices(model, [0], **changes)))
    run, _ = simulated(radial(0.01), dynamics, Fault(bus=2, duration_s=0.1), 1)
    speed = np.diff(run.waveforms.rotor_angle_rad[-2:, 0])[0] * 60 / W
    assert speed > 0.005
    assert 1000 * run.waveforms.machine_p_pu[-1, 0] - 1 == pytest.approx(2 * speed, rel=0.03)


def test_air_conditioners_that_a_trip_cuts_off_do_not_fail_the_run():
    run, _ = simulated(radial(0.1), Dynamics((SOURCE, devices("ACMT", [0]))), Fault(branch=1))
    assert (run.recovery.lost_load_mw, run.recovery.tripped_motor_mw) == (100, 0)


def test_ieel_with_whole_exponents_is_zip():
    level = abs(started(with_model("ZIP")).pair("v_real", "v_imag"))
    per_unit = {"a2": 0.4 / level, "a3": 0.2 / level**2, "a5": 0.3 / level, "a6": 0.5 / level**2}
    mild = replace(FAULT, reactance_pu=0.15, trip=False)
    zip_load, ieel = with_model("ZIP"), with_model("IEEL", **per_unit)
    np.testing.assert_allclose(
        voltages(ieel, fault=mild), voltages(zip_load, fault=mild), atol=1e-4
    )


@pytest.mark.parametrize(("level_pu", "saturated"), [(1.0, 0.1), (1.2, 0.4)])
def test_an_idle_gensal_needs_the_field_of_its_saturation_points(level_pu, saturated):
    bank = started(Dynamics((devices("GENSAL", [0]),)), radial(0.1, 0, level_pu))
    assert bank["field_voltage"] == pytest.approx(level_pu * (1 + saturated))


def test_scrx_is_sexs_but_for_its_supply_and_its_resistor():
    np.testing.assert_allclose(
        voltages(with_model("SCRX", solid_fed=1)), voltages(with_model("SEXS")), atol=1e-9
    )
    bank = started(with_model("SCRX", rc_over_rfd=[0, 10, 10]))
    bank["terminal_voltage"], bank["field_current"] = 0.5, [-0.2, -0.2, 1]
    bank.run("respond")
    halved = bank["amplified"] / 2
    assert bank["field_voltage"] == pytest.approx([halved[0], 2, halved[2]])


def test_zeros_in_a_dc_exciter_ask_for_the_values_that_psse_finds():
    bank = started(with_model("IEEET1", ke=[0, 0, 1], vrmax_pu=[3.6, 0, 0]))
    assert bank["vrmax_pu"] == pytest.approx([3.6, 0.33 * 2.8, 1.33 * 2.8])
    assert bank["vrmin_pu"] == pytest.approx([-1, -0.33 * 2.8, -1.33 * 2.8])
    assert bank["amplified"][:2] == pytest.approx(bank["vrmax_pu"][:2] / 10)


def test_an_exciter_holds_the_voltage_that_its_compensator_gives():
    exciter = devices("SEXS", [0], k=2000, ta_over_tb=0.05, tb_s=2, emax_pu=9)
    dynamics = Dynamics((devices("GENROU", [0]), exciter, devices("IEEEVC", [0])))
    grid = replace(radial(0.1), branches=Branches([1, 2], [1, 1], [2, 2], x_pu=0.5))
    run, case = simulated(grid, dynamics, Fault(branch=2, duration_s=0), 8)
    waves, at = run.waveforms, case.machine_positions[0]
    terminal = abs(waves.voltage_pu[[0, -1], at])
    current = (waves.machine_p_pu - 1j * waves.machine_q_pu)[[0, -1], 0] / terminal
    assert np.ptp(abs(terminal + (0.01 + 0.08j) * current)) < 0.05 * np.ptp(terminal)


def test_esst4b_does_not_wind_up_at_its_limit():
    bank = started(with_model("ESST4B", vrmax_pu=1))
    bank["sensed"] -= [0.01, 0.5, 0.5]
    bank.run("respond")
    assert bank["rate.outer"] == pytest.approx([4 * 0.01, 0, 0])


@pytest.mark.parametrize("mode", [2, 6])
def test_a_stabiliser_senses_a_bus_frequency_and_a_voltage_slope(mode):
    """With T5 = 0 and every filter bypassed, its output settles at its input."""
    bypassed = dict.fromkeys(("a1", "a2", "a3", "a4", "a5", "a6", "t2_s", "t4_s", "t5_s"), 0)
    bank = started(with_model("IEEEST", **bypassed, mode=mode, t6_s=0.01, ks=1))
    start, states = bank.pair("v_real", "v_imag"), ("lagged_real", "lagged_imag")
    for step in range(1000):
        voltage = start * np.exp(1j * W * 0.002 * step * 5e-4)
        bank["v_real"], bank["v_imag"] = voltage.real, voltage.imag
        bank["terminal_voltage"] = abs(start) + 0.03 * step * 5e-4
        bank.run("respond")
        for name in (*states, "lagged_voltage", "washed"):
            bank[name] += 5e-4 * bank[f"rate.{name}"]
    assert bank["stabilising"] == pytest.approx({2: 0.002, 6: 0.03}[mode], rel=2e-3)


def test_a_step_up_transformer_in_a_machine_is_the_same_as_a_branch():
    """Generator 2 of case9 reaches bus 8 through 0.0625 pu, which is 0.125 on its own base."""
    outside = with_model("ESST3A", vgmax_pu=99, vmmax_pu=0.6)
    case = FaultSimulator(CASE9, dynamics=outside).case
    at_8 = abs(case.schedule.voltage_pu[case.schedule.positions(np.array([8]))[0]])
    moved = replace(CASE9.generators, bus=[1, 8, 3], setpoint_pu=[1.04, at_8, 1.025])
    inside = Dynamics((devices("GENROU", step_up_x_pu=[0, 0.125, 0]), outside.devices[1]))
    ours, theirs = voltages(inside, replace(CASE9, generators=moved)), voltages(outside)
    np.testing.assert_allclose(ours[:, 2:], theirs[:, 2:], atol=1e-5)
