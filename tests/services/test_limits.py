"""Limits, abandoned calls, slow callers and graceful shutdown."""

import inspect
import itertools
import pkgutil
import shutil
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from gridward import errors, planning
from gridward.cascade.findings import PatternQuery
from gridward.cascade.spec import StudySpec
from gridward.client import Client
from gridward.dynamics import compiled_engine
from gridward.dynamics.simulator import FaultSimulator
from gridward.dynamics.spec import Criteria, Fault, Simulation
from gridward.errors import BusyError, CancelledError, TooLargeError
from gridward.grid import load_case
from gridward.v1 import simulation_pb2
from gridward.wire.limits import MAX_MESSAGE_BYTES
from gridward.wire.status import from_status, to_status
from gridward_services import suite
from gridward_services.runtime.queue import LeaseLostError
from gridward_services.runtime.resources import Resources
from gridward_services.runtime.server import serving
from gridward_services.runtime.settings import Settings
from tests.support.access import every_rpc
from tests.support.cascades import script
from tests.support.servers import eventually, free_port

Code = grpc.StatusCode
SIMULATION, TRAINING = "/gridward.v1.SimulationService/", "/gridward.v1.TrainingService/"
LIST, UPLOAD, WATCH = (
    SIMULATION + "ListGrids",
    SIMULATION + "UploadGrid",
    TRAINING + "WatchPromotions",
)
SERVER_STREAMS = {
    path: it for path, it in every_rpc().items() if it.server_streaming and "gridward" in path
}
LONGEST = Simulation(Criteria(deadline_s=60, hold_s=60), step_s=1e-4)


@contextmanager
def standing_in(tmp_path, handlers, health_address=None, **values):
    """The real server and interceptor, with the test's own methods at the real ones' paths."""

    def mount(server, resources):
        for path, method in handlers.items():
            _, service, name = path.split("/")
            described = every_rpc()[path]
            shapes = (described.client_streaming, described.server_streaming)
            shape = "_".join("stream" if it else "unary" for it in shapes)
            handler = getattr(grpc, f"{shape}_rpc_method_handler")(
                method, lambda data: simulation_pb2.DownloadArtifactResponse(data=data)
            )
            server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(service, {name: handler})]
            )
        return []

    with ExitStack() as running, Resources(Settings(home=tmp_path, **values)) as resources:
        at = running.enter_context(serving({"": mount}, resources, "127.0.0.1:0", health_address))
        # Without probing, the client's own window stays small.
        with grpc.insecure_channel(at.address, [("grpc.http2.bdp_probe", 0)]) as channel:
            yield channel, running.close


def code_of(call):
    try:
        call()
    except grpc.RpcError as error:
        return error.code()
    return Code.OK


def settled(count):
    """A count, once it has stood still for a moment."""

    def stands_still():
        before = count()
        time.sleep(0.2)
        return before == count() and before

    return eventually(stands_still, 20)


class Held:
    """A plain method that waits to be let go."""

    def __init__(self):
        self.begun, self.release = [], threading.Event()

    def __call__(self, request, context):
        self.begun.append(request.data)
        self.release.wait(60)
        return b"done"


async def endless(request, context):
    while True:
        yield bytes(2**16)


async def reads_all(requests, context):
    return b"%d" % len([it async for it in requests])


def test_calls_past_the_limit_are_refused_at_once_and_other_services_go_on(tmp_path):
    held, other = Held(), TRAINING + "ListModelVersions"
    with standing_in(tmp_path, {LIST: held, other: lambda *_: b""}, max_calls=2) as (channel, _):
        calls = [channel.unary_unary(LIST).future(b"") for _ in range(2)]
        eventually(lambda: len(held.begun) == 2)
        assert code_of(lambda: channel.unary_unary(LIST)(b"")) == Code.RESOURCE_EXHAUSTED
        assert code_of(lambda: channel.unary_unary(other)(b"")) == Code.OK
        held.release.set()
        assert [it.result() for it in calls] == [b"done"] * 2
        assert channel.unary_unary(LIST)(b"") == b"done"


