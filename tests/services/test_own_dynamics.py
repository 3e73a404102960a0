"""A DYR file through the commands, the client and the RPCs."""

import grpc
import pytest

from gridward import stored
from gridward.dynamics.dyr import DyrFile, read_dyr
from gridward.dynamics.simulator import simulate_fault
from gridward.dynamics.spec import Fault
from gridward.v1 import faults_pb2, simulation_pb2, simulation_pb2_grpc
from gridward_services import suite
from tests.support.commands import run, run_json
from tests.support.dyr import CONDITIONERS, FEEDER, PLANTS

FAULT = ("--bus", 30, "--duration", 0.08)
IMPEDANCES = "0 'IEELAL' '*' 1 0 0 1 0 0 0 0 2 0 0 2 0 0 /\n"
WHOLE = (PLANTS + IMPEDANCES + CONDITIONERS).encode()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "feeder.safetensors").write_bytes(stored.to_bytes(FEEDER))
    (folder / "whole.dyr").write_bytes(WHOLE)
    (folder / "plants.dyr").write_text(PLANTS + IMPEDANCES)
    (folder / "odd.dyr").write_bytes(WHOLE.replace(b"IEEET1", b"IEEET2") + b"10 'STAB2A' 1 1 /")
    return {it.stem: it for it in folder.iterdir()}


@pytest.fixture(scope="module")
def address(settings):
    with suite.run_services(settings, ["simulation"], "127.0.0.1:0") as listening:
        yield listening.address


def test_a_fault_is_the_same_here_and_on_a_server(files, address):
    command = ("fault", files["feeder"], *FAULT, "--dynamics", files["odd"])
    options = ("--unknown-models", "leave-out", "--replace", "IEEET2=IEEET1")
    here = run_json(*command, *options)
    assert here == run_json(*command, *options, "--server", address)
    assert (here["stalled_motor_buses"], here["dynamics_assumed"]) == ([40], True)
    for refused in (run(*command), run(*command, "--server", address)):
        assert (refused.exit_code, "IEEET2 (1), STAB2A (1)" in refused.stderr) == (1, True)
    assert "need --dynamics" in run("fault", "case9", "--bus", 1, *options).stderr


def test_a_bare_request_carries_the_bytes_and_never_a_path(files, address, client):
    grid = client.simulation.import_grid(FEEDER).name
    request = simulation_pb2.SimulateFaultRequest(grid=grid, fault=faults_pb2.Fault(bus=30))
    with grpc.insecure_channel(address) as channel:
        stub = simulation_pb2_grpc.SimulationServiceStub(channel)
        request.dynamics.filename = str(files["whole"])
        with pytest.raises(grpc.RpcError, match="no record is for a generator"):
            stub.SimulateFault(request)
        request.dynamics.data = WHOLE
        remote = stub.SimulateFault(request)
    local = simulate_fault(FEEDER, Fault(bus=30), dynamics=read_dyr(DyrFile(WHOLE), FEEDER))
    assert (remote.recovery.recovery_s, remote.dynamics_assumed) == (
        local.recovery.recovery_s,
        False,
    )


def test_a_screening_uses_the_file(files):
    found = run_json("screen", files["feeder"], "--position", 0.5, "--dynamics", files["whole"])
    assert any(it["tripped_motor_mw"] > 10 for it in found["recoveries"])
    assert not found["dynamics_assumed"]


def test_the_short_term_study_keeps_the_files_dynamics(files):
    durations = [it for seconds in (0.02, 0.03, 0.06, 0.1) for it in ("--duration", seconds)]
    simulate = ("short-term", "simulate", files["feeder"], "--faults", 200, "--deadline", 2)
    dataset = run_json(*simulate, *durations, "--dynamics", files["whole"])
    assert min(dataset["stable_count"], dataset["unstable_count"]) > 30
    settings = ("trees=10", "folds=2", "gammas=2", "feature_counts=10", "unstable_weights=0.5")
    quick = [it for setting in (*settings, "checkpoints_s=0.3") for it in ("--setting", setting)]
    run_json("short-term", "train", "feeder", dataset["name"], "--promote", *quick)
    assess = ("short-term", "assess", "feeder", *FAULT)
    for found, outcome in (
        (run_json(*assess), "unstable"),
        (run_json(*assess, "--dynamics", files["plants"]), "stable"),
    ):
        assert (found["verdict"], found["simulated"]["outcome"]) == (outcome, outcome)
        assert not found["dynamics_assumed"]
