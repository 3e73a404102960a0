"""Means and proportions with their 95% confidence intervals."""

import math
from dataclasses import dataclass
from typing import Self

from scipy.special import ndtri, stdtrit

_QUANTILE = 0.975
_RULE_OF_THREE = 3.0


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of_mean(cls, count: int, total: float, squares: float, bounds: tuple[float, float]) -> Self:
        """Student's interval, from the sum and the sum of squares of samples within `bounds`.

        Samples that are all alike show only that anything else has a chance under 3 / count.
        """
        mean, (least, most) = total / count, bounds
        spread = squares / count - mean**2
        if spread > 1e-12 * mean**2:
            below = above = float(stdtrit(count - 1, _QUANTILE)) * math.sqrt(spread / (count - 1))
        else:
            below, above = (_RULE_OF_THREE / count * abs(bound - mean) for bound in bounds)
        return cls(float(mean), float(max(mean - below, least)), float(min(mean + above, most)))

    @classmethod
    def of_share(cls, hits: int, count: int) -> Self:
        """Wilson's interval."""
        share, z_squared = hits / count, float(ndtri(_QUANTILE)) ** 2
        centre = (hits + z_squared / 2) / (count + z_squared)
        half = math.sqrt(z_squared * (hits * (1 - share) + z_squared / 4)) / (count + z_squared)
        return cls(float(share), float(max(centre - half, 0)), float(min(centre + half, 1)))

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"