@pytest.mark.parametrize(
    ("path", "limit"), [(WATCH, "max_streams"), (SIMULATION + "DownloadArtifact", "max_transfers")]
)
def test_streams_have_their_own_limits_and_a_cancelled_one_makes_room(tmp_path, path, limit):
    with standing_in(tmp_path, {path: endless}, **{limit: 1}) as (channel, _):
        first = channel.unary_stream(path)(b"")
        next(first)
        assert code_of(lambda: next(channel.unary_stream(path)(b""))) == Code.RESOURCE_EXHAUSTED
        first.cancel()
        eventually(lambda: code_of(lambda: next(channel.unary_stream(path)(b""))) == Code.OK)


def test_a_call_whose_caller_has_gone_does_not_wait_for_a_thread(tmp_path):
    held = Held()
    with standing_in(tmp_path, {LIST: held}, max_calls=9) as (channel, _):
        call = channel.unary_unary(LIST)
        busy = [call.future(b"busy") for _ in range(8)]
        eventually(lambda: len(held.begun) == 8)
        for _ in range(2):  # the second finds room only once the server has dropped the first
            eventually(
                lambda: code_of(lambda: call(b"gone", timeout=0.2)) == Code.DEADLINE_EXCEEDED
            )
        time.sleep(0.3)
        held.release.set()
        assert [it.result() for it in busy]
        assert call(b"last")
    assert held.begun.count(b"gone") < 2


@pytest.mark.parametrize("path", SERVER_STREAMS)
def test_a_caller_who_stops_reading_stops_the_stream(tmp_path, path):
    """Each real method is a generator, so it makes a response only when asked for one."""
    method, made = SERVER_STREAMS[path], itertools.count()
    name = method.containing_service.name
    servicer = pkgutil.resolve_name(
        f"{suite.SERVICES[name.removesuffix('Service').lower()]}:{name}"
    )
    assert inspect.isasyncgenfunction(getattr(servicer, method.name))
    counts = [0]

    async def counted(request, context):
        async for response in endless(request, context):
            counts[0] = next(made) + 1
            yield response

    with standing_in(tmp_path, {path: counted}) as (channel, _):
        stream = channel.stream_stream(path)(iter([b""]))
        next(stream)
        waiting = settled(lambda: counts[0])
        assert waiting * 2**16 < 2**23
        assert len(list(itertools.islice(stream, waiting + 10))) == waiting + 10


def test_frames_sent_faster_than_their_answers_are_read_wait_at_the_caller(tmp_path):
    path, sent = "/gridward.v1.InferenceService/StreamAssess", []

    async def echo(requests, context):
        async for request in requests:
            yield request.data

    def frames():
        while len(sent) < 2**13:
            sent.append(1)
            yield bytes(2**16)

    with standing_in(tmp_path, {path: echo}) as (channel, _):
        stream = channel.stream_stream(path)(frames())
        next(stream)
        assert settled(lambda: len(sent)) * 2**16 < 2**26


def test_a_stalled_caller_loses_its_place(tmp_path):
    path = SIMULATION + "DownloadArtifact"
    handlers, never = {path: endless, UPLOAD: reads_all}, threading.Event()
    with standing_in(tmp_path, handlers, max_transfers=1, stall_timeout_s=0.2) as (channel, _):
        stalled = channel.unary_stream(path)(b"")
        next(stalled)
        eventually(lambda: code_of(lambda: channel.stream_unary(UPLOAD)(iter([]))) == Code.OK)
        assert code_of(lambda: list(stalled)) == Code.UNAVAILABLE
        silent = channel.stream_unary(UPLOAD).future(iter(never.wait, True))
        assert "sent nothing" in silent.exception().details()
        never.set()


def test_a_stop_ends_readiness_and_endless_streams_but_lets_calls_finish(tmp_path):
    def health(service):
        answer = checks.Check(health_pb2.HealthCheckRequest(service=service))
        return answer.status == answer.SERVING

    held, health_address = Held(), f"127.0.0.1:{free_port()}"
    with (
        standing_in(tmp_path, {LIST: held, WATCH: endless}, health_address) as (channel, stop),
        grpc.insecure_channel(health_address) as to_health,
        ThreadPoolExecutor() as background,
    ):
        checks = health_pb2_grpc.HealthStub(to_health)
        in_flight, stream = channel.unary_unary(LIST).future(b""), channel.unary_stream(WATCH)(b"")
        assert next(stream)
        assert eventually(lambda: held.begun)
        assert health("ready")
        stopping = background.submit(stop)
        assert code_of(lambda: all(stream)) == Code.UNAVAILABLE
        assert (health(""), health("ready")) == (True, False)
        assert code_of(lambda: channel.unary_unary(LIST)(b"")) == Code.UNAVAILABLE
        held.release.set()
        assert in_flight.result() == b"done"
        stopping.result(15)  # well within the grace period


