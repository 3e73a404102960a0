import queue
from dataclasses import replace

import numpy as np
import pytest

from gridward import stored
from gridward.errors import InvalidInputError, NotFoundError, WrongStateError
from gridward.longterm.assessment import assess, assess_batch
from gridward.longterm.dataset import Split
from gridward.longterm.stream import replay
from gridward.longterm.verdicts import DetectorKind, Verdict
from gridward.pmu.obstacles import Obstacle
from tests.support.servers import eventually
from tests.support.small import SMALL_CONFIG

BRIEF_CONFIG = replace(SMALL_CONFIG, epochs=1, tuning_epochs=0)


@pytest.fixture(scope="module")
def served(client, dataset_name):
    return client.training.train("served", dataset_name, SMALL_CONFIG, promote=True).result()


@pytest.fixture
def three_versions(client, dataset_name, request):
    name = request.node.originalname[:60]
    for seed in range(3):
        client.training.train(name, dataset_name, replace(BRIEF_CONFIG, seed=seed)).result()
    return name


def test_a_registered_model_is_the_librarys_with_its_lineage(client, served, dataset_name, model):
    assert client.simulation.download(served.artifact_id) == stored.to_bytes(model)
    assert (served.version, served.promoted, served.dataset) == (1, True, dataset_name)
    assert served.grid == client.simulation.get_dataset(dataset_name).grid
    assert served.evaluation.detector.f1 == model.evaluation.detector.f1
    assert client.jobs.get(served.operation).state == "succeeded"


def test_rollbacks_undo_promotions_in_turn(client, three_versions):
    training, name = client.training, three_versions
    with pytest.raises(WrongStateError, match="no promoted version"):
        training.get_version(name)
    for version in (1, 3, 2):
        training.promote(name, version)
    assert [it.promoted for it in training.list_versions(name)] == [False, True, False]
    assert [training.rollback(name, request_id="once").version for _ in range(2)] == [3, 3]
    assert training.rollback(name).version == 1
    with pytest.raises(WrongStateError, match="promoted before 1"):
        training.rollback(name)


@pytest.mark.parametrize("detector", [None, *DetectorKind])
def test_unary_and_batch_answers_equal_the_librarys(client, served, model, dataset, detector):
    windows = dataset.split(Split.TEST).windows
    answer = client.inference.assess("served", windows[0], detector=detector)
    assert (answer.model, answer.version) == ("served", 1)
    assert answer.assessment == assess(model, windows[0], detector)
    answers = client.inference.assess_batch("served", windows, detector=detector)
    assert [each.assessment for each in answers] == assess_batch(model, windows, detector)


@pytest.mark.parametrize(("value", "obstacle"), [(np.nan, "missing_value"), (0, "dead_pmu")])
def test_bad_data_cannot_be_assessed(client, served, dataset, value, obstacle):
    window = dataset.trajectory.frames[:8]
    window = replace(window, vm_pu=np.full_like(window.vm_pu, value))
    *_, streamed = client.inference.stream(
        "served", window.bus_ids, replay(window), terminals=window.terminals
    )
    for answer in (client.inference.assess("served", window), streamed):
        assert answer.assessment.verdict is Verdict.CANNOT_ASSESS
        assert answer.assessment.obstacle is Obstacle(obstacle)


def test_bad_requests_get_clear_errors(client, served, dataset, dataset_name):
    frames = dataset.trajectory.frames
    with pytest.raises(NotFoundError, match="no model 'absent'"):
        client.inference.assess("absent", frames[:8])
    with pytest.raises(NotFoundError, match="no model 'absent'"):
        list(client.inference.stream("absent", frames.bus_ids, replay(frames)))
    with pytest.raises(NotFoundError, match="no version 7"):
        client.inference.assess("served", frames[:8], version=7)
    with pytest.raises(InvalidInputError, match="8 frames x PMUs"):
        client.inference.assess("served", frames[:9])
    with pytest.raises(NotFoundError, match="datasets/none"):
        client.training.train("other", "datasets/none")
    with pytest.raises(InvalidInputError, match="a model's name"):
        client.training.train("../other", dataset_name)


def test_training_that_fails_registers_nothing(client, dataset_name):
    job = client.training.train("failing", dataset_name, replace(BRIEF_CONFIG, neighbours=1000))
    with pytest.raises(InvalidInputError, match="1000 neighbours need more"):
        job.result()
    assert not list(client.training.list_versions("failing"))


def test_a_promotion_reaches_an_open_stream_without_losing_a_frame(client, three_versions, dataset):
    name, recording = three_versions, dataset.trajectory.frames
    client.training.promote(name, 1)
    frames, outbox, answers = replay(recording), queue.Queue(), []
    stream = client.inference.stream(
        name, recording.bus_ids, iter(outbox.get, None), terminals=recording.terminals
    )

    def exchange():
        outbox.put(next(frames))
        answers.append(next(stream))
        return answers[-1].version

    assert {exchange() for _ in range(10)} == {1}
    client.training.promote(name, 2)
    eventually(lambda: exchange() == 2)
    client.training.rollback(name)
    eventually(lambda: exchange() == 1)
    outbox.put(None)
    assert list(stream) == []
    assert [each.time_s for each in answers] == [index / 30 for index in range(len(answers))]
    assert all(each.assessment.margin.margin_mw for each in answers[7:])


def test_a_stream_can_be_answered_once_an_interval_from_all_its_frames(client, served, dataset):
    frames = replace(dataset.trajectory.frames[:95], currents=None)
    each, some = (
        list(
            client.inference.stream(
                "served",
                frames.bus_ids,
                replay(frames),
                answer_every_s=it,
                detector=DetectorKind.AUTOENCODER,
            )
        )
        for it in (0, 1)
    )
    assert some == each[::30]
