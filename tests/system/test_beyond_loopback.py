"""A server on every address, in a network namespace that has no way out."""

import json
import subprocess
import sys

from gridward_services.runtime.settings import Settings
from tests.support.access import Keys
from tests.support.commands import GRIDWARD, environment
from tests.support.servers import tool

HOST = "192.0.2.1"
INSIDE = f"""
import json, subprocess, sys
import grpc
from gridward.client import Client, Credentials
from gridward.errors import GridwardError

def answer(**credentials):
    with Client("{HOST}:7410", credentials=Credentials(**credentials)) as client:
        try:
            return list(client.simulation.list_grids())
        except GridwardError as error:
            return error.reason

command, ca_file, token = sys.argv[1:]
serve = [command, "serve", "simulation", "--host", "0.0.0.0"]
with subprocess.Popen(serve, stdout=subprocess.PIPE) as server:
    try:
        server.stdout.readline()
        found = [answer(ca_file=ca_file, token=token), answer(ca_file=ca_file), answer(token=token)]
        with grpc.insecure_channel("{HOST}:7410", [("grpc.enable_http_proxy", 0)]) as plain:
            call = plain.unary_unary("/gridward.v1.SimulationService/ListGrids")
            found.append(call.future(b"").code().name)
    finally:
        server.terminate()
print(json.dumps([*found, server.returncode]))
"""


def test_it_answers_only_over_tls_to_a_known_token_and_stops_cleanly(tmp_path):
    keys, ip = Keys(tmp_path), tool("ip")
    cert_file, key_file = keys.issue(HOST)
    settings = Settings(
        home=tmp_path, tls_cert_file=cert_file, tls_key_file=key_file, access_file=keys.access_file
    )
    isolated = [tool("unshare"), "--map-root-user", "--net", "sh", "-c"]
    isolated += [f'{ip} link set lo up && {ip} address add {HOST} dev lo && exec "$@"', "sh"]
    inside = [sys.executable, "-c", INSIDE, GRIDWARD, keys.ca_file, keys.with_token("ana").token]
    printed = subprocess.check_output([*isolated, *inside], env=environment(settings))
    assert json.loads(printed) == [[], "UNAUTHENTICATED", "UNAVAILABLE", "UNAVAILABLE", 0]
