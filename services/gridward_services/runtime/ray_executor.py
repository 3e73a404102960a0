"""Shards on Ray actors. Import this only through `local_ray`, which prepares Ray's environment."""

import itertools
import logging
import secrets
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from gridward.errors import UnavailableError
from gridward.parallel import Runner, RunnerFactory
from gridward_services.runtime.executor import Pool, fair_share
from gridward_services.runtime.ray_nodes import has_left, head_answers, node_address

_log = logging.getLogger(__name__)
_CHECK_INTERVAL_S, _SHARE_INTERVAL_S = 0.1, 1.0


class RunnerHost:
    """An actor's body. The runner is made at the first task, so that its errors keep their type."""

    def __init__(self, factory: RunnerFactory) -> None:
        self._factory = factory

    @cached_property
    def _runner(self) -> Runner:
        return self._factory()

    def node(self) -> str:
        return node_address()

    def run(self, task: Any) -> bytes:
        return self._runner(task)


class RayExecutor:
    """One actor a CPU, for as long as the job lasts. Jobs that run at once share the CPUs."""

    @contextmanager
    def pool(
        self, factory: RunnerFactory, *, prefer_gpu: bool, check: Callable[[], None]
    ) -> Iterator[Pool]:
        try:
            with closing(_Team(factory, prefer_gpu, check)) as team:
                yield team.run
        except RayError as error:
            raise UnavailableError(f"Ray is unavailable: {error}") from error


@dataclass(eq=False)
class _Actor:
    handle: Any
    call: Any
    """What it is working on, if anything. The first call asks where it runs."""
    task: int | None = None
    """None if nobody waits for the call's result."""
    node: str = ""


class _Team:
    """One job's actors. Only one that has started gets a task, so none waits for a busy CPU."""

    def __init__(self, factory: RunnerFactory, prefer_gpu: bool, check: Callable[[], None]) -> None:
        self._factory, self._on_gpu, self._check = ray.put(factory), prefer_gpu, check
        self._host: Any = ray.remote(RunnerHost)
        self._name = f"{time.time_ns()}-{secrets.token_hex(4)}"  # older jobs sort first
        self._serials = itertools.count()
        self._actors: list[_Actor] = []
        self._share, self._shared_at_s = 0, 0.0
        self._moved: set[int] = set()
        self._done_by_node: Counter[str] = Counter()

    def run(self, tasks: Mapping[int, Any]) -> Generator[tuple[int, bytes], None, None]:
        for actor in self._actors:
            actor.task = None  # left from a run that was closed early
        waiting, unfinished, self._shared_at_s = deque(tasks), len(tasks), -_SHARE_INTERVAL_S
        while unfinished:
            self._check()
            self._resize(unfinished)
            self._hand_out(tasks, waiting)
            busy = {it.call: it for it in self._actors if it.call}
            for call in ray.wait(list(busy), timeout=_CHECK_INTERVAL_S)[0]:
                if finished := self._collect(busy[call], waiting):
                    unfinished -= 1
                    if len(self._actors) <= self._share:  # it works while the result is stored
                        self._hand_out(tasks, waiting)
                    yield finished

    def close(self) -> None:
        self._dismiss(self._actors)
        if self._done_by_node:
            counts = ", ".join(f"{count} on {node}" for node, count in self._done_by_node.items())
            _log.info("shards by Ray node: %s", counts)

    def _resize(self, unfinished: int) -> None:
        if time.monotonic() - self._shared_at_s >= _SHARE_INTERVAL_S:
            if not head_answers():  # a call would hang, and the job could not be handed back
                time.sleep(_CHECK_INTERVAL_S)
                return
            self._share = self._present_share(max(unfinished, len(self._actors)))
            self._shared_at_s = time.monotonic()
        if (excess := len(self._actors) - self._share) > 0:
            spare = sorted((it for it in self._actors if it.task is None), key=lambda it: it.node)
            self._dismiss(spare[:excess])  # first those that have yet to start
        for _ in range(len(self._actors), min(self._share, unfinished)):
            handle = self._host.options(**self._options()).remote(self._factory)
            self._actors.append(_Actor(handle, handle.node.remote()))

    def _present_share(self, wanted: int) -> int:
        resources = ray.cluster_resources()
        if self._on_gpu and resources.get("GPU", 0) < 1:  # or it would wait for ever
            self._on_gpu = False
            self._dismiss([it for it in self._actors if not it.node])
        if self._on_gpu:
            return 1
        if not (cpus := int(resources.get("CPU", 0))) and not self._actors:
            _log.warning("the Ray cluster has no CPUs; waiting for a node to join")
        names = ray.util.list_named_actors()  # started or not, and none of a dead worker's
        asked = Counter(str(name).partition("/")[0] for name in names)
        return fair_share(cpus, {**asked, self._name: wanted}, self._name)

    def _options(self) -> dict[str, Any]:
        if self._on_gpu:
            return {"num_cpus": 0, "num_gpus": 1}  # a GPU node offers no CPUs, so no shard takes it
        return {"num_cpus": 1, "name": f"{self._name}/{next(self._serials)}"}

    def _hand_out(self, tasks: Mapping[int, Any], waiting: deque[int]) -> None:
        for actor in self._actors:
            if waiting and not actor.call:
                actor.task = waiting.popleft()
                actor.call = actor.handle.run.remote(tasks[actor.task])

    def _collect(self, actor: _Actor, waiting: deque[int]) -> tuple[int, bytes] | None:
        call, task, actor.call, actor.task = actor.call, actor.task, None, None
        if actor.node and task is None:
            return None
        try:
            result = ray.get(call)
        except RayTaskError as error:
            raise error.cause from error
        except RayError as error:
            # A node that is drained costs only its shards. Twice, and the shard may be the cause.
            if task is None or task in self._moved or not has_left(actor.node):
                raise UnavailableError("a Ray actor died; it may have run out of memory") from error
            _log.warning("Ray node %s has left; shard %d runs again", actor.node, task)
            self._moved.add(task)
            waiting.appendleft(task)
            self._dismiss([it for it in self._actors if it.node == actor.node and it.task is None])
            return None
        if task is None:
            actor.node = result
            return None
        self._done_by_node[actor.node] += 1
        return task, result

    def _dismiss(self, actors: list[_Actor]) -> None:
        for actor in actors:
            ray.kill(actor.handle)  # `ray.cancel` does not interrupt a running method
        self._actors = [it for it in self._actors if it not in actors]
