"""Who promoted, rolled back and acknowledged."""

import time
from contextlib import ExitStack
from dataclasses import replace

import pytest

from gridward.client import Client
from gridward.errors import GridwardError, PermissionDeniedError
from gridward.v1 import monitoring_pb2, simulation_pb2, training_pb2
from gridward_services import suite
from gridward_services.inference import alarm_log
from gridward_services.runtime.audit import AuditLog
from gridward_services.runtime.resources import Resources
from gridward_services.simulation.catalog import DATASETS
from gridward_services.training import registry
from tests.support.access import Keys
from tests.support.commands import run, run_json
from tests.support.small import SMALL_CONFIG


@pytest.fixture(scope="module")
def deployment(new_settings, tmp_path_factory):
    """Gives its resources, and a function from a name and roles to a client."""
    keys = Keys(tmp_path_factory.mktemp("keys"))
    settings = new_settings(access_file=keys.access_file)
    with ExitStack() as stack:
        address, *_ = stack.enter_context(
            suite.run_services(settings, suite.SERVICES, "127.0.0.1:0")
        )

        def client_for(name, *roles):
            credentials = replace(keys.with_token(name, roles), ca_file=None)
            return stack.enter_context(Client(address, credentials=credentials))

        yield stack.enter_context(Resources(settings)), client_for


def records(client, subject):
    found = [it for it in client.audit.list() if it.subject == subject]
    assert all(abs(it.time.ToSeconds() - time.time()) < 600 for it in found)
    return [(it.principal, it.action, it.detail) for it in reversed(found)]


def register(resources, model, count):
    with resources.database.write() as connection:
        for _ in range(count):
            registry.register(connection, training_pb2.ModelVersion(model=model))


def test_promotions_and_rollbacks_are_recorded_once(deployment):
    resources, client_for = deployment
    ana, ben = client_for("ana", "promote"), client_for("ben", "promote", "read")
    register(resources, "north", 2)
    ana.training.promote("north", 1)
    for _ in range(2):
        ben.training.promote("north", 2, request_id="up")
    for _ in range(2):
        ana.training.rollback("north", request_id="back")
    with pytest.raises(GridwardError):
        ana.training.promote("north", 3)
    assert records(ben, "north") == [
        ("ana", "promote", "version 1"),
        ("ben", "promote", "version 2"),
        ("ana", "roll back", "from version 2 to 1"),
    ]


def test_a_change_that_cannot_be_recorded_is_not_made(deployment, monkeypatch):
    resources, client_for = deployment
    client = client_for("cleo", "promote", "read")
    register(resources, "south", 1)
    monkeypatch.setattr(AuditLog, "record", lambda *_: 1 / 0)
    with pytest.raises(GridwardError, match="internal error"):
        client.training.promote("south", 1)
    assert not client.training.get_version("south", 1).promoted


def test_promoting_through_a_job_takes_the_role_and_names_who_asked(deployment, dataset):
    resources, client_for = deployment
    runner, both = client_for("dev", "read", "run"), client_for("eve", "read", "run", "promote")
    for train in (runner.training.train, runner.training.train_recovery):
        with pytest.raises(PermissionDeniedError, match="promote"):
            train("east", "any", promote=True)
    stored = simulation_pb2.Dataset(
        name="datasets/1", grid="grids/1", artifact_id=resources.artifacts.save(dataset)
    )
    with resources.database.write() as connection:
        DATASETS.add(connection, stored)
    plain = runner.training.train("east", stored.name, SMALL_CONFIG)
    promoting = both.training.train("east", stored.name, SMALL_CONFIG, promote=True)
    for job in (plain, promoting):
        runner.jobs.cancel(job.name)
    assert runner.jobs.resume(plain.name).state == "queued"
    with pytest.raises(PermissionDeniedError, match="promote"):
        runner.jobs.resume(promoting.name)
    with suite.worker_thread(resources.settings, only=promoting.name):
        assert both.jobs.resume(promoting.name).result().requested_by == "eve"
    assert records(both, "east") == [
        ("eve", "promote", f"version 1, at the end of {promoting.name}")
    ]


def test_an_acknowledgement_names_the_principal_whatever_the_request_says(deployment):
    resources, client_for = deployment
    ems = client_for("ems", "acknowledge", "read")
    with resources.database.write() as connection:
        for name in ("alarms/1", "alarms/2"):
            alarm = monitoring_pb2.Alarm(name=name, subject=name, kind=1, severity=1)
            alarm_log.record(connection, alarm)
    assert ems.alarms.acknowledge("alarms/1", "ana").acknowledged_by == "ems (ana)"
    assert ems.alarms.acknowledge("alarms/1", "ben").acknowledged_by == "ems (ana)"
    assert ems.alarms.acknowledge("alarms/2").acknowledged_by == "ems"
    assert records(ems, "alarms/1") == [("ems", "acknowledge", "ana")]


def test_the_command_merges_both_services_records(tmp_path, monkeypatch):
    monkeypatch.setenv("GRIDWARD_HOME", str(tmp_path))
    with Resources(suite.Settings()) as resources, resources.database.write() as connection:
        for number, log in enumerate([registry.AUDIT, alarm_log.AUDIT] * 2):
            log.record(connection, "ana", "act", str(number), "")
            time.sleep(0.001)
    assert [it["subject"] for it in run_json("audit", "--count", 3)["records"]] == ["3", "2", "1"]
    assert run("audit").stdout.count("ana") == 4
