"""Where shards run. A runner is made once in each process, and turns a task into bytes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

Runner = Callable[[Any], bytes]
RunnerFactory = Callable[[], Runner]
"""It is pickled to reach an actor, so it is a class or function, or a `partial` of one."""
Pool = Callable[[Mapping[int, Any]], Iterator[tuple[int, bytes]]]
"""Runs numbered tasks, and yields each number and result as it is ready."""


class Executor(Protocol):
    """Gives a job its runners, and takes them away again."""

    def pool(
        self, factory: RunnerFactory, *, most: int, prefer_gpu: bool, check: Callable[[], None]
    ) -> AbstractContextManager[Pool]:
        """Up to `most` runners. `check` is called often, and raises to stop the work."""


class InProcessExecutor:
    """One runner, in the calling thread. It stops between tasks."""

    @contextmanager
    def pool(
        self, factory: RunnerFactory, *, most: int, prefer_gpu: bool, check: Callable[[], None]
    ) -> Iterator[Pool]:
        runner = factory()

        def run(tasks: Mapping[int, Any]) -> Iterator[tuple[int, bytes]]:
            for number, task in tasks.items():
                check()
                yield number, runner(task)

        yield run
