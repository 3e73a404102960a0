import json
import math
import zipfile
from contextlib import ExitStack

import pytest
import sqlalchemy as sql
from google.protobuf.wrappers_pb2 import BytesValue
from hypothesis import given
from hypothesis import strategies as st

from gridward import stored
from gridward.client import Client
from gridward.errors import CorruptDataError, UnavailableError, WrongStateError
from gridward.grid import load_case
from gridward.v1 import monitoring_pb2, simulation_pb2, training_pb2
from gridward_services import suite
from gridward_services.inference import alarm_log
from gridward_services.runtime.resources import Resources
from gridward_services.runtime.settings import Settings
from gridward_services.runtime.upkeep.backup import back_up
from gridward_services.runtime.upkeep.references import rows_of, tables_of
from gridward_services.runtime.upkeep.restore import restore, verify
from gridward_services.simulation.catalog import GRIDS
from gridward_services.training import registry
from tests.support.commands import environment, run, run_json
from tests.support.stores import add_grid, keys_in


def raise_alarm(stores, subject):
    alarm = monitoring_pb2.Alarm(name=f"alarms/{subject}", monitor="Łódź", subject=subject)
    alarm.onset_time_s = alarm.raise_time_s = math.pi * 1e9
    with stores.database.write() as connection:
        alarm_log.record(connection, alarm)


def register(stores, data):
    described = training_pb2.ModelVersion(model="m", promoted=True)
    described.artifact_id = stores.artifacts.put(data)
    with stores.database.write() as connection:
        return registry.register(connection, described)


def start_job(stores, shard):
    stores.queue.enqueue(simulation_pb2.CreateDatasetRequest(), BytesValue(value=bytes(range(256))))
    lease = stores.queue.claim()
    lease.record_shard(0, stores.artifacts.scratch(lease.job.name).put(shard))
    return lease


def fill(stores):
    add_grid(stores, b"a grid")
    register(stores, b"a model")
    for subject in ("first", "second"):
        raise_alarm(stores, subject)


def rows_in(stores):
    with stores.database.read() as connection:
        found = {it.name: list(rows_of(connection, it)) for it in tables_of(connection)}
    return {name: sorted(map(tuple, rows)) for name, rows in found.items() if rows}


@pytest.fixture
def stores_of(request, tmp_path_factory):
    """Opens empty stores: "embedded" or "deployed"."""

    def make(kind):
        values = {}
        for name in ("postgres", "minio") if kind == "deployed" else ():
            values |= request.getfixturevalue(name).new_settings()
        settings = Settings(home=tmp_path_factory.mktemp("state"), **values)
        return stack.enter_context(Resources(settings))

    with ExitStack() as stack:
        yield make


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backup")
    with Resources(Settings(home=folder / "home")) as stores:
        fill(stores)
        back_up(stores.database, stores.artifacts, folder / "backup.zip")
    return folder / "backup.zip"


def save(stores, path, **options):
    return back_up(stores.database, stores.artifacts, path, **options)


def load(stores, path):
    return restore(stores.database, stores.artifacts.blobs, path)


@pytest.mark.parametrize("kinds", [("embedded", "deployed"), ("deployed", "embedded")], ids=str)
def test_the_other_stores_carry_on_from_a_backup(stores_of, kinds, tmp_path):
    source, target = map(stores_of, kinds)
    fill(source)
    needed = keys_in(source)
    source.artifacts.put(b"named by nothing")
    save(source, tmp_path / "backup")
    assert (tmp_path / "backup").stat().st_mode & 0o777 == 0o600
    load(target, tmp_path / "backup")
    assert rows_in(target) == rows_in(source)
    assert keys_in(target) == needed
    with source.database.read() as connection:
        cursor = alarm_log.events_after(connection, "")[0].cursor
    raise_alarm(target, "third")
    add_grid(target, b"another grid")
    assert register(target, b"another model").version == 2
    with target.database.read() as connection:
        events = alarm_log.events_after(connection, cursor)
    assert [it.alarm.subject for it in events] == ["second", "third"]


def test_a_backup_is_one_moment_though_writers_go_on(resources, stores_of, tmp_path):
    """After each query of the backup, another process adds rows to several tables."""
    going_on, ending = start_job(resources, b"kept"), start_job(resources, b"cleared")
    target, versions = stores_of("embedded"), []
    with Resources(resources.settings) as other:

        def write(connection, cursor, statement, *_):
            if statement.startswith("SELECT") and "ORDER BY" in statement:
                versions.append(register(other, b"model %d" % len(versions)))
                other.artifacts.scratch(ending.job.name).clear()

        first = register(other, b"the first")
        sql.event.listen(resources.database._engine, "after_cursor_execute", write)
        save(resources, tmp_path / "backup")
    assert len(versions) > 10
    load(target, tmp_path / "backup")
    assert len(rows_in(target)["model_versions"]) == len(rows_in(target)["promotions"]) == 1
    assert target.artifacts.get(first.artifact_id) == b"the first"
    kept, cleared = iter(target.queue.claim, None)
    assert (kept.job.name, kept.job.failures) == (going_on.job.name, 0)
    assert target.artifacts.scratch(kept.job.name).get(kept.finished_shards()[0]) == b"kept"
    assert (cleared.finished_shards(), cleared.job.finished_shards) == ({}, 0)


