"""Authentication and roles, on servers of the tests' own."""

from contextlib import ExitStack, contextmanager
from dataclasses import replace

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from gridward.client import Client, Credentials
from gridward.client.channels import open_channel
from gridward.errors import (
    InvalidInputError,
    PermissionDeniedError,
    UnauthenticatedError,
    UnavailableError,
)
from gridward_services import suite
from gridward_services.runtime import rules
from gridward_services.runtime.principals import Role, new_token, remove_principal
from gridward_services.runtime.settings import Settings
from gridward_services.runtime.tls import credentials_for
from tests.support.access import Keys, every_rpc
from tests.support.commands import run, run_json

RPCS = every_rpc()
Code = grpc.StatusCode
# Stated here again, so that a slip in a proto cannot hide. Every other method only reads.
WRITES = {
    "PromoteModel": {"promote"},
    "RollbackModel": {"promote"},
    "UpdateRecoveryModel": {"promote", "run"},
    "AcknowledgeAlarm": {"acknowledge"},
}
STORING = ("Import", "Upload", "Update", "Cancel", "Delete", "Create", "Resume")


def roles_of(method):
    starts_a_job = method.output_type.name == "Operation" and "Operation" not in method.name
    runs = starts_a_job or method.name.startswith(STORING)
    return WRITES.get(method.name, {"run" if runs else "read"})


@contextmanager
def served(folder, services=suite.SERVICES, **values):
    settings = Settings(home=folder / "state", **values)
    with suite.run_services(settings, services, "127.0.0.1:0", "127.0.0.1:0") as listening:
        yield listening


def codes(address, credentials, paths=RPCS):
    """How each method answers an empty request. A stream is followed to its first response."""
    found = {}
    with open_channel(address, credentials, []) as channel:
        for path in paths:
            call = channel.stream_stream(path)(iter([b""]), timeout=30)
            try:
                next(call, None)
                found[path] = Code.OK
            except grpc.RpcError as error:
                found[path] = error.code()
            call.cancel()
    return found


@pytest.fixture
def keys(tmp_path):
    return Keys(tmp_path)


@pytest.fixture(scope="module", params=["tokens", "mutual TLS", "tokens in clear on loopback"])
def guarded(request, tmp_path_factory):
    """A server of every service, its keys, and a function that makes credentials for it."""
    keys = Keys(tmp_path_factory.mktemp("keys"))
    values, grant = {
        "tokens": (keys.server_settings(), keys.with_token),
        "mutual TLS": (keys.server_settings(mutual=True), keys.with_certificate),
        "tokens in clear on loopback": (
            {"access_file": keys.access_file},
            lambda *it: replace(keys.with_token(*it), ca_file=None),
        ),
    }[request.param]
    with served(keys.folder, **values) as listening:
        yield listening, keys, grant


def test_every_rpc_refuses_a_missing_or_wrong_credential(guarded, tmp_path):
    (address, *_), keys, grant = guarded
    good = grant("known")
    assert len(RPCS) > 50
    assert {Code.UNAUTHENTICATED, Code.UNAVAILABLE}.isdisjoint(codes(address, good).values())
    if good.token:
        unknown = [replace(good, token=it) for it in ("", new_token(), good.token[:-1])]
        strangers = []
    else:
        unknown = [keys.with_certificate("unlisted", ()), replace(good, token=new_token())]
        forged = replace(Keys(tmp_path).with_certificate("known"), ca_file=keys.ca_file)
        strangers = [Credentials(ca_file=keys.ca_file), forged, Credentials()]
    for credentials in unknown:
        assert set(codes(address, credentials).values()) == {Code.UNAUTHENTICATED}
    for credentials in strangers:  # the handshake fails
        assert set(codes(address, credentials).values()) == {Code.UNAVAILABLE}


@pytest.mark.parametrize("lacking", Role)
def test_a_principal_is_refused_exactly_the_rpcs_of_the_role_that_it_lacks(guarded, lacking):
    (address, *_), _, grant = guarded
    answers = codes(address, grant(f"no-{lacking}", set(Role) - {lacking}))
    refused = {path for path, code in answers.items() if code == Code.PERMISSION_DENIED}
    assert refused == {path for path, method in RPCS.items() if lacking in roles_of(method)}


def test_health_needs_no_credential_and_its_port_serves_nothing_else(guarded):
    (_, health_address, _), _, _ = guarded
    with grpc.insecure_channel(health_address) as channel:
        for service in ("", "ready"):
            request = health_pb2.HealthCheckRequest(service=service)
            answer = health_pb2_grpc.HealthStub(channel).Check(request)
            assert answer.status == answer.SERVING
    ours = [it for it in RPCS if "reflection" not in it]
    assert set(codes(health_address, Credentials(), ours).values()) == {Code.UNIMPLEMENTED}


def test_services_in_one_process_reach_each_other_without_a_credential(guarded):
    (address, *_), _, grant = guarded
    with Client(address, credentials=grant("planner")) as client:
        grid = client.simulation.import_grid("case39").name
        assert client.cascade.create_study(grid).state == "queued"


def test_a_method_that_declares_no_role_is_refused():
    for path in ("/grpc.health.v1.Health/List", "/gridward.v1.JobService/Unknown"):
        with pytest.raises(PermissionDeniedError, match="declares no role"):
            rules.rule_for(path)


