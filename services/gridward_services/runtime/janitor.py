"""A small process that clears up after a private Ray whose worker was killed.

Most of Ray dies with the worker. Its agents would stay for a minute, trying to report that, and
its folder for good.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def janitor(folder: str) -> Iterator[None]:
    """If this process dies in the block, end its present descendants and delete the folder."""
    pids = [str(it.pid) for it in psutil.Process().children(recursive=True)]
    command = [sys.executable, "-P", "-m", __name__, folder, *pids]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as process:
        try:
            yield
        finally:
            process.kill()


def _main(folder: str, *pids: str) -> None:
    processes = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            processes.append(psutil.Process(int(pid)))  # which will notice if the id is reused
    sys.stdin.read()  # until the worker's end of the pipe closes
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _main(*sys.argv[1:])
