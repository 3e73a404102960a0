import os

import hypothesis
import pytest
import torch

from gridward.grid import load_case
from gridward.longterm.building import train_model
from gridward.longterm.simulation import simulate_dataset
from gridward.shortterm.simulation import simulate_faults
from gridward.shortterm.training import train_recovery_model
from gridward_services.runtime.settings import Settings
from tests.support.servers import Minio, Postgres
from tests.support.small import SMALL_CONFIG, SMALL_FAULT_SPEC, SMALL_RECOVERY_CONFIG, SMALL_SPEC

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=300)
hypothesis.settings.load_profile("seeded")
torch.set_num_threads(1)


def pytest_collection_modifyitems(items):
    """The longest go first, so that parallel runs end together."""
    items.sort(key=lambda it: (it.path.parent.name != "system", it.path.parent.name != "services"))


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test may reach a deployment, or the user's own state."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("GRIDWARD_") and not name.startswith("GRIDWARD_TEST_"):
                patch.delenv(name)
        patch.setenv("GRIDWARD_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def minio():
    with Minio() as server:
        yield server


@pytest.fixture(scope="session", params=["embedded", "deployed"])
def new_settings(request, tmp_path_factory):
    """Makes settings for empty stores: SQLite and a folder, and then Postgres and MinIO."""
    names = ("postgres", "minio") if request.param == "deployed" else ()
    servers = [request.getfixturevalue(name) for name in names]

    def make(**values):
        for server in servers:
            values |= server.new_settings()
        return Settings(home=tmp_path_factory.mktemp("state"), **values)

    return make


@pytest.fixture(scope="session")
def dataset():
    return simulate_dataset(load_case("case14"), SMALL_SPEC)


@pytest.fixture(scope="session")
def model(dataset):
    return train_model(dataset, SMALL_CONFIG)


@pytest.fixture(scope="session")
def fault_dataset():
    return simulate_faults(load_case("case14"), SMALL_FAULT_SPEC)


@pytest.fixture(scope="session")
def recovery_model(fault_dataset):
    return train_recovery_model(fault_dataset, SMALL_RECOVERY_CONFIG)
