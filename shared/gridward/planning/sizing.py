"""How much of an action is needed, in few evaluations."""

import math
from collections.abc import Callable

_MAX_EVALUATIONS = 14
_TOLERANCE = 0.02  # of the amount


def least_amount(
    value_at: Callable[[float], float | None],
    start: float,
    slope: float,
    target: float,
    greatest: float,
) -> float:
    """About the least amount whose value reaches the target, or else the best one short of it.

    The value is `start` at 0, and rises from there at `slope`. None means that an amount is not
    allowed. The answer is 0 or an amount that was evaluated.
    """
    short, short_value, enough = 0.0, start, None
    too_much = math.inf  # the least amount that is enough, not allowed, or of no further help
    guess = (target - start) / slope
    for _ in range(_MAX_EVALUATIONS):
        amount = min((1 + _TOLERANCE / 2) * guess, greatest)
        if not short < amount < too_much:
            amount = (short + min(too_much, greatest)) / 2
        value = value_at(amount)
        if value is None or value <= short_value:
            too_much, guess = amount, 0.0
        else:
            guess = short + (amount - short) * (target - short_value) / (value - short_value)
            if value >= target:
                enough = too_much = amount
            else:
                short, short_value = amount, value
        close_enough = amount == enough and guess > (1 - _TOLERANCE) * amount
        if close_enough or short == greatest or short > (1 - _TOLERANCE) * too_much:
            break
    return short if enough is None else enough
