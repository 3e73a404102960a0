import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import sqlalchemy as sql
from google.protobuf.wrappers_pb2 import BytesValue

from gridward.v1 import cascade_pb2, simulation_pb2
from gridward_services.runtime import ledger
from gridward_services.runtime.resources import Resources
from gridward_services.runtime.upkeep import clean as cleaning
from gridward_services.runtime.upkeep.backup import back_up
from tests.support.commands import run, run_json
from tests.support.stores import add_grid, keys_in


def clean(stores, min_age_s=0, **options):
    cleaner = cleaning.Cleaner(stores.database, stores.artifacts.blobs, min_age_s, **options)
    return {(it.blob.key, it.kind) for it in cleaner.run() if it.removed}


def job_with_shard(stores):
    stores.queue.enqueue(simulation_pb2.CreateDatasetRequest(), BytesValue())
    lease = stores.queue.claim()
    shard = stores.artifacts.scratch(lease.job.name).put(b"shard")
    lease.record_shard(0, shard)
    return lease, f"scratch/{lease.job.name}/{shard}"


def test_only_what_nothing_needs_is_removed(resources):
    add_grid(resources, b"named")
    orphan = resources.artifacts.put(b"its writer died before the row")
    ledger.enter(resources.database, "0" * 64)  # and this one's before the file
    resources.artifacts.blobs.write("partial/x", b"half")
    done, leftover = job_with_shard(resources)
    done.succeed(lambda connection: BytesValue())
    cancelled, resumable = job_with_shard(resources)
    resources.queue.cancel(cancelled.job.name)
    job_with_shard(resources)
    before = keys_in(resources)
    expected = {
        (f"artifacts/{orphan}", "unreferenced"),
        (leftover, "shard"),
        ("partial/x", "partial"),
    }
    assert clean(resources, 3600, dry_run=True) == {(leftover, "shard")}
    assert clean(resources, dry_run=True, stopped_jobs=True) == expected | {(resumable, "shard")}
    assert keys_in(resources) == before
    assert clean(resources) == expected
    assert keys_in(resources) == before - {key for key, _ in expected}
    with resources.database.read() as connection:
        assert len(ledger.entries(connection)) == 1
    assert clean(resources, stopped_jobs=True) == {(resumable, "shard")}
    assert resumable not in keys_in(resources)
    resources.queue.resume(cancelled.job.name)
    assert resources.queue.claim().finished_shards() == {}


def test_what_a_running_job_stored_stays_however_long_it_takes(resources):
    lease, _ = job_with_shard(resources)
    result = resources.artifacts.put(b"not yet named")
    assert clean(resources) == set()
    lease.succeed(lambda connection: simulation_pb2.Dataset(artifact_id=result))
    assert {kind for _, kind in clean(resources)} == {"shard"}
    assert resources.artifacts.get(result) == b"not yet named"


def test_a_table_or_field_that_comes_later_is_searched(resources, tmp_path):
    ids = [resources.artifacts.put(bytes([number])) for number in range(5)]
    message = cascade_pb2.Study(artifact_id=ids[0], grid_artifact_id=ids[1]).SerializeToString()
    assert f"{ids[0]}2".encode() in message
    kinds = {"message": sql.LargeBinary, "text": sql.String, "document": sql.JSON}
    table = sql.Table("later", sql.MetaData(), *map(sql.Column, kinds, kinds.values()))
    with resources.database.write() as connection:
        table.create(connection)
        row = {"message": message, "text": f"cafe{ids[2]}", "document": {"parts": [ids[3]]}}
        connection.execute(table.insert().values(row))
    assert clean(resources) == {(f"artifacts/{ids[4]}", "unreferenced")}
    manifest = back_up(resources.database, resources.artifacts, tmp_path / "backup")
    assert (set(manifest.artifacts), manifest.tables["later"].rows) == (keys_in(resources), 1)
    assert len(manifest.artifacts) == 4


def test_an_old_file_that_is_stored_again_after_the_search_stays(resources, monkeypatch):
    artifact_id, search = resources.artifacts.put(b"old"), cleaning.named_in

    def search_then_store(*arguments):
        found = search(*arguments)
        add_grid(resources, b"old")
        return found

    monkeypatch.setattr(cleaning, "named_in", search_then_store)
    assert clean(resources) == set()
    assert resources.artifacts.get(artifact_id) == b"old"


def test_a_file_that_is_stored_again_as_it_is_deleted_comes_back(resources, monkeypatch):
    artifact_id, blobs = resources.artifacts.put(b"old"), resources.artifacts.blobs
    with ThreadPoolExecutor(1) as thread:
        storing, delete = [], blobs.delete

        def store_then_delete(key):
            storing.append(thread.submit(add_grid, resources, b"old"))
            wait(storing, timeout=0.5)
            delete(key)

        monkeypatch.setattr(blobs, "delete", store_then_delete)
        assert len(clean(resources)) == 1
        storing[0].result()
    assert resources.artifacts.get(artifact_id) == b"old"


def test_with_the_wrong_database_nothing_is_removed_unasked(resources, new_settings):
    add_grid(resources, b"named elsewhere")
    job_with_shard(resources)
    before = keys_in(resources)
    with Resources(new_settings()) as wrong:
        wrong.artifacts = resources.artifacts
        assert clean(wrong) == clean(wrong, 3600, strays=True) == set()
        assert keys_in(resources) == before
        assert clean(wrong, strays=True) == {(key, "stray") for key in before}
    assert not keys_in(resources)


@pytest.mark.parametrize("new_settings", ["embedded"], indirect=True)
def test_the_command_says_what_goes(resources, monkeypatch):
    monkeypatch.setenv("GRIDWARD_HOME", str(resources.settings.home))
    key = f"artifacts/{resources.artifacts.put(b'orphan')}"
    resources.artifacts.blobs.write("artifacts/notes.txt", b"someone's")
    assert run_json("clean")["files"] == []
    with resources.database.write() as connection:
        connection.execute(ledger.LEDGER.update().values(stored_at_s=time.time() - 3601))
    report = run_json("clean", "--dry-run")
    assert report["files"] == [{"key": key, "kind": "unreferenced", "size_bytes": 6}]
    assert report["strays_left"] == 1
    assert "Removed 1 files, 6 bytes" in run("clean").stdout
    assert keys_in(resources) == {"artifacts/notes.txt"}
