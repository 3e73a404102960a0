"""A dataset's simulation as tasks that return bytes, for running in other processes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from gridward import stored
from gridward.longterm.dataset import Dataset, DirectionWindows, Trajectory
from gridward.longterm.plan import Plan
from gridward.longterm.simulation import Simulator

_MOST_SHARDS = 50


@dataclass(frozen=True, eq=False)
class Shard:
    """Some directions' windows, or the trajectory."""

    FORMAT: ClassVar[str] = "dataset shard"
    FORMAT_VERSION: ClassVar[int] = 1

    parts: tuple[DirectionWindows, ...] = ()
    trajectory: Trajectory | None = None


def shard_tasks(plan: Plan) -> list[range | None]:
    """None for the trajectory, which takes longest and so goes first; then runs of directions."""
    directions = range(plan.spec.directions)
    size = -(-len(directions) // _MOST_SHARDS)
    return [None, *(directions[start : start + size] for start in directions[::size])]


class ShardRunner:
    """Runs the tasks of one plan."""

    def __init__(self, plan: Plan) -> None:
        self._simulator = Simulator(plan)

    def __call__(self, task: range | None) -> bytes:
        if task is None:
            return stored.to_bytes(Shard(trajectory=self._simulator.trajectory()))
        return stored.to_bytes(Shard(tuple(map(self._simulator.windows, task))))


def join_shards(plan: Plan, results: Iterable[bytes]) -> Dataset:
    """The dataset from every task's result, in order."""
    shards = [stored.from_bytes(Shard, result) for result in results]
    [trajectory] = [shard.trajectory for shard in shards if shard.trajectory]
    parts = tuple(part for shard in shards for part in shard.parts)
    return Dataset(plan.grid, plan.spec, parts, trajectory)