@pytest.mark.parametrize(
    "use",
    [lambda it: raise_alarm(it, "x"), lambda it: it.artifacts.blobs.write("artifacts/x", b"")],
)
def test_nothing_is_restored_over_data(resources, backup, use):
    use(resources)
    before = rows_in(resources), keys_in(resources)
    with pytest.raises(WrongStateError, match="is not empty"):
        load(resources, backup)
    assert (rows_in(resources), keys_in(resources)) == before


def test_an_interrupted_restore_shows_no_rows_and_can_be_repeated(resources, backup):
    def cut_off(connection, cursor, statement, *_):
        if statement.startswith("INSERT INTO promotions"):
            raise UnavailableError("cut off")

    sql.event.listen(resources.database._engine, "before_cursor_execute", cut_off)
    with pytest.raises(UnavailableError):
        load(resources, backup)
    assert not rows_in(resources)
    sql.event.remove(resources.database._engine, "before_cursor_execute", cut_off)
    load(resources, backup)
    assert len(rows_in(resources)["promotions"]) == 1


def with_manifest(**fields):
    return lambda members: {
        "manifest.json": json.dumps(json.loads(members["manifest.json"]) | fields)
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda members: {min(members): b"other bytes"}, "the hash of artifacts/"),
        (lambda members: {"tables/promotions.jsonl": b""}, "the hash of tables/promotions"),
        (lambda members: {min(members): None}, "no item named 'artifacts/"),
        (with_manifest(version=2), "found a gridward backup in version 2"),
        (with_manifest(schema_revision="9999"), "schema revision 9999"),
        (with_manifest(tables={}), "tables that differ: alarm"),
        (with_manifest(artifacts=[f"artifacts/../../{'0' * 64}"]), "validation error"),
    ],
)
def test_a_changed_backup_is_refused_before_anything_is_stored(
    backup, stores_of, tmp_path, change, message
):
    with zipfile.ZipFile(backup) as file:
        members = {name: file.read(name) for name in file.namelist()}
    with zipfile.ZipFile(tmp_path / "changed", "w") as file:
        for name, data in (members | change(members)).items():
            if data is not None:
                file.writestr(name, data)
    target = stores_of("embedded")
    with pytest.raises((CorruptDataError, WrongStateError), match=message):
        load(target, tmp_path / "changed")
    assert (rows_in(target), keys_in(target)) == ({}, set())


@given(st.randoms(use_true_random=True), st.booleans())
def test_any_cut_is_refused_and_any_changed_byte_refused_or_harmless(backup, rng, cut):
    data, damaged = bytearray(backup.read_bytes()), backup.with_name("damaged")
    offset = rng.randrange(len(data))
    data[offset] ^= rng.randrange(1, 256)
    damaged.write_bytes(data[:offset] if cut else data)
    try:
        manifest = verify(damaged)
    except CorruptDataError:
        return
    assert not cut
    assert manifest == verify(backup)


@pytest.mark.parametrize("damage", ["missing", "changed"])
def test_a_damaged_artifact_stops_a_backup_unless_it_is_skipped(resources, tmp_path, damage):
    fill(resources)
    lost, blobs = add_grid(resources, b"lost").artifact_id, resources.artifacts.blobs
    blobs.delete(f"artifacts/{lost}")
    if damage == "changed":
        blobs.write(f"artifacts/{lost}", b"other bytes")
    with pytest.raises(CorruptDataError, match=lost):
        save(resources, tmp_path / "backup")
    assert not list(tmp_path.iterdir())
    manifest = save(resources, tmp_path / "backup", skip_damaged=True)
    assert (manifest.left_out, len(manifest.artifacts)) == ([lost], 2)


def test_the_commands_move_a_served_grid_to_new_stores(new_settings, monkeypatch, tmp_path):
    def use(settings):
        for name, value in environment(settings).items():
            monkeypatch.setenv(name, value)
        return settings

    file = tmp_path / "backup.zip"
    with (
        suite.private_services(use(new_settings()), ["simulation"]) as address,
        Client(address) as client,
    ):
        grid = client.simulation.import_grid("case14")
        assert run_json("backup", file)["artifacts"] == 1
    assert "a backup replaces nothing" in run("backup", file).stderr
    assert "is not empty" in run("restore", file).stderr
    with Resources(use(new_settings())) as target:
        assert run_json("migrate")["revision"] == target.database.revision()
        assert run_json("restore", "--check", file)["artifacts"] == 1
        assert not rows_in(target)
        assert run_json("restore", file)["rows"] == sum(map(len, rows_in(target).values()))
        with target.database.read() as connection:
            assert GRIDS.get(connection, grid.name) == grid
        assert target.artifacts.get(grid.artifact_id) == stored.to_bytes(load_case("case14"))
