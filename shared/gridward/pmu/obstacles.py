"""Why measurements allow no verdict."""

from enum import StrEnum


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
