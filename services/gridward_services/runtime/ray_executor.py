"""Shards on Ray actors. Import this only through `local_ray`, which prepares Ray's environment."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import ray
from ray.exceptions import RayActorError, RayTaskError

from gridward.errors import UnavailableError
from gridward.parallel import Runner, RunnerFactory
from gridward_services.runtime.executor import Pool

_CHECK_INTERVAL_S = 0.1


class RunnerHost:
    """An actor's body. The runner is made at the first task, so that its errors keep their type."""

    def __init__(self, factory: RunnerFactory) -> None:
        self._factory = factory

    @cached_property
    def _runner(self) -> Runner:
        return self._factory()

    def run(self, task: Any) -> bytes:
        return self._runner(task)


class RayExecutor:
    """Up to one actor a CPU, for as long as the job lasts: idle ones would starve the next job."""

    @contextmanager
    def pool(
        self, factory: RunnerFactory, *, prefer_gpu: bool, check: Callable[[], None]
    ) -> Iterator[Pool]:
        resources = ray.cluster_resources()
        # Asking for a GPU that is not there would wait for ever.
        gpus = int(prefer_gpu and resources.get("GPU", 0) >= 1)
        host: Any = ray.remote(num_cpus=1, num_gpus=gpus)(RunnerHost)
        shared_factory = ray.put(factory)
        actors: list[Any] = []

        def run(tasks: Mapping[int, Any]) -> Generator[tuple[int, bytes], None, None]:
            wanted = min(len(tasks), int(resources["CPU"]))
            actors.extend(host.remote(shared_factory) for _ in range(len(actors), wanted))
            return _run(actors, check, tasks)

        try:
            yield run
        finally:
            for actor in actors:
                ray.kill(actor)  # `ray.cancel` does not interrupt a running method


def _run(
    actors: list[Any], check: Callable[[], None], tasks: Mapping[int, Any]
) -> Generator[tuple[int, bytes], None, None]:
    waiting, running = iter(tasks.items()), {}

    def hand_out(actor: Any) -> None:
        if item := next(waiting, None):
            running[actor.run.remote(item[1])] = (item[0], actor)

    for actor in actors:
        hand_out(actor)
    while running:
        check()
        for ready in ray.wait(list(running), timeout=_CHECK_INTERVAL_S)[0]:
            number, actor = running.pop(ready)
            result = _result(ready)
            hand_out(actor)
            yield number, result


def _result(ready: Any) -> bytes:
    try:
        result: bytes = ray.get(ready)
    except RayTaskError as error:
        raise error.cause from error
    except RayActorError as error:
        raise UnavailableError("a Ray actor died; it may have run out of memory") from error
    return result
