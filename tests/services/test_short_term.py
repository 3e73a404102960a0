import threading
from dataclasses import replace

import pytest

from gridward import stored
from gridward.dynamics.results import Screening
from gridward.dynamics.screening import screen
from gridward.dynamics.simulator import simulate_fault
from gridward.dynamics.spec import Criteria, Fault, Floor, ScreeningSpec, Simulation
from gridward.errors import InvalidInputError
from gridward.shortterm.assessment import assess_recovery
from gridward.shortterm.dataset import FaultDatasetSpec
from gridward.shortterm.event import LabelledEvent
from gridward.wire.messages import from_message
from tests.support.servers import eventually
from tests.support.small import SMALL_CONFIG, SMALL_FAULT_SPEC, SMALL_RECOVERY_CONFIG


@pytest.fixture(scope="module")
def grid(client):
    return client.simulation.import_grid("case14").name


@pytest.fixture(scope="module")
def simulated(client, grid):
    return client.simulation.create_fault_dataset(grid, SMALL_FAULT_SPEC).result()


def train(client, name, simulated):
    return client.training.train_recovery(
        name, simulated.name, SMALL_RECOVERY_CONFIG, promote=True
    ).result()


@pytest.fixture(scope="module")
def served(client, simulated):
    return train(client, "recovery", simulated)


@pytest.fixture(scope="module")
def doubtful(recovery_model, fault_dataset):
    events = (it.event for it in fault_dataset.events.each())
    return next(it for it in events if assess_recovery(recovery_model, it).at_s == 0.2)


def opening(event):
    return replace(event, time_s=event.time_s[:0], after=event.after[:0])


def test_a_fault_and_a_screening_are_the_librarys(client, grid, fault_dataset):
    fault, settings = (
        Fault(None, 7, 0.3, 0.15, trip=False),
        Simulation(Criteria(envelope=(Floor(1, 0.8),)), False),
    )
    remote = client.simulation.simulate_fault(grid, fault, settings, load_scale=1.1, traces=3)
    local = simulate_fault(fault_dataset.grid, fault, settings, load_scale=1.1, traces=3)
    assert (remote.recovery, remote.notes, remote.dynamics_assumed) == (
        local.recovery,
        local.notes,
        True,
    )
    assert remote.traces.vm_pu.tolist() == local.traces.vm_pu.tolist()
    spec = ScreeningSpec(1.2, (0.5,), (0.1,), settings)
    assert from_message(Screening, client.simulation.screen(grid, spec).result()) == screen(
        fault_dataset.grid, spec
    )
    with pytest.raises(InvalidInputError, match="no branch 99") as refusal:
        client.simulation.simulate_fault(grid, Fault(branch=99))
    assert refusal.value.field == "branch"


def test_the_dataset_and_the_model_are_the_librarys(
    client, simulated, served, fault_dataset, recovery_model
):
    assert client.simulation.download(simulated.artifact_id) == stored.to_bytes(fault_dataset)
    assert simulated.unstable_count == fault_dataset.events.unstable.sum()
    assert simulated.name in [it.name for it in client.simulation.list_fault_datasets()]
    assert tuple(served.recovery.channels) == recovery_model.channels
    assert served.recovery.evaluation.brier_score == recovery_model.evaluation.brier_score


def test_a_verdict_is_the_librarys(client, served, recovery_model, doubtful):
    answer = client.inference.assess_recovery("recovery", doubtful, explain=True)
    assert answer.version == 1
    assert answer.assessment == assess_recovery(recovery_model, doubtful, explain=True)
    lacking = replace(doubtful, channels=("other", *doubtful.channels[1:]))
    assert (
        client.inference.assess_recovery("recovery", lacking).assessment.obstacle == "missing_pmu"
    )


@pytest.mark.parametrize(("deadline_s", "frames"), [(None, 6), (0.1, 3)])
def test_a_stream_is_answered_while_it_is_still_open(
    client, served, recovery_model, doubtful, deadline_s, frames
):
    answered = threading.Event()

    def later():
        yield from list(zip(doubtful.time_s, doubtful.after, strict=True))[:frames]
        answered.wait(30)

    answer = client.inference.assess_recovery(
        "recovery", opening(doubtful), later(), deadline_s=deadline_s
    )
    answered.set()
    assert answer.assessment == assess_recovery(recovery_model, doubtful, deadline_s=deadline_s)


@pytest.mark.parametrize("silence_s", [0, 30], ids=["closed", "silent"])
def test_a_stream_that_stops_has_no_verdict(client, served, doubtful, silence_s):
    answered = threading.Event()

    def later():
        yield from list(zip(doubtful.time_s, doubtful.after, strict=True))[:4]
        answered.wait(silence_s)

    found = client.inference.assess_recovery("recovery", opening(doubtful), later()).assessment
    answered.set()
    assert (found.verdict, found.obstacle, found.at_s) == ("cannot_assess", "stale", 0.1)


def test_an_update_is_promoted_only_if_it_is_no_worse(
    client, grid, simulated, fault_dataset, doubtful
):
    train(client, "updated", simulated)
    lies = [LabelledEvent(it.event, False) for it in fault_dataset.events.each() if it.unstable]
    worse = client.training.update_recovery("updated", lies).result()
    assert (worse.version, worse.promoted, worse.recovery.feedback_events) == (2, False, len(lies))

    spec = replace(SMALL_FAULT_SPEC, load_scales=(0.3, 0.4), faults=200)
    lighter = client.simulation.create_fault_dataset(grid, spec).result().name
    better = client.training.update_recovery("updated", dataset=lighter).result()
    comparison = better.recovery.comparison
    assert comparison.updated.g_mean > comparison.parent.g_mean
    assert (better.version, better.promoted, better.recovery.parent_version) == (3, True, 1)
    eventually(lambda: client.inference.assess_recovery("updated", doubtful).version == 3)


def test_a_single_class_dataset_is_refused_at_once(client, grid):
    calm = client.simulation.create_fault_dataset(
        grid, FaultDatasetSpec(30, (0.5,), durations_s=(0.01,))
    ).result()
    with pytest.raises(InvalidInputError, match="30 stable and 0 unstable"):
        client.training.train_recovery("calm", calm.name)


def test_the_two_studies_models_are_not_mixed(client, served, dataset_name, dataset, doubtful):
    with pytest.raises(InvalidInputError, match="other study"):
        client.training.train("recovery", dataset_name)
    with pytest.raises(InvalidInputError, match="is a short-term model"):
        client.inference.assess("recovery", dataset.trajectory.frames[:8])
    client.training.train(
        "long", dataset_name, replace(SMALL_CONFIG, epochs=1), promote=True
    ).result()
    with pytest.raises(InvalidInputError, match="is a long-term model"):
        client.inference.assess_recovery("long", doubtful)
