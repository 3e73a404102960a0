"""Real failures, in which no secret may show: in an error, its traceback, a log or a stored job."""

import logging
import traceback
from contextlib import contextmanager, suppress
from dataclasses import replace

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridward.client import Client, Credentials
from gridward.errors import GridwardError, InvalidInputError
from gridward_services import suite
from gridward_services.runtime.artifacts import Artifacts
from gridward_services.runtime.database import Database
from gridward_services.runtime.principals import _parsed, read_principals
from gridward_services.runtime.settings import Settings
from tests.support.access import Keys
from tests.support.commands import run
from tests.support.servers import free_port

SECRET = "hunter2" + "xyzzy"  # in two parts, because a traceback shows lines of source


@pytest.fixture(autouse=True)
def silent_logs(caplog, capfd):
    caplog.set_level(logging.DEBUG)
    yield
    logged = "".join(map(caplog.handler.format, caplog.get_records("call")))
    assert SECRET not in logged + "".join(capfd.readouterr())


@contextmanager
def fails_without_it(cause):
    with pytest.raises(GridwardError, match=cause) as caught:
        yield
    assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://nobody:{secret}@127.0.0.1:{port}/postgres",
        "postgresql://gridward:{secret}@127.0.0.1:{port}/absent",
        "postgresql://nobody@127.0.0.1:{port}/postgres?password={secret}",
        "postgresql://gridward:{secret}@127.0.0.1:port/postgres",
        "postgresql://gridward:a@{secret}@127.0.0.1:{port}/postgres?hostaddr=127.0.0.1",
        "postgresql://gridward:a@127.0.0.1:{port}/{secret}@127.0.0.1/postgres",
        "postgresql://127.0.0.1:{secret}/postgres",
        "mysql://gridward:{secret}@127.0.0.1:{port}/postgres",
    ],
)
def test_a_wrong_database_url(postgres, url):
    settings = Settings(database_url=url.format(secret=SECRET, port=postgres.port))
    assert SECRET not in repr(settings)
    with fails_without_it("database|DATABASE"):
        Database(settings)


@pytest.mark.parametrize("endpoint", ["{}", f"key:{SECRET}@{{}}", f"http://key:{SECRET}@{{}}"])
def test_a_wrong_s3_key_or_endpoint(minio, endpoint):
    values = minio.new_settings() | {"s3_secret_key": SECRET}
    values["s3_endpoint"] = endpoint.format(values["s3_endpoint"])
    with fails_without_it("refused|S3_ENDPOINT"):
        Artifacts.open(Settings(**values))


def test_stores_that_fail_under_a_job_and_a_call(postgres, minio, tmp_path, monkeypatch):
    plain_url = postgres.new_settings()["database_url"]
    values = minio.new_settings() | {"database_url": plain_url.replace("@", f":{SECRET}@")}
    settings = Settings(home=tmp_path, job_max_failures=1, **values)

    def crash(job):
        with job.database.read() as connection:
            connection.exec_driver_sql("SELECT * FROM absent")

    with suite.private_services(settings, ["simulation"]) as address, Client(address) as client:
        job = client.planning.curves(client.simulation.import_grid("case9").name)
        monkeypatch.setattr(suite, "handler_for", lambda kind: crash)
        with suite.worker_thread(settings), fails_without_it("crashed"):
            job.result()
        with psycopg.connect(plain_url, autocommit=True) as connection:
            connection.execute("DROP TABLE grids")
        with fails_without_it("internal error"):
            list(client.simulation.list_grids())


@pytest.mark.parametrize(
    "credentials",
    [
        {"token": SECRET},
        {"token": f"{SECRET}\n{SECRET}"},
        {"token": f"{SECRET}é"},
        {"token_file": SECRET},
        {"token": SECRET, "token_file": SECRET},
    ],
)
def test_a_wrong_token(tmp_path, credentials):
    settings = Settings(home=tmp_path, access_file=Keys(tmp_path).access_file)
    assert SECRET not in repr(Credentials(**credentials))
    with (
        suite.run_services(settings, ["simulation"], "127.0.0.1:0") as (address, *_),
        Client(address, credentials=Credentials(**credentials)) as client,
    ):
        with fails_without_it("token"):
            list(client.simulation.list_grids())
        with fails_without_it("token"):
            client.simulation.download("any")


def test_a_secret_in_the_wrong_place(tmp_path):
    keys = Keys(tmp_path)
    good, other = keys.with_certificate("ana"), keys.with_certificate("ben")
    keys.access_file.write_text(f'[[principals]]\nname="a"\nroles=[]\ntoken_sha256="{SECRET}"')
    with fails_without_it("principals, 1, token_sha256"):
        read_principals(keys.access_file)
    with fails_without_it("TLS key"):
        replace(good, key_file=SECRET).key_and_chain()
    with fails_without_it("not a PEM certificate and its"):
        replace(good, key_file=other.key_file).key_and_chain()


@given(st.binary() | st.text('[]principals="{},.\n1').map(str.encode))
def test_any_access_file_gives_principals_or_a_clear_error(content):
    with suppress(InvalidInputError):
        assert isinstance(_parsed(content), tuple)


def test_an_access_file_as_an_editor_saves_it(tmp_path):
    keys = Keys(tmp_path)
    keys.with_token("ana")
    wanted, text = read_principals(keys.access_file), keys.access_file.read_text()
    keys.access_file.write_text(f"# Ours\n\n{text}", "utf-8-sig", newline="\r\n")
    assert read_principals(keys.access_file) == wanted
    assert (
        "share a name"
        in run("access", "add", "ana", "--role", "run", "--file", keys.access_file).stderr
    )


def test_a_misspelt_option_of_the_database_url_is_named_without_the_password(tmp_path):
    url = f"postgresql://gridward:sesame@127.0.0.1:{free_port()}/gridward?sslmod=require"
    with pytest.raises(InvalidInputError, match='invalid connection option "sslmod"') as raised:
        Database(Settings(home=tmp_path, database_url=url))
    assert "sesame" not in str(raised.value)
