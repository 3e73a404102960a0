from contextlib import ExitStack

import pytest

from gridward.client import Client
from gridward_services import suite
from gridward_services.runtime.resources import Resources
from tests.support.small import SMALL_SPEC


@pytest.fixture
def resources(new_settings):
    with Resources(new_settings()) as opened:
        yield opened


@pytest.fixture(scope="module")
def settings(new_settings):
    return new_settings()


@pytest.fixture(scope="module")
def client(settings):
    """On every service, over a loopback socket, with a worker in this process."""
    with ExitStack() as stack:
        listening = stack.enter_context(suite.run_services(settings, suite.SERVICES, "127.0.0.1:0"))
        stack.enter_context(suite.worker_thread(settings))
        yield stack.enter_context(Client(listening.address))


@pytest.fixture(scope="module")
def dataset_name(client):
    grid = client.simulation.import_grid("case14").name
    return client.simulation.create_dataset(grid, SMALL_SPEC).result().name
