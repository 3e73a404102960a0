"""What a job's handler works with."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from google.protobuf.message import Message
from sqlalchemy import Connection

from gridward.errors import CorruptDataError, NotFoundError, UnavailableError
from gridward.parallel import RunnerFactory, RunTasks
from gridward_services.runtime.artifacts import Artifacts
from gridward_services.runtime.executor import Executor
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

    @contextmanager
    def shards(self, factory: RunnerFactory) -> Iterator[RunTasks]:
        """Runs lists of independent tasks. Every attempt must ask for the same ones in turn."""
        finished, total = self._lease.finished_shards(), 0

        def run(tasks: Sequence[Any]) -> Generator[bytes, None, None]:
            nonlocal total
            numbered = dict(enumerate(tasks, total))
            total += len(tasks)
            self._lease.renew(total_shards=total)
            missing = {number: task for number, task in numbered.items() if number not in finished}
            with closing(pool(missing)) as results:
                for number in numbered:
                    while number not in finished:
                        ready, result = next(results)
                        finished[ready] = self._keep(ready, result)
                    yield self._recall(finished[number])

        with self._executor.pool(factory, prefer_gpu=False, check=self._check) as pool:
            yield run

    def run_steps(self, factory: RunnerFactory, steps: Sequence[Any]) -> bytes:
        """Run tasks `(step, previous result)` in turn on one runner, and give the last result."""
        self._lease.renew(total_shards=len(steps))
        finished = self._lease.finished_shards()
        result = self._recall(finished[max(finished)]) if finished else b""
        with self._executor.pool(factory, prefer_gpu=True, check=self._check) as run:
            for number in range(len(finished), len(steps)):
                [(_, result)] = run({number: (steps[number], result)})
                self._keep(number, result)
        return result

    def succeed(self, record: Callable[[Connection], Message]) -> None:
        """Commit the job's rows and its response together. Its artifacts must be stored first."""
        self._lease.succeed(record)
        with suppress(UnavailableError):  # `gridward clean` will find them
            self._scratch.clear()

    def _recall(self, artifact_id: str) -> bytes:
        try:
            return self._scratch.get(artifact_id)
        except (CorruptDataError, NotFoundError) as error:
            self._lease.forget_shards()
            raise UnavailableError(f"a finished shard was lost: {error}") from error

    def _keep(self, number: int, result: bytes) -> str:
        artifact_id = self._scratch.put(result)
        self._lease.record_shard(number, artifact_id)
        return artifact_id


Handler = Callable[[JobRun], None]
