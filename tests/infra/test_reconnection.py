"""An autoscaler's new pods get load only if callers reconnect."""

import threading

import grpc
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc

from gridward_services import suite
from gridward_services.runtime import server
from gridward_services.runtime.settings import Settings
from tests.support.servers import eventually


def test_new_calls_move_to_a_new_connection_while_a_stream_keeps_the_old(tmp_path, monkeypatch):
    age = "grpc.max_connection_age_ms"
    monkeypatch.setattr(
        server, "_OPTIONS", [(k, 200 if k == age else v) for k, v in server._OPTIONS]
    )
    with (
        suite.run_services(Settings(home=tmp_path), ["simulation"], "127.0.0.1:0") as listening,
        grpc.insecure_channel(listening.address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        health, request = health_pb2_grpc.HealthStub(channel), health_pb2.HealthCheckRequest()
        stream, ended, seen = health.Watch(request), threading.Event(), set()
        stream.add_callback(ended.set)
        next(stream)

        def connections_so_far():
            health.Check(request)
            opened = [it for it in psutil.Process().net_connections() if it.raddr]
            seen.update(
                it.laddr for it in opened if listening.address.endswith(f":{it.raddr.port}")
            )
            return len(seen)

        eventually(lambda: connections_so_far() >= 4, timeout_s=20)
        assert not ended.is_set()
        stream.cancel()
