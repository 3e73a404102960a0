"""Whether Ray's nodes are still there. Ray's own calls hang or abort when they are not."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ray

from gridward.errors import UnavailableError

_log = logging.getLogger(__name__)
_INTERVAL_S, _RETRY_S, _CONNECT_TIMEOUT_S = 1.0, 0.5, 5.0


def node_address() -> str:
    """`host:port` of the node that this process runs on."""
    node: Any = ray._private.worker.global_worker.node
    return f"{node.node_ip_address}:{node.node_manager_port}"


def head_answers() -> bool:
    """Worth asking before any call to it."""
    return _answers(ray.get_runtime_context().gcs_address)


def has_left(address: str) -> bool:
    """Asked twice, because a node that shuts down ends its actors before it stops answering."""
    if not _answers(address):
        return True
    time.sleep(_INTERVAL_S)
    return not _answers(address)


@contextmanager
def watching_ray(on_loss: Callable[[], None]) -> Iterator[None]:
    """Calls `on_loss` if the head or our own node goes, and then raises as the block ends."""
    parts = {"head": ray.get_runtime_context().gcs_address, "node": node_address()}
    done = threading.Event()
    losses: list[str] = []

    def watch() -> None:
        while not losses and not done.wait(_INTERVAL_S):
            for part, address in parts.items():
                if not (_answers(address) or done.wait(_RETRY_S) or _answers(address)):
                    losses.append(f"Ray's {part} at {address} has gone")
                    _log.error("%s", losses[-1])
                    on_loss()

    threading.Thread(target=watch, name="ray-watch", daemon=True).start()
    try:
        yield
    finally:
        done.set()
    if losses:
        raise UnavailableError(losses[0])


def _answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_TIMEOUT_S).close()
    except OSError:
        return False
    return True
