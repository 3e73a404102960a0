"""Each service and the worker in a process of its own, on Postgres and MinIO."""

import base64
import json
import subprocess
from dataclasses import replace

import pytest

from gridward.cascade.prediction import predict_from
from gridward.longterm.assessment import assess
from tests.support.cascades import script, small_study
from tests.support.servers import Minio, Postgres, tool
from tests.support.small import SMALL_CONFIG, SMALL_SPEC
from tests.system.chaos.deployment import Deployment
from tests.system.chaos.rounds import referee_of


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    """On servers of its own, because it restarts them."""
    folder = tmp_path_factory.mktemp("apart")
    with (
        Postgres() as postgres,
        Minio() as minio,
        Deployment(postgres, minio, folder, workers=1, actors=1) as started,
    ):
        yield started


@pytest.fixture
def addresses(deployment):
    return {service: deployment.listening(service) for service in deployment.services}


@pytest.fixture(scope="module")
def referee(deployment, tmp_path_factory):
    with referee_of(deployment, tmp_path_factory.mktemp("referee")) as opened:
        yield opened


def grpcurl(address, method, request):
    command = [tool("grpcurl"), "-plaintext", "-d", "@", address, method]
    done = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True)
    return json.loads(done.stdout) if done.returncode == 0 else done.stderr


def as_array(values):
    data = base64.b64encode(values.tobytes()).decode()
    return {"element_type": "ELEMENT_TYPE_FLOAT32", "shape": values.shape, "data": data}


@pytest.fixture
def call(addresses):
    def call(service, method, **request):
        path = f"gridward.v1.{service.title()}Service/{method}"
        return grpcurl(addresses[service]["address"], path, request)

    return call


@pytest.fixture
def wait(addresses):
    def wait(service, operation):
        request = {"name": operation["name"], "timeout": "200s"}
        method = "google.longrunning.Operations/WaitOperation"
        return grpcurl(addresses[service]["address"], method, request)["response"]

    return wait


def test_grpcurl_runs_the_study_by_reflection(call, wait, dataset, model):
    grid = call("simulation", "ImportCase", case_name="case14")["name"]
    spec = {name: value for name, value in vars(SMALL_SPEC).items() if isinstance(value, int)}
    simulated = wait("simulation", call("simulation", "CreateDataset", grid=grid, spec=spec))
    overrides = vars(SMALL_CONFIG) | {"architecture": "ARCHITECTURE_LSTM"}
    request = {"dataset": simulated["name"], "overrides": overrides, "promote": True}
    trained = wait("training", call("training", "TrainModel", model="apart", **request))
    assert trained["threshold"] == model.threshold
    frames = replace(dataset.trajectory.frames[:8], currents=None)
    window = {"bus_ids": frames.bus_ids.tolist()}
    window |= {"vm_pu": as_array(frames.vm_pu), "va_deg": as_array(frames.va_deg)}
    answer = call("inference", "Assess", model="apart", window=window)
    expected = assess(model, frames)
    assert (answer["version"], answer["assessment"]["margin"]["percent"]) == (
        1,
        expected.margin.percent,
    )
    assert answer["assessment"]["verdict"] == f"VERDICT_{expected.verdict.name}"
    refusal = call("inference", "Assess", model="absent", window=window)
    assert "Code: NotFound" in refusal
    assert '"reason": "NOT_FOUND"' in refusal


def test_grpcurl_runs_a_cascade_study(call, wait):
    grid, expected = call("simulation", "ImportCase", case_name="case39")["name"], small_study()
    spec = {name: getattr(expected.spec, name) for name in ("trials", "seed", "suggestions")}
    study = wait("cascade", call("cascade", "CreateStudy", grid=grid, spec=spec))
    assert study["summary"]["risk"]["loss_mw"] == vars(expected.summary.risk.loss_mw)
    answer = call("cascade", "PredictFailures", source=study["name"], so_far=[{"branches": [35]}])
    assert answer["final_loss_mw"] == vars(predict_from(expected, script(35)).final_loss_mw)


def test_health_has_a_port_of_its_own_that_serves_nothing_else(addresses):
    for service, at in addresses.items():
        request = {"service": f"gridward.v1.{service.title()}Service"}
        assert grpcurl(at["health_address"], "grpc.health.v1.Health/Check", request) == {
            "status": "SERVING"
        }
    at = addresses["simulation"]["health_address"]
    assert "does not expose" in grpcurl(at, "gridward.v1.SimulationService/ListGrids", {})


@pytest.mark.parametrize(
    ("blow", "kind", "outage_s"),
    [
        ("actor", "long-term dataset", 0),
        ("postgres", "cascade study", 1),
        ("minio", "fault dataset", 2),
        ("service", "training", 0),
        ("worker", "long-term dataset", 0),
    ],
)
def test_a_job_survives_a_blow(referee, blow, kind, outage_s):
    """`python -m tests.system.chaos` plays many more rounds."""
    assert referee.play(blow, kind, seed=blow, outages_s=[outage_s]).finished_shards > 0
