from dataclasses import replace

import numpy as np
import pytest

from gridward import stored
from gridward.dynamics.data import Devices, Dynamics
from gridward.dynamics.faults import every_fault
from gridward.dynamics.results import Outcome
from gridward.dynamics.spec import Criteria, Engine, Fault, Simulation
from gridward.errors import InvalidInputError, TooLargeError
from gridward.grid import load_case
from gridward.powerflow import Solver, power_flow
from gridward.shortterm.channels import measured_by
from gridward.shortterm.dataset import FaultDataset, FaultDatasetSpec
from gridward.shortterm.simulation import simulate_event, simulate_faults
from tests.support.devices import devices
from tests.support.small import SMALL_FAULT_SPEC

GRID = load_case("case14")


def test_the_papers_faults_leave_out_transformers_and_radial_lines():
    faults = every_fault(
        Solver(load_case("case118")).network, (0, 0.25, 0.5, 0.7), (0.1, 0.2), lines_only=True
    )
    branches = {it.branch for it in faults} - {None}
    assert len(faults) == 2 * (118 + 4 * len(branches))
    assert len(branches) == 186 - 9 - 9
    assert branches.isdisjoint({8, 7, 184})


def test_channels_before_the_fault_are_the_power_flow():
    event, flow = simulate_event(GRID, Fault(branch=3, position=0.5))[0], power_flow(GRID)
    before, after = (
        dict(zip(event.channels, it, strict=True)) for it in (event.before, event.after[0])
    )
    expected = {"bus.9.vm_pu": flow.vm_pu[8], "bus.9.load_mw": 29.5, "bus.9.load_mvar": 16.6}
    expected |= {"bus.2.generation_mvar": flow.generation_mvar[1], "bus.2.load_mw": 21.7}
    expected |= {"branch.8.from_mw": flow.p_from_mw[7], "branch.3.to_mvar": flow.q_to_mvar[2]}
    assert {name: before[name] for name in expected} == pytest.approx(expected, abs=1e-3)
    assert after["branch.3.from_mw"] == after["branch.3.to_mvar"] == 0


def test_both_engines_give_the_same_measurements():
    brief = Simulation(Criteria(deadline_s=0.5, hold_s=0.1), step_s=1 / 480)
    ours, theirs = (
        simulate_event(
            GRID,
            Fault(branch=3, position=0.5),
            FaultDatasetSpec(simulation=replace(brief, engine=it)),
        )[0]
        for it in Engine
    )
    np.testing.assert_allclose(ours.after, theirs.after, atol=0.1)


def test_a_dataset_holds_distinct_faults_with_their_own_labels(fault_dataset):
    scenarios, events = fault_dataset.scenarios, fault_dataset.events
    assert len({(it.load_scale, it.recovery.fault) for it in scenarios}) == 600
    assert len({it.load_scale for it in scenarios}) == 11
    assert fault_dataset.dynamics_assumed
    for row in (0, int(events.unstable.argmax()), 599):
        event, alone = simulate_event(
            GRID,
            scenarios[row].recovery.fault,
            SMALL_FAULT_SPEC,
            load_scale=scenarios[row].load_scale,
        )
        assert events.unstable[row] == (alone.outcome is Outcome.UNSTABLE)
        np.testing.assert_array_equal(events.values[row, 1:], event.after)


def test_threads_do_not_change_the_bytes_and_they_read_back(fault_dataset):
    data = stored.to_bytes(fault_dataset)
    assert stored.to_bytes(simulate_faults(GRID, SMALL_FAULT_SPEC, threads=1)) == data
    assert stored.from_bytes(FaultDataset, data).scenarios == fault_dataset.scenarios


def test_failed_runs_are_counted_and_never_labelled():
    rigid = Devices.of("ZIP", [0, 1, 2], p_power_share=1, q_power_share=1, impedance_below_pu=1e-3)
    dynamics = Dynamics((devices("GENCLS"), rigid))
    dataset = simulate_faults(load_case("case9"), FaultDatasetSpec(40, (0.3,)), dynamics=dynamics)
    assert {it.recovery.outcome for it in dataset.failures} == {Outcome.FAILED}
    assert len(dataset.events) == len(dataset.scenarios) == 40 - len(dataset.failures) > 0


def test_andes_audits_a_sample():
    """Of faults too short to slip a pole, which can leave ANDES stuck at 0 pu."""
    brief = Simulation(Criteria(deadline_s=2))
    spec = replace(SMALL_FAULT_SPEC, faults=40, durations_s=(0.04,), audits=3, simulation=brief)
    audit = simulate_faults(GRID, spec).audit
    assert (audit.faults, audit.failed, audit.disagreements) == (3, 0, ())
    assert 0 < audit.largest_difference_pu < 0.005


def test_a_pmu_gives_its_own_bus_and_its_ends_of_branches(fault_dataset):
    names = np.array(fault_dataset.events.channels)
    seen = set(names[measured_by(GRID, names, [14])])
    assert seen == {"bus.14.vm_pu"} | {
        f"{it}_{unit}"
        for it in ("bus.14.load", "branch.17.to", "branch.20.to")
        for unit in ("mw", "mvar")
    }
    few = simulate_faults(GRID, FaultDatasetSpec(5, pmu_buses=(14,))).events.channels
    assert {it for it in few if it.startswith("branch")} == {
        it for it in seen if it.startswith("branch")
    }


def test_a_dataset_past_the_limit_or_off_the_grid_is_refused_before_it_runs():
    with pytest.raises(TooLargeError, match="GiB"):
        simulate_faults(load_case("case118"), FaultDatasetSpec(17_000, horizon_s=2))
    with pytest.raises(InvalidInputError, match="no bus 99"):
        simulate_faults(GRID, FaultDatasetSpec(pmu_buses=(99,)))