def test_a_call_that_outlasts_the_grace_period_is_ended(tmp_path):
    held = Held()
    with (
        standing_in(tmp_path, {LIST: held}, shutdown_grace_s=0.1) as (channel, stop),
        ThreadPoolExecutor() as background,
    ):
        in_flight = channel.unary_unary(LIST).future(b"")
        eventually(lambda: held.begun)
        background.submit(stop)
        assert in_flight.exception(30).code() == Code.UNAVAILABLE
        held.release.set()


def test_a_server_is_alive_but_not_ready_while_it_starts(tmp_path):
    address, seen = f"127.0.0.1:{free_port()}", []

    def mount(server, resources):
        with grpc.insecure_channel(address) as channel:
            for service in ("", "ready"):
                request = health_pb2.HealthCheckRequest(service=service)
                answer = health_pb2_grpc.HealthStub(channel).Check(request)
                seen.append(answer.status == answer.SERVING)
        return []

    with serving({"": mount}, Resources(Settings(home=tmp_path)), "127.0.0.1:0", address):
        assert seen == [True, False]


@pytest.fixture(scope="module")
def real(home_with_models, tmp_path_factory):
    """Every service and a worker. Gives the address."""
    copy = shutil.copytree(home_with_models.home, tmp_path_factory.mktemp("copy") / "state")
    with (
        suite.run_services(Settings(home=copy), suite.SERVICES, "127.0.0.1:0") as listening,
        suite.worker_thread(Settings(home=copy)),
    ):
        yield listening.address


def spy_on(monkeypatch, target):
    """Gives a future that is running once the target is, and then has its outcome."""
    original, outcome = pkgutil.resolve_name(target), Future()

    def spied(*arguments, **options):
        outcome.set_running_or_notify_cancel()
        try:
            outcome.set_result(original(*arguments, **options))
        except Exception as error:
            outcome.set_exception(error)
        return outcome.result()

    monkeypatch.setattr(target, spied)
    return outcome


def prediction(client):
    grid = client.simulation.import_grid("case39").name
    return lambda it: it.cascade.predict(grid, script(35), trials=500_000)


def mining(client):
    grid = client.simulation.import_grid("case39").name
    study = client.cascade.create_study(grid, StudySpec(trials=3000, suggestions=0)).result().name
    query = PatternQuery(by_type=True, max_length=10, min_support=1e-6, include_harmless=True)
    return lambda it: it.cascade.mine(study, query)


def fault(client):
    grid = client.simulation.import_grid("case118").name
    return lambda it: it.simulation.simulate_fault(grid, Fault(bus=4, duration_s=0.05), LONGEST)


def batch(client):
    dataset = client.training.get_version("margin").dataset
    frames = client.simulation.download_dataset(dataset).trajectory.frames
    windows = frames[np.tile(np.arange(8), (5000, 1))]
    return lambda it: it.inference.assess_batch("margin", windows)


@pytest.mark.parametrize(
    ("prepare", "target"),
    [
        (prediction, "gridward.cascade.simulator.Simulator.run"),
        (mining, "gridward.cascade.mining.mine"),
        (fault, "gridward.dynamics.compiled_engine.CompiledEngine.run"),
        (batch, "gridward.longterm.assessment.Assessor.assess_batch"),
    ],
)
def test_work_stops_when_its_caller_goes(real, monkeypatch, prepare, target):
    with Client(real) as client, ThreadPoolExecutor() as background:
        call = prepare(client)
        work = spy_on(monkeypatch, target)
        background.submit(call, client)
        eventually(work.running)
        client.close()
    assert isinstance(work.exception(60), CancelledError)


def test_work_stops_at_its_deadline(real, monkeypatch):
    with Client(real) as client, Client(real, timeout_s=1) as impatient:
        call = fault(client)
        work = spy_on(monkeypatch, "gridward.dynamics.simulator.simulate_fault")
        with pytest.raises(errors.UnavailableError, match="Deadline"):
            call(impatient)
    assert isinstance(work.exception(60), CancelledError)


