from contextlib import ExitStack, contextmanager

import pytest

from gridward.client import Client
from gridward_services import suite
from gridward_services.runtime.resources import Resources
from gridward_services.runtime.settings import Settings
from tests.support.small import SMALL_CONFIG, SMALL_FAULT_SPEC, SMALL_RECOVERY_CONFIG, SMALL_SPEC


@pytest.fixture
def resources(new_settings):
    with Resources(new_settings()) as opened:
        yield opened


@pytest.fixture(scope="module")
def settings(new_settings):
    return new_settings()


@pytest.fixture(scope="module")
def client(settings):
    with _served(settings) as opened:
        yield opened


@contextmanager
def _served(settings):
    """A client on every service, over a loopback socket, with a worker in this process."""
    with ExitStack() as stack:
        listening = stack.enter_context(suite.run_services(settings, suite.SERVICES, "127.0.0.1:0"))
        stack.enter_context(suite.worker_thread(settings))
        yield stack.enter_context(Client(listening.address))


@pytest.fixture(scope="module")
def dataset_name(client):
    grid = client.simulation.import_grid("case14").name
    return client.simulation.create_dataset(grid, SMALL_SPEC).result().name


@pytest.fixture(scope="session")
def home_with_models(tmp_path_factory):
    """The embedded stores, with `margin` and `recovery` of case14 promoted."""
    settings = Settings(home=tmp_path_factory.mktemp("state"))
    with _served(settings) as client:
        grid = client.simulation.import_grid("case14").name
        windows = client.simulation.create_dataset(grid, SMALL_SPEC).result().name
        faults = client.simulation.create_fault_dataset(grid, SMALL_FAULT_SPEC).result().name
        client.training.train("margin", windows, SMALL_CONFIG, promote=True).result()
        client.training.train_recovery(
            "recovery", faults, SMALL_RECOVERY_CONFIG, promote=True
        ).result()
    return settings


@pytest.fixture
def both_models(home_with_models, monkeypatch):
    """For commands too."""
    monkeypatch.setenv("GRIDWARD_HOME", str(home_with_models.home))
