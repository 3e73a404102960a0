"""Feature selection by minimum redundancy and maximum relevance."""

import numpy as np

from gridward.arrays import Bools, Bytes, Ints, Singles
from gridward.shortterm.kernels.information import mutual_information

# Close together in the tails, because a stall at one bus is a rare value of that bus's features.
_BIN_QUANTILES = (0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99)


def rank_features(features: Singles, labels: Bools, count: int) -> Ints:
    """Equation 14: each next column has the most I(S; Y) less its mean I with those before it."""
    binned = _binned(features)
    relevance = mutual_information(binned, labels.astype(np.uint8))
    relevance[binned.min(axis=1) == binned.max(axis=1)] = -np.inf
    chosen: list[int] = []
    redundancy = np.zeros(len(binned))
    for _ in range(min(count, int(np.isfinite(relevance).sum()))):
        chosen.append(int(np.argmax(relevance - redundancy / max(len(chosen), 1))))
        relevance[chosen[-1]] = -np.inf
        redundancy += mutual_information(binned, binned[chosen[-1]])
    return np.array(chosen, np.int64)


def _binned(features: Singles) -> Bytes:
    """Columns by samples."""
    columns = np.ascontiguousarray(features.T)
    edges = np.sort(columns)[:, (np.array(_BIN_QUANTILES) * len(features)).astype(int)]
    binned = np.zeros(columns.shape, np.uint8)
    for edge in edges.T:
        binned += columns > edge[:, None]
    return binned
