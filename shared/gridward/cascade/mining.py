"""Sequential patterns in a study's chains."""

import heapq
import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from gridward.arrays import Bools, Indices, Ints
from gridward.cascade.codes import FAILURE_TYPES
from gridward.cascade.findings import Failure, Pattern, PatternQuery, Patterns
from gridward.cascade.kernels import sequences
from gridward.cascade.kernels.sequences import TYPES, Sequences
from gridward.cascade.results import Study
from gridward.errors import InvalidInputError, TooLargeError
from gridward.interruption import checkpoint

MAX_FREQUENT_PATTERNS = 200_000


def mine(study: Study, query: PatternQuery | None = None) -> Patterns:
    """The sequences that are frequent enough and probable enough."""
    search = _Search(study, query or PatternQuery())
    frequent = search.frequent()
    found = [it for it in islice(frequent, MAX_FREQUENT_PATTERNS) if it and search.wants(it)]
    if any(True for _ in frequent):
        raise TooLargeError(
            f"over {MAX_FREQUENT_PATTERNS:,} patterns are frequent; "
            "raise min_support or lower max_length",
            "min_support",
        )
    ranked = heapq.nsmallest(
        search.query.limit, found, key=lambda it: (-it.probability, -it.chains, it.name)
    )
    return Patterns(search.searched, tuple(ranked))


class _Search:
    def __init__(self, study: Study, query: PatternQuery) -> None:
        chains, self.query, self._ids = study.chains, query, study.grid.branches.id
        self._selected = _selected_chains(study, query)
        self.searched = int(self._selected.sum())
        self._least = max(1, math.ceil(query.min_support * self.searched - 1e-9))
        self._loss_mw, self._bands = (
            chains.outcomes.loss_mw,
            chains.bands(study.summary.risk.load_mw),
        )
        item = chains.losses.index * np.uint32(TYPES) + chains.losses.cause * query.by_type
        layer = np.array(chains.losses.layer)
        self._sequences = Sequences(item, layer, chains.chain_of_loss, chains.loss_starts)

    def wants(self, pattern: Pattern) -> bool:
        """A single failure is an answer only beside a given failure or an outcome."""
        if len(pattern.failures) == 1 and not self.query.outcome:
            given = self.query.given
            if not given or given.branch == pattern.failures[0].branch:
                return False
        return pattern.probability >= self.query.min_probability

    def frequent(self) -> Iterator[Pattern | None]:
        """Every frequent sequence of failures; None for one that seldom has the outcome."""
        item = self._sequences.item
        searched = self._selected[self._sequences.chain]
        counts = np.bincount(item[searched], minlength=TYPES * len(self._ids))
        for first in np.flatnonzero(counts >= self._least).tolist():
            projection = np.flatnonzero((item == first) & searched).astype(np.uint32)
            yield from self._grow((self._failure(first),), projection, self.searched, self.searched)

    def _grow(
        self, failures: tuple[Failure, ...], projection: Indices, before: int, possible: int
    ) -> Iterator[Pattern | None]:
        """`before` chains hold the pattern less its last item; in `possible`, that could follow."""
        checkpoint()
        yield self._describe(failures, projection, before, possible)
        if len(failures) == self.query.max_length:
            return
        later, already = sequences.tally(self._sequences, projection, TYPES * len(self._ids))
        sizes: Ints = np.where(later >= self._least, later, 0)
        rows, ends = sequences.extend(self._sequences, projection, sizes), np.cumsum(sizes)
        for item in np.flatnonzero(sizes).tolist():
            yield from self._grow(
                (*failures, self._failure(item)),
                rows[ends[item] - sizes[item] : ends[item]],
                len(projection),
                len(projection) - int(already[item // TYPES]),
            )

    def _describe(
        self, failures: tuple[Failure, ...], projection: Indices, before: int, possible: int
    ) -> Pattern | None:
        chains = self._sequences.chain[projection]
        if self.query.outcome:
            before = possible = len(chains)
            chains = chains[self._bands[chains] == self.query.outcome.code]
        count = len(chains)
        if count < self._least:
            return None
        shares = count / self.searched, count / before, count / possible
        return Pattern(failures, count, *shares, float(self._loss_mw[chains].mean()))

    def _failure(self, item: int) -> Failure:
        row, kind = divmod(item, TYPES)
        return Failure(int(self._ids[row]), FAILURE_TYPES[kind] if self.query.by_type else None)


def _selected_chains(study: Study, query: PatternQuery) -> Bools:
    chains, given = study.chains, query.given
    # Without class A, every sequence would seem to lead to some loss.
    selected: Bools = (chains.outcomes.loss_mw > 0) | query.include_harmless | bool(query.outcome)
    if given is None:
        return selected
    is_given = study.grid.branches.id == given.branch
    if not is_given.any():
        raise InvalidInputError(f"the grid has no branch {given.branch}", "given")
    matches = is_given[chains.losses.index]
    if given.cause:
        matches &= chains.losses.cause == given.cause.code
    return selected & chains.having(matches)
