"""Other people's RAW and DYR pairs."""

import numpy as np
import pytest

from gridward.dynamics.dyr import DyrFile, UnknownModels, read_dyr
from gridward.dynamics.simulator import FaultSimulator, simulate_fault
from gridward.dynamics.spec import Criteria, Engine, Fault, Simulation
from gridward.errors import InvalidInputError
from gridward.grid import load_grid
from tests.support.andes_peer import CASES, andes_run
from tests.support.samples import sample

RLGC_39 = "rlgc/IEEE39bus_multiloads_xfmr4_smallX_v30"
RLGC_300 = "rlgc/IEEE300Bus_modified_noHVDC_v2"


def pair(raw, dyr, policy=UnknownModels.REFUSE, engine=Engine.COMPILED):
    folder = CASES if (CASES / f"{raw}.raw").exists() else sample("dynamics")
    grid = load_grid(folder / f"{raw}.raw").approximated()
    return grid, read_dyr(DyrFile.load(folder / f"{dyr}.dyr", policy), grid, engine)


@pytest.mark.parametrize(
    ("raw", "dyr", "unknown"),
    [
        ("kundur/kundur", "kundur/kundur_full", ""),
        ("kundur/kundur", "kundur/kundur_gencls", ""),
        ("npcc/npcc", "npcc/npcc_full", ""),
        ("wecc/wecc", "wecc/wecc_full", ""),
        ("wecc/wecc", "wecc/wecc_gencls", ""),
        ("ieee14/ieee14", "ieee14/ieee14", ""),
        ("ieee14/ieee14_ieeevc", "ieee14/ieee14_ieeevc", ""),
        ("nordic44/N44_BC", "nordic44/N44_BC", r"STAB2A \(53\), IEEET2 \(12\);"),
        (RLGC_39, "rlgc/IEEE39bus", ""),
        (RLGC_39, "rlgc/IEEE39bus_3AC", ""),
        (RLGC_300, "rlgc/IEEE300_dyn_v2", ""),
        (RLGC_300, "rlgc/IEEE300_dyn_v2_cmld_psse", r"CMLDBLU2 \(91\);"),
    ],
)
def test_a_pair_starts_flat_and_its_unknown_models_are_named(raw, dyr, unknown):
    if unknown:
        with pytest.raises(InvalidInputError, match=f"no model for {unknown}"):
            pair(raw, dyr)
    grid, dynamics = pair(raw, dyr, UnknownModels.TYPICAL)
    assert dynamics.assumed == (
        bool(unknown) or any("have no DYR model" in it for it in dynamics.notes)
    )
    run = FaultSimulator(grid, dynamics=dynamics).run(Fault(int(grid.loads.bus[0]), duration_s=0))
    assert np.ptp(abs(run.waveforms.voltage_pu), axis=0).max() < 1e-6


def test_a_pair_gives_what_andes_does_from_its_own_reading_of_it():
    fault, brief = Fault(bus=9, duration_s=0.1, reactance_pu=0.3), Criteria(deadline_s=1)
    grid, dynamics = pair("ieee14/ieee14", "ieee14/ieee14")
    simulator = FaultSimulator(grid, Simulation(brief, q_limits=False), 1, dynamics)
    run, peer = simulator.run(fault), andes_run("ieee14/ieee14.raw", "ieee14/ieee14.dyr", fault, 3)
    later, series = run.timeline.time_s > 1.11, peer.dae.ts
    ours = abs(
        run.waveforms.voltage_pu[later][:, simulator.case.schedule.positions(peer.Bus.idx.v)]
    )
    theirs = [
        np.interp(run.timeline.time_s[later], series.t, it) for it in series.y.T[peer.Bus.v.a]
    ]
    np.testing.assert_allclose(ours.T, theirs, atol=5e-4)
    assert np.ptp(ours, axis=0).max() > 0.02


def test_the_inverter_plants_run_only_in_andes_and_the_swing_unit_has_no_record():
    names = ("emthub_ieee118/IEEE118",) * 2
    with pytest.raises(InvalidInputError, match=r"REGCA1 \(19\).*--engine andes runs them all"):
        pair(*names)
    with pytest.raises(InvalidInputError, match=r"no machine record for .* at bus 69 \(1,746 MW"):
        pair(*names, engine=Engine.ANDES)
    for engine in Engine:
        grid, dynamics = pair(*names, UnknownModels.TYPICAL, engine)
        brief = Simulation(Criteria(deadline_s=0.1, hold_s=0.1), q_limits=False, engine=engine)
        run = FaultSimulator(grid, brief, 1, dynamics).run(Fault(bus=30, duration_s=0))
        assert np.ptp(abs(run.waveforms.voltage_pu), axis=0).max() < 1e-5
        assert bool(dynamics.borrowed) == (engine is Engine.ANDES)


def test_air_conditioners_delay_the_recovery_of_the_39_bus_case():
    fault, patient = Fault(bus=4, duration_s=0.08), Simulation(Criteria(deadline_s=30))
    without, delayed = (
        simulate_fault(grid, fault, patient, dynamics=dynamics).recovery
        for grid, dynamics in (pair(RLGC_39, f"rlgc/IEEE39bus{it}") for it in ("", "_3AC"))
    )
    assert (without.recovery_s < 0.5, without.stalled_motor_buses) == (True, ())
    assert 5 < delayed.recovery_s < 25
    assert delayed.stalled_motor_buses == (504, 507)
