"""Disks that are really full, and artifacts that are damaged."""

import errno
import json
import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from gridward import stored
from gridward.client import Client
from gridward.errors import CorruptDataError, NotFoundError, UnavailableError
from gridward_services import suite
from gridward_services.runtime.resources import Resources
from gridward_services.runtime.settings import Settings
from gridward_services.runtime.upkeep.backup import back_up
from tests.support.commands import GRIDWARD, environment
from tests.support.servers import Minio, eventually, tool
from tests.support.small import SMALL_SPEC
from tests.support.stores import add_grid, keys_in


class SmallDisk:
    """A tmpfs in a mount namespace of its own, so that it needs no root and cannot be left over."""

    def __init__(self, holder, folder):
        self.folder = folder
        """For a command that is run after `prefix`."""
        self.prefix = [tool("nsenter"), f"--target={holder.pid}", "--user", "--mount"]
        self.prefix += ["--preserve-credentials"]
        self.from_outside = Path(f"/proc/{holder.pid}/root{folder}")

    @contextmanager
    def full(self):
        filler = self.from_outside / "filler"
        with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
            filler.write_bytes(bytes(2**26 + 1))
        yield
        filler.unlink()


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=64m tmpfs "$0" && echo mounted && exec cat'
    command = [tool("unshare"), "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield SmallDisk(holder, folder)


@contextmanager
def served(settings):
    with (
        suite.private_services(settings, ["simulation"]) as address,
        suite.worker_thread(settings),
        Client(address) as client,
    ):
        yield client


@pytest.mark.parametrize(
    ("store", "cause"), [("folder", "No space left on device"), ("minio", "XMinioStorageFull")]
)
def test_a_job_on_a_full_store_fails_with_the_cause_and_resumes(
    disk, postgres, dataset, store, cause
):
    with ExitStack() as stack:
        values = postgres.new_settings() | {"home": disk.from_outside, "job_max_failures": 2}
        if store == "minio":
            values |= stack.enter_context(Minio(disk.folder / "data", disk.prefix)).new_settings()
        client = stack.enter_context(served(Settings(**values)))
        stores = stack.enter_context(Resources(Settings(**values)))
        grid, before = client.simulation.import_grid("case14"), keys_in(stores)
        with disk.full():
            with pytest.raises(UnavailableError, match=cause):
                client.simulation.import_grid("case30")
            job = client.simulation.create_dataset(grid.name, SMALL_SPEC)
            with pytest.raises(UnavailableError, match=cause):
                job.result()
            assert list(client.simulation.list_grids()) == [grid]
            assert keys_in(stores) == before
            assert client.simulation.download(grid.artifact_id)
        # MinIO remembers its free space for a moment.
        eventually(lambda: stores.artifacts.put(b"room"), ignoring=UnavailableError)
        described = client.jobs.resume(job.name).result()
        assert client.simulation.download(described.artifact_id) == stored.to_bytes(dataset)


def test_sqlite_on_a_full_disk_refuses_writes_and_keeps_what_it_accepted(disk):
    """The service runs inside the namespace, because SQLite resolves the path from outside."""
    command = [*disk.prefix, GRIDWARD, "serve", "simulation", "--port", "0", "--json"]
    variables = environment(Settings(home=disk.folder))
    with ExitStack() as stack:
        process = stack.enter_context(
            subprocess.Popen(command, env=variables, stdout=subprocess.PIPE)
        )
        stack.callback(process.terminate)
        client = stack.enter_context(Client(json.loads(process.stdout.readline())["address"]))
        grid, accepted = client.simulation.import_grid("case14"), []

        def queue_jobs(count):
            for _ in range(count):
                accepted.append(client.simulation.create_dataset(grid.name, SMALL_SPEC).name)

        queue_jobs(2)
        with disk.full():
            with pytest.raises(UnavailableError, match="database or disk is full"):
                queue_jobs(50)
            assert [it.name for it in client.jobs.list()] == accepted[::-1]
        queue_jobs(1)
        assert [it.name for it in client.jobs.list()] == accepted[::-1]


def test_a_backup_to_a_full_disk_leaves_no_file(disk, tmp_path):
    with Resources(Settings(home=tmp_path / "home")) as stores, disk.full():
        add_grid(stores, b"a grid")
        with pytest.raises(OSError, match="No space left on device"):
            back_up(stores.database, stores.artifacts, disk.from_outside / "backup")
        assert [it.name for it in disk.from_outside.iterdir()] == ["filler"]


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [(None, NotFoundError, "there is no artifact {}"), (b"", CorruptDataError, "{} is damaged")],
)
def test_a_lost_artifact_is_named_and_storing_it_again_mends_it(tmp_path, data, error, cause):
    settings = Settings(home=tmp_path)
    with suite.private_services(settings, ["simulation"]) as address, Client(address) as client:
        grid = client.simulation.import_grid("case14")
        job = client.planning.rank_margins(grid.name)
        (file := tmp_path / "artifacts" / grid.artifact_id).unlink()
        if data is not None:
            file.write_bytes(data)
        with suite.worker_thread(settings):
            for use in (job.result, lambda: client.simulation.download(grid.artifact_id)):
                with pytest.raises(error, match=cause.format(grid.artifact_id)):
                    use()
            assert client.jobs.get(job.name).metadata.attempts == 1
            assert client.simulation.import_grid("case14") == grid
            assert client.jobs.resume(job.name).result().outages


def test_a_client_gives_up_on_a_service_that_stays_away(tmp_path):
    with ExitStack() as stack:
        with suite.private_services(Settings(home=tmp_path), ["simulation"]) as address:
            client = stack.enter_context(Client(address))
            job = client.planning.rank_margins(client.simulation.import_grid("case14").name)
        with pytest.raises(UnavailableError, match=f"lost touch with {job.name}"):
            job.result(patience_s=0.5)
