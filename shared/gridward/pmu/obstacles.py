"""Why measurements allow no verdict."""

from enum import StrEnum

from gridward.errors import InvalidInputError


class Obstacle(StrEnum):
    """Each study says which it can give."""

    MISSING_VALUE = "missing_value"
    DEAD_PMU = "dead_pmu"
    IMPLAUSIBLE_VALUE = "implausible_value"
    MISSING_PMU = "missing_pmu"
    WINDOW_FILLING = "window_filling"
    STALE = "stale"
    GAP = "gap"
    OUT_OF_RANGE = "out_of_range"
    WAITING = "waiting"
    UNOBSERVABLE = "unobservable"
    MODEL_MISMATCH = "model_mismatch"
    UNSEEN_TOPOLOGY = "unseen_topology"


class ObstructedError(InvalidInputError):
    """Measurements that allow no verdict. Assessors turn it into one that says so."""

    def __init__(self, obstacle: Obstacle, message: str) -> None:
        super().__init__(message)
        self.obstacle = obstacle
