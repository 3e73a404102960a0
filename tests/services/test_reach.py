"""No request makes a server open a file or an address that the caller names.

The file and the listener are the test's own, and the kernel reports any use of either.
"""

import ctypes
import json
import os
import select
import shutil
import socket

import grpc
import pytest

from gridward.client import Client
from gridward.grid import load_grid
from gridward.grid.archive import bundle
from gridward.grid.sources import _READERS, _case_files
from gridward.v1.simulation_pb2 import UploadGridRequest
from gridward_services import suite
from gridward_services.runtime.settings import Settings
from tests.support.access import every_rpc, request_of

IN_OPEN, IN_CREATE = 0x20, 0x100


class Bait:
    """A real grid file in a watched folder, and a listener on loopback."""

    def __init__(self, folder):
        self.file = shutil.copy(_case_files()["case9"], folder / "private.m")
        self.listener, libc = socket.create_server(("127.0.0.1", 0)), ctypes.CDLL(None)
        self.events = libc.inotify_init()
        libc.inotify_add_watch(self.events, bytes(folder), IN_OPEN | IN_CREATE)
        address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        climbing = "../" * 12 + str(self.file.with_suffix(""))
        self.names = [str(self.file), climbing, address, f"http://{address}/a.m"]

    def touched(self):
        return select.select([self.events, self.listener], [], [], 0)[0]


@pytest.fixture
def bait(tmp_path):
    bait = Bait(tmp_path)
    with bait.listener:
        yield bait
        assert not bait.touched()
        load_grid(bait.file)
        socket.create_connection(bait.listener.getsockname()).close()
        assert len(bait.touched()) == 2  # so both would have told
    os.close(bait.events)


@pytest.fixture(scope="module")
def address(home_with_models, tmp_path_factory):
    copy = shutil.copytree(home_with_models.home, tmp_path_factory.mktemp("copy") / "state")
    with suite.run_services(Settings(home=copy), suite.SERVICES, "127.0.0.1:0") as listening:
        yield listening.address


def text_fields(message, within=()):
    """The path of fields to each text, at any depth."""
    for field in message.fields:
        if field.type in (field.TYPE_STRING, field.TYPE_BYTES):
            yield (*within, field)
        elif field.message_type and field not in within:
            yield from text_fields(field.message_type, (*within, field))


def put(message, path, text):
    field, *rest = path
    value = text.encode() if field.type == field.TYPE_BYTES else text
    target = getattr(message, field.name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        target[text] = text if rest[0].name == "value" else target[text]
    elif rest:
        put(target.add() if field.is_repeated else target, rest, text)
    elif field.is_repeated:
        target[:] = [value]
    else:
        setattr(message, field.name, value)


def send(channel, path, request):
    """Gives the status of the first response."""
    call = channel.stream_stream(path)(iter([request.SerializeToString()]), timeout=60)
    try:
        next(call, None)
        return grpc.StatusCode.OK
    except grpc.RpcError as error:
        return error.code()
    finally:
        call.cancel()


def test_no_text_of_any_request(address, bait):
    with Client(address) as client:
        model = client.training.get_version("margin")
    sound = {"grid": model.grid, "source": model.grid, "model": "margin", "dataset": model.dataset}
    fields = [
        (path, method, field)
        for path, method in every_rpc().items()
        for field in text_fields(method.input_type)
    ]
    assert len(fields) > 100
    with grpc.insecure_channel(address) as channel:
        for path, method, field in fields:
            others = {
                name: it for name, it in sound.items() if name in method.input_type.fields_by_name
            }
            for name in bait.names:
                put(request := request_of(method, **others), field, name)
                where = path, [it.name for it in field], name
                assert send(channel, path, request) != grpc.StatusCode.INTERNAL, where
                assert not bait.touched(), where


def test_no_reference_inside_an_uploaded_file(address, bait):
    def files(name):
        table = {"_module": "pandas.core.frame", "_class": "DataFrame", "_object": name}
        entity = f'<!DOCTYPE a [<!ENTITY b SYSTEM "{name}">]><a>&b;</a>'
        included = f'<a xmlns:i="http://www.w3.org/2001/XInclude"><i:include href="{name}"/></a>'
        yield from ((f"a{suffix}", name.encode()) for suffix in _READERS)
        yield "a.json", json.dumps({"_class": "pandapowerNet", "_object": {"bus": table}}).encode()
        yield "a.m", f"function mpc = a\nmpc = load('{name}');\nrun('{name}');".encode()
        yield from (("a.xml", it.encode()) for it in (entity, included))
        yield "a.zip", bundle([(f"{name}.xml", b"<a/>")])

    with grpc.insecure_channel(address) as channel:
        for filename, data in (it for name in bait.names for it in files(name)):
            request = UploadGridRequest(filename=filename, data=data)
            code = send(channel, "/gridward.v1.SimulationService/UploadGrid", request)
            assert code == grpc.StatusCode.INVALID_ARGUMENT, data
