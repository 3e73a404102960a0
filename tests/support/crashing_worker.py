"""A worker whose jobs have one task, their input. The task `crash` reads a null pointer.

It runs on Ray, or with `--in-process` on a thread of its own.
"""

import ctypes
import resource
import signal
import sys
import threading

from google.protobuf.wrappers_pb2 import BytesValue

from gridward_services import suite
from gridward_services.runtime.settings import Settings


def runner(task):
    return ctypes.string_at(0) if task == b"crash" else task


def handle(job):
    with job.shards(lambda: runner) as run:
        [result] = run([BytesValue.FromString(job.input).value])
    job.succeed(lambda connection: BytesValue(value=result))


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    suite.handler_for, settings = lambda kind: handle, Settings.from_environment()
    if "--in-process" in sys.argv:
        with suite.worker_thread(settings):
            signal.pause()
    else:
        suite.work_on_ray(settings, threading.Event())
