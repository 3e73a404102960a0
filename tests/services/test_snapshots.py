from contextlib import contextmanager
from dataclasses import replace

import pytest

from gridward.client import Client
from gridward.errors import InvalidInputError
from gridward.grid.snapshots import Equipment, Switching, switched
from gridward.longterm.dataset import Split
from gridward.longterm.verdicts import DetectorKind, Verdict
from gridward.powerflow import margin
from gridward_services import suite
from tests.support.pmus import window_of
from tests.support.servers import eventually
from tests.support.small import SMALL_CONFIG

OUT = Switching(Equipment.BRANCH, 3, in_service=False)
BACK = replace(OUT, in_service=True)


@pytest.fixture(scope="module")
def grid(client, dataset_name):
    return client.training.train("live", dataset_name, SMALL_CONFIG, promote=True).result().grid


@contextmanager
def replica(settings):
    with (
        suite.run_services(settings, suite.SERVICES, "127.0.0.1:0") as listening,
        Client(listening.address) as opened,
    ):
        yield opened


def test_every_replica_follows_a_switching(client, settings, grid, model):
    after = switched(model.base.grid, [OUT])
    window = window_of(after, after.buses.id)
    with replica(settings) as running:
        assert running.inference.assess("live", window).assessment.verdict is not Verdict.SECURE
        revision = client.simulation.update_snapshot(grid, [OUT]).revision
        eventually(lambda: running.inference.assess("live", window).snapshot_revision == revision)
        with replica(settings) as started_later:
            answers = [it.inference.assess("live", window) for it in (running, started_later)]
    for answer in answers:
        assert answer.assessment.margin.margin_mw == pytest.approx(
            margin(after).margin_mw, rel=0.01
        )
    assert not client.simulation.update_snapshot(grid, [BACK]).differences


def test_a_repeated_update_is_applied_once_and_a_bad_one_not_at_all(client, grid):
    simulation = client.simulation
    first, again = (simulation.update_snapshot(grid, [BACK], request_id="once") for _ in range(2))
    assert first == again
    with pytest.raises(InvalidInputError, match="no generator 99"):
        simulation.update_snapshot(grid, [OUT, Switching(Equipment.GENERATOR, 99, False)])
    with pytest.raises(InvalidInputError, match="must match its base grid"):
        simulation.update_snapshot(grid, state=simulation.import_grid("case9").name)
    assert simulation.get_snapshot(grid) == first


def test_uploaded_recordings_train_a_model_with_no_grid(client, dataset):
    secure = dataset.split(Split.TRAINING, secure_only=True).windows
    uploaded = client.simulation.upload_recordings((secure[it] for it in range(len(secure))), 8)
    client.training.train("recorded", uploaded.name, SMALL_CONFIG, promote=True).result()
    found = client.inference.assess("recorded", dataset.trajectory.frames[-8:]).assessment
    assert (found.verdict, found.detector) == (Verdict.INSECURE, DetectorKind.AUTOENCODER)