def test_a_service_needs_its_own_credential_to_call_another(keys, tmp_path):
    values, token_file = keys.server_settings(), tmp_path / "token"
    token_file.write_text(new_token())
    with ExitStack() as stack:
        simulation, *_ = stack.enter_context(served(tmp_path, ["simulation"], **values))
        values |= {"simulation_address": simulation, "tls_ca_file": keys.ca_file}
        cascade, *_ = stack.enter_context(
            served(tmp_path, ["cascade"], token_file=token_file, **values)
        )
        client = stack.enter_context(
            Client(simulation, cascade=cascade, credentials=keys.with_token("planner"))
        )
        grid = client.simulation.import_grid("case39").name
        with pytest.raises(UnavailableError, match="refused this service's own credential"):
            client.cascade.create_study(grid)
        token_file.write_text(keys.with_token("cascade", ["read"]).token + "\r\n")
        assert client.cascade.create_study(grid).state == "queued"


def test_a_changed_access_file_takes_effect_at_once_and_ends_open_streams(keys, tmp_path):
    with (
        served(tmp_path, ["inference"], **keys.server_settings()) as (address, *_),
        Client(address, credentials=keys.with_token("ems")) as client,
    ):
        assert client.alarms.monitors() == []
        intact = keys.access_file.read_text()
        keys.access_file.write_text(intact + "[")
        with pytest.raises(UnavailableError, match="access file"):
            client.alarms.monitors()
        keys.access_file.write_text(intact)
        with open_channel(address, keys.with_token("watcher"), []) as channel:
            stream = channel.unary_stream("/gridward.v1.InferenceService/WatchAlarms")(b"")
            next(stream)
            remove_principal(keys.access_file, "watcher")
            with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
                list(stream)
        remove_principal(keys.access_file, "ems")
        with pytest.raises(UnauthenticatedError):
            client.alarms.monitors()


def test_a_renewed_certificate_needs_no_restart(keys, tmp_path):
    def answer(credentials):
        [code] = codes(address, credentials, ["/gridward.v1.SimulationService/ListGrids"]).values()
        return code

    old, values = keys.with_token("planner"), keys.server_settings()
    (tmp_path / "new").mkdir()
    successor = Keys(tmp_path / "new")
    renewed, new = successor.server_settings(), replace(old, ca_file=successor.ca_file)
    with served(tmp_path, ["simulation"], **values) as (address, *_):
        renewed["tls_cert_file"].replace(values["tls_cert_file"])
        assert (answer(old), answer(new)) == (Code.OK, Code.UNAVAILABLE)  # the key is still old
        renewed["tls_key_file"].replace(values["tls_key_file"])
        assert (answer(old), answer(new)) == (Code.UNAVAILABLE, Code.OK)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1"])
@pytest.mark.parametrize("missing", ["tls_cert_file tls_key_file", "access_file"])
def test_beyond_loopback_a_server_needs_tls_and_authentication(keys, host, missing):
    address, values = f"[{host}]:7410" if ":" in host else f"{host}:7410", keys.server_settings()
    assert credentials_for(address, Settings(**values))
    with pytest.raises(InvalidInputError, match="not a loopback address"):
        credentials_for(address, Settings(**values | dict.fromkeys(missing.split())))


@pytest.mark.parametrize(
    ("address", "kind"),
    [
        ("127.0.0.1:1", "insecure"),
        ("[::1]:1", "insecure"),
        ("localhost:1", "insecure"),
        ("unix:/tmp/socket", "insecure"),
        ("192.0.2.1:1", "secure"),
        ("0.0.0.0:1", "secure"),
        ("127.0.0.1.example.test:1", "secure"),
        ("localhost.example.test:1", "secure"),
        ("ipv4:192.0.2.1:1,127.0.0.1:1", "secure"),
        ("dns://192.0.2.1/localhost:1", "secure"),
    ],
)
def test_only_loopback_and_socket_files_are_reached_in_clear(address, kind, monkeypatch):
    """No channel is opened."""
    monkeypatch.setattr(grpc, "insecure_channel", lambda *_: "insecure")
    monkeypatch.setattr(grpc, "secure_channel", lambda *_: "secure")
    monkeypatch.setattr(grpc, "intercept_channel", lambda channel, _: channel)
    assert open_channel(address, Credentials(token=new_token()), []) == kind


def test_commands_make_a_token_and_present_it(keys, tmp_path, monkeypatch):
    added = run("access", "add", "ana", "--role", "Read", "--file", keys.access_file)
    token = added.stdout.strip()
    assert token not in keys.access_file.read_text()
    assert run_json("access", "list", "--file", keys.access_file)["principals"] == [
        {"name": "ana", "roles": ["read"], "certificate": None}
    ]
    with served(tmp_path, ["simulation"], **keys.server_settings()) as (address, *_):
        monkeypatch.setenv("GRIDWARD_TLS_CA_FILE", str(keys.ca_file))
        assert "needs a token" in run("jobs", "list", "--server", address).stderr
        monkeypatch.setenv("GRIDWARD_TOKEN", token)
        assert run("jobs", "list", "--server", address).exit_code == 0
        assert "the role run" in run("jobs", "cancel", "operations/1", "--server", address).stderr
        assert run("access", "remove", "ana", "--file", keys.access_file).exit_code == 0
        assert "not know" in run("jobs", "list", "--server", address).stderr


def test_private_services_ignore_a_deployments_variables(tmp_path, monkeypatch):
    for name in ("TLS_CERT", "TLS_KEY", "TLS_CA", "TLS_CLIENT_CA", "ACCESS", "TOKEN"):
        monkeypatch.setenv(f"GRIDWARD_{name}_FILE", str(tmp_path / "absent"))
    monkeypatch.setenv("GRIDWARD_HOME", str(tmp_path))
    assert run_json("audit") == {"records": []}
