"""Where shards run."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from gridward.parallel import RunnerFactory, on_threads

Pool = Callable[[Mapping[int, Any]], Generator[tuple[int, bytes], None, None]]
"""Runs numbered tasks, and yields each number and result as it is ready."""


class Executor(Protocol):
    """Gives a job its runners, and takes them away again."""

    def pool(
        self, factory: RunnerFactory, *, prefer_gpu: bool, check: Callable[[], None]
    ) -> AbstractContextManager[Pool]:
        """`check` is called often, and raises to stop the work."""


@dataclass(frozen=True)
class InProcessExecutor:
    """Runners on threads: by default, one for each core. It stops between tasks."""

    threads: int | None = None

    @contextmanager
    def pool(
        self, factory: RunnerFactory, *, prefer_gpu: bool, check: Callable[[], None]
    ) -> Iterator[Pool]:
        def run(tasks: Mapping[int, Any]) -> Generator[tuple[int, bytes], None, None]:
            with closing(run_tasks(list(tasks.values()))) as results:
                for number in tasks:
                    check()
                    yield number, next(results)

        with on_threads(factory, 1 if prefer_gpu else self.threads) as run_tasks:
            yield run


def fair_share(cpus: int, asked: Mapping[str, int], job: str) -> int:
    """A job's CPUs, when they are dealt one at a time to each job that asks for more.

    It is at least 1, so that a job with no CPU yet still shows that it wants one.
    """
    turns = sorted(
        (turn, name) for name, count in asked.items() for turn in range(min(count, cpus))
    )
    return max(1, sum(name == job for _, name in turns[:cpus]))
