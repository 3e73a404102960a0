"""The focal loss, as an objective for LightGBM. A score is the log-odds of instability."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from gridward.arrays import Bools, Floats

_LEAST_CURVATURE = 0.1


@dataclass(frozen=True)
class FocalLoss:
    """Equation 9: -alpha_t (1 - p_t)^gamma log p_t.

    It is scaled by 2^(1 + gamma), so that LightGBM's regularisation means the same for any gamma.
    """

    unstable_weight: float
    """The paper's 1 - alpha."""
    gamma: float

    def derivatives(self, scores: Floats, unstable: Bools) -> tuple[Floats, Floats]:
        """The first and the second, by the score.

        The second is negative for badly missed samples, so it has a floor that follows the first.
        """
        sign = np.where(unstable, 1.0, -1.0)
        right, wrong = expit(sign * scores), expit(-sign * scores)
        weight = 2 * np.where(unstable, self.unstable_weight, 1 - self.unstable_weight)
        weight *= (2 * wrong) ** self.gamma
        log_right = log_expit(sign * scores)
        slope = self.gamma * right * log_right - wrong
        curvature = right * (wrong * (1 + self.gamma * (1 + log_right)) - self.gamma * slope)
        floor = _LEAST_CURVATURE * min(self.gamma, 1) * -slope
        return sign * weight * slope, weight * np.maximum(curvature, floor)