def test_an_upload_whose_caller_goes_is_not_stored(real, monkeypatch):
    grid, gone = replace(load_case("case9"), name="abandoned"), threading.Event()
    monkeypatch.setattr(
        "gridward_services.simulation.service.parse_grid", lambda *_: gone.wait(60) and grid
    )
    work = spy_on(
        monkeypatch, "gridward_services.simulation.service.SimulationService._store_files"
    )
    with grpc.insecure_channel(real) as channel:
        call = channel.stream_unary(UPLOAD).future(iter([b""]))
        eventually(work.running)
        call.cancel()
        channel.unary_unary(LIST)(b"")  # on one connection, this arrives after the cancellation
    gone.set()
    assert isinstance(work.exception(60), CancelledError)


@pytest.mark.parametrize("study", ["curves", "remedies"])
def test_a_cancelled_job_that_runs_in_the_worker_itself_stops(real, monkeypatch, study):
    """The study is repeated without end, so only an interruption can end it."""
    target = f"gridward_services.simulation.planning_jobs.{study}"
    monkeypatch.setattr(
        target, lambda *it: [getattr(planning, study)(*it) for _ in itertools.count()]
    )
    work = spy_on(monkeypatch, target)
    with Client(real) as client:
        job = getattr(client.planning, study)(client.simulation.import_grid("case14").name)
        eventually(work.running)
        client.jobs.cancel(job.name)
    assert isinstance(work.exception(60), LeaseLostError)


def test_oversized_and_malformed_requests_are_refused(real):
    with grpc.insecure_channel(real) as channel:
        call = channel.unary_unary(LIST)
        for compression in (grpc.Compression.NoCompression, grpc.Compression.Gzip):
            oversized = call.future(bytes(MAX_MESSAGE_BYTES + 1), compression=compression)
            assert oversized.code() == Code.RESOURCE_EXHAUSTED
        assert code_of(lambda: call(b"\xff\xff")) == Code.INVALID_ARGUMENT
        assert code_of(lambda: channel.stream_unary(LIST)(iter([]))) == Code.INVALID_ARGUMENT


def test_too_many_trials_are_refused_before_any_runs(real):
    with Client(real) as client:
        grid = client.simulation.import_grid("case39").name
        with pytest.raises(TooLargeError, match="trials"):
            client.cascade.predict(grid, script(35), trials=10**6)


def test_a_full_queue_refuses_new_and_resumed_jobs_but_not_a_repeat(new_settings):
    with (
        suite.private_services(new_settings(max_queued_jobs=1), ["simulation"]) as address,
        Client(address) as client,
    ):
        grid = client.simulation.import_grid("case9").name
        first = client.planning.curves(grid, request_id="first")
        with pytest.raises(BusyError, match="queue"):
            client.planning.curves(grid)
        assert client.planning.curves(grid, request_id="first").name == first.name
        client.jobs.cancel(first.name)
        client.planning.curves(grid)
        with pytest.raises(BusyError, match="queue"):
            client.jobs.resume(first.name)


def test_a_fault_run_that_would_not_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr("gridward.dynamics.simulator.MAX_BUS_FRAMES", 9 * 60 * 20)
    with pytest.raises(TooLargeError, match="may last 20 s"):
        FaultSimulator(load_case("case9"), LONGEST)


def test_a_fault_run_in_parts_agrees_with_a_whole_one(monkeypatch):
    """Each part solves the network once more, which moves it far less than the step does."""
    simulator, event = FaultSimulator(load_case("case39")), Fault(bus=4, duration_s=0.1)
    whole = simulator.run(event).waveforms.voltage_pu
    monkeypatch.setattr(compiled_engine, "_BUS_STEPS_AT_ONCE", 5000)
    assert abs(simulator.run(event).waveforms.voltage_pu) == pytest.approx(abs(whole), abs=1e-5)


def test_a_subclass_of_an_error_crosses_as_its_parent():
    class SpecialError(errors.NotFoundError):
        pass

    assert type(from_status(to_status(SpecialError("gone")))) is errors.NotFoundError
