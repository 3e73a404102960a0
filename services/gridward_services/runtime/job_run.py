"""What a job's handler works with."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from google.protobuf.message import Message
from sqlalchemy import Connection

from gridward_services.runtime.artifacts import Artifacts
from gridward_services.runtime.executor import Executor, RunnerFactory
from gridward_services.runtime.queue import Lease


class JobRun:
    """One attempt at a job. Shards that an earlier attempt finished are not run again."""

    def __init__(
        self, lease: Lease, artifacts: Artifacts, executor: Executor, check: Callable[[], None]
    ) -> None:
        self.name: str = lease.job.name
        self.request: bytes = lease.job.request
        self.input: bytes = lease.job.input
        self.artifacts, self.database = artifacts, lease.queue.database
        self._lease, self._executor, self._check = lease, executor, check
        self._scratch = artifacts.scratch(self.name)

    def run_shards(self, factory: RunnerFactory, tasks: Sequence[Any]) -> Iterator[bytes]:
        """Run independent tasks in parallel, and give their results in order."""
        finished = self._start(len(tasks))
        if missing := {number: task for number, task in enumerate(tasks) if number not in finished}:
            pool = self._executor.pool(
                factory, most=len(missing), prefer_gpu=False, check=self._check
            )
            with pool as run:
                for number, result in run(missing):
                    finished[number] = self._keep(number, result)
        return (self._scratch.get(finished[number]) for number in range(len(tasks)))

    def run_steps(self, factory: RunnerFactory, steps: Sequence[Any]) -> bytes:
        """Run tasks `(step, previous result)` in turn on one runner, and give the last result."""
        finished = self._start(len(steps))
        result = self._scratch.get(finished[max(finished)]) if finished else b""
        with self._executor.pool(factory, most=1, prefer_gpu=True, check=self._check) as run:
            for number in range(len(finished), len(steps)):
                [(_, result)] = run({number: (steps[number], result)})
                self._keep(number, result)
        return result

    def succeed(self, record: Callable[[Connection], Message]) -> None:
        """Commit the job's rows and its response together. Its artifacts must be stored first."""
        self._lease.succeed(record)
        self._scratch.clear()

    def _start(self, total_shards: int) -> dict[int, str]:
        self._lease.renew(total_shards=total_shards)
        return self._lease.finished_shards()

    def _keep(self, number: int, result: bytes) -> str:
        artifact_id = self._scratch.put(result)
        self._lease.record_shard(number, artifact_id)
        return artifact_id


Handler = Callable[[JobRun], None]
