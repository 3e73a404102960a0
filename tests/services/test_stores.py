from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from gridward.errors import (
    CorruptDataError,
    InvalidInputError,
    NotFoundError,
    UnavailableError,
    WrongStateError,
)
from gridward_services import suite
from gridward_services.runtime.artifacts import Artifacts
from gridward_services.runtime.database import Database
from gridward_services.runtime.settings import Settings
from gridward_services.runtime.tables import METADATA
from tests.support.servers import free_port


def test_the_migrations_build_the_tables_that_the_code_uses(resources):
    for module in suite.SERVICES.values():
        __import__(module)
    with resources.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), METADATA) == []


def test_a_database_from_a_newer_release_is_refused(resources):
    with resources.database.write() as connection:
        connection.execute(sql.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(WrongStateError, match="newer release"):
        Database(resources.settings)


def test_stores_can_be_opened_by_several_at_once(new_settings):
    settings = new_settings()

    def open_both(_):
        Database(settings).close()
        return Artifacts.open(settings).put(b"same")

    with ThreadPoolExecutor(6) as threads:
        assert len(set(threads.map(open_both, range(6)))) == 1


@pytest.mark.parametrize("size_bytes", [0, 6 * 2**20])
def test_an_artifact_comes_back(resources, size_bytes):
    data = b"x" * size_bytes
    assert resources.artifacts.get(resources.artifacts.put(data)) == data


def test_a_missing_damaged_or_misnamed_artifact_is_an_error(resources):
    artifacts = resources.artifacts
    with pytest.raises(NotFoundError):
        artifacts.get("0" * 64)
    with pytest.raises(InvalidInputError):
        artifacts.get("../gridward.db")
    artifact_id = artifacts.put(b"right")
    artifacts.blobs.write(f"artifacts/{artifact_id}", b"wrong")
    with pytest.raises(CorruptDataError, match="its hash has changed"):
        artifacts.get(artifact_id)


def test_clearing_scratch_space_leaves_everything_else(resources):
    spaces = [
        resources.artifacts.scratch("job"),
        resources.artifacts.scratch("job2"),
        resources.artifacts,
    ]
    [artifact_id] = {space.put(b"data") for space in spaces}
    spaces[0].clear()
    with pytest.raises(NotFoundError):
        spaces[0].get(artifact_id)
    assert [space.get(artifact_id) for space in spaces[1:]] == [b"data"] * 2


@pytest.mark.parametrize("store", [Database, Artifacts.open])
def test_a_store_that_is_down_is_named_without_its_password(store):
    address = f"127.0.0.1:{free_port()}"
    settings = Settings(
        database_url=f"postgresql://user:hunter2@{address}/db",
        s3_endpoint=address,
        s3_access_key="user",
        s3_secret_key="hunter2",
    )
    with pytest.raises(UnavailableError, match="unavailable") as caught:
        store(settings)
    assert "hunter2" not in str(caught.value)
