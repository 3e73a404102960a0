"""Growing sequential patterns by prefix projection.

A branch fails at most once in a chain, so a pattern matches a chain in one way or in none. Its
projection is the row of its last failure in each chain that it matches.
"""

from typing import NamedTuple

import numpy as np

from gridward.arrays import Bytes, Indices, Ints
from gridward.compiled import entry

TYPES = 3
"""An item is TYPES * branch + type."""


class Sequences(NamedTuple):
    """Failures, chain by chain and layer by layer."""

    item: Indices
    layer: Bytes
    chain: Indices
    starts: Ints


@entry
def tally(sequences: Sequences, projection: Indices, items: int) -> tuple[Ints, Ints]:
    """How often each item comes later, and how often each branch has failed already."""
    later, already = np.zeros(items, np.int64), np.zeros(items // TYPES, np.int64)
    for last in projection:
        chain = sequences.chain[last]
        for row in range(sequences.starts[chain], sequences.starts[chain + 1]):
            if sequences.layer[row] > sequences.layer[last]:
                later[sequences.item[row]] += 1
            else:
                already[sequences.item[row] // TYPES] += 1
    return later, already


@entry
def extend(sequences: Sequences, projection: Indices, sizes: Ints) -> Indices:
    """The projections of the pattern extended by each item in turn; by none whose size is 0."""
    rows, ends = np.empty(sizes.sum(), np.uint32), np.cumsum(sizes) - sizes
    for last in projection:
        for row in range(last + 1, sequences.starts[sequences.chain[last] + 1]):
            item = sequences.item[row]
            if sizes[item] and sequences.layer[row] > sequences.layer[last]:
                rows[ends[item]] = row
                ends[item] += 1
    return rows
