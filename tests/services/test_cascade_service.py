from dataclasses import asdict, replace

import numpy as np
import pytest

from gridward import stored
from gridward.cascade.clustering import cluster
from gridward.cascade.codes import Cause, Control, LossBand
from gridward.cascade.export import export
from gridward.cascade.findings import Failure, FileFormat, PatternQuery, Table
from gridward.cascade.mining import mine
from gridward.cascade.prediction import predict, predict_from
from gridward.cascade.replay import replay, run_script
from gridward.cascade.results import Summary
from gridward.cascade.spec import ChainRules, Start, StudySpec, Upgrade, preset
from gridward.cascade.study import run_study
from gridward.errors import InvalidInputError, NotFoundError
from gridward.grid import load_case
from gridward.v1 import cascade_pb2
from gridward.wire.messages import from_message
from tests.support.cascades import SMALL_STUDY, script, small_study


@pytest.fixture(scope="module")
def grid(client):
    return client.simulation.import_grid("case39").name


@pytest.fixture(scope="module")
def study(client, grid):
    return client.cascade.create_study(grid, SMALL_STUDY, request_id="first").result()


def assert_same(found, expected):
    np.testing.assert_equal(asdict(found), asdict(expected))


def test_a_study_from_the_queue_equals_the_librarys(client, grid, study):
    assert client.simulation.download(study.artifact_id) == stored.to_bytes(small_study())
    assert from_message(Summary, study.summary) == small_study().summary
    assert client.cascade.get_study(study.name) == study
    assert client.cascade.create_study(grid, SMALL_STUDY, request_id="first").result() == study
    listed = {it.name: it for it in client.cascade.list_studies()}
    assert not listed[study.name].HasField("summary")


def test_every_setting_reaches_the_job(client):
    spec = StudySpec(
        trials=20_000,
        seed=2**62,
        start=Start.LISTED,
        outages=tuple(script(3, (1, 7))),
        rules=preset("S2", control=Control.UNIFORM, round_shares=(0.4,), q_limits=False),
        derive_ratings=True,
        precision=0.5,
        upgrades=(Upgrade({2: 900.0}, (4,)),),
        suggestions=0,
    )
    described = client.cascade.create_study(client.simulation.import_grid("case14").name, spec)
    expected = run_study(load_case("case14"), spec)
    assert len(expected.chains) == 1000
    assert client.simulation.download(described.result().artifact_id) == stored.to_bytes(expected)


def test_a_preset_gives_the_rules_left_unset(client, grid):
    spec = {"trials": 5, "suggestions": 0, "rules": {"hidden_per_layer": 0}}
    request = cascade_pb2.CreateStudyRequest(grid=grid, preset="S2", spec=spec)
    operation = client.cascade._call(client.cascade._stub.CreateStudy, request)
    rules = client.jobs.get(operation.name).result().spec.rules
    assert from_message(ChainRules, rules) == preset("S2", hidden_per_layer=0)


def test_questions_get_the_librarys_answers(client, grid, study):
    cascade, name, local = client.cascade, study.name, small_study()
    given = PatternQuery(
        True, 2, 0.02, 0, given=Failure(3, Cause.OVERLOAD), outcome=LossBand.UP_TO_30
    )
    for query in (None, given):
        assert cascade.mine(name, query) == mine(local, query)
    assert_same(cascade.cluster(name, 3), cluster(local, 3))
    assert_same(cascade.replay(name, 7), replay(local, 7))
    so_far, rules = script(1, (16, 5)), preset("S2")
    assert_same(cascade.run_script(grid, so_far, rules), run_script(local.grid, so_far, rules))
    assert cascade.predict(name, so_far, trials=50) == predict_from(local, so_far, trials=50)
    options = {"trials": 50, "seed": 9}
    assert cascade.predict(grid, so_far, rules, **options) == predict(
        local.grid, so_far, rules, **options
    )


@pytest.mark.parametrize(
    ("table", "file_format"), [(Table.LOSSES, FileFormat.CSV), (Table.LAYERS, FileFormat.PARQUET)]
)
def test_an_export_arrives_whole(client, study, table, file_format):
    chunks = list(client.cascade.export(study.name, table, file_format))
    assert len(chunks) > 1
    assert b"".join(chunks) == b"".join(export(small_study(), table, file_format))


def test_bad_requests_name_their_field_and_queue_nothing(client, grid, study):
    cascade, jobs = client.cascade, len(list(client.jobs.list()))
    unrated = client.simulation.import_grid("case118").name
    unknown = replace(SMALL_STUDY, start=Start.LISTED, outages=tuple(script(99)))
    for field, call in {
        "derive_ratings": lambda: cascade.create_study(unrated),
        "outages": lambda: cascade.create_study(grid, unknown),
        "trial": lambda: cascade.replay(study.name, -1),
        "count": lambda: cascade.cluster(study.name, -1),
        "trials": lambda: cascade.predict(study.name, script(1), trials=-1),
        "rules": lambda: cascade.predict(study.name, script(1), preset("S2")),
    }.items():
        with pytest.raises(InvalidInputError) as caught:
            call()
        assert caught.value.field == field
    with pytest.raises(NotFoundError, match="studies/none"):
        list(cascade.export("studies/none", Table.CHAINS, FileFormat.CSV))
    assert len(list(client.jobs.list())) == jobs
