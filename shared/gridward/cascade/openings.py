"""The initial outage of each trial."""

import math

import numpy as np

from gridward.arrays import Ints
from gridward.cascade.kernels.chance import opening_draws
from gridward.cascade.simulator import Simulator
from gridward.cascade.spec import MAX_TRIALS, Start, StudySpec
from gridward.errors import InvalidInputError, TooLargeError

MAX_FAILURES = 100_000_000


class Openings:
    """The outages that a study starts from, taken at random or in turn."""

    def __init__(self, simulator: Simulator, spec: StudySpec) -> None:
        self._spec, branches = spec, len(simulator.branch_ids)
        self._listed = simulator.table_of(spec.outages) if spec.outages else None
        self._size = 2 if spec.start in (Start.RANDOM_DOUBLE, Start.ALL_DOUBLE) else 1
        self._count = len(spec.outages) or math.comb(branches, self._size)
        if not self._count:
            raise InvalidInputError("a double outage needs two branches", "start")
        self._at_random = spec.start in (Start.RANDOM_SINGLE, Start.RANDOM_DOUBLE)
        self.trials = self.whole_passes(spec.trials)
        self._check_size(branches)

    def whole_passes(self, trials: int) -> int:
        """At least that many trials, with every outage equally often if they take turns."""
        return trials if self._at_random else math.ceil(trials / self._count) * self._count

    def of(self, trials: Ints) -> Ints:
        """Each trial's first layer, as `Simulator.run` takes it."""
        if self._at_random:
            number = (opening_draws(int(self._spec.seed), trials) * self._count).astype(np.int64)
        else:
            number = trials % self._count
        if self._listed is not None:
            return self._listed[number, None]
        if self._size == 1:
            return number[:, None, None]
        # Pairs are numbered (0, 1), (0, 2), (1, 2), (0, 3) and so on.
        second = ((1 + np.sqrt(1 + 8 * number)) / 2).astype(np.int64)
        return np.stack([number - second * (second - 1) // 2, second], axis=-1)[:, None]

    def _check_size(self, branches: int) -> None:
        rules = self._spec.rules
        first = self._size if self._listed is None else self._listed.shape[1]
        later = (rules.max_layers - 1) * (rules.overloads_per_layer + rules.hidden_per_layer)
        failures = self.trials * min(first + later, branches)
        if self.trials > MAX_TRIALS or failures > MAX_FAILURES:
            raise TooLargeError(
                f"{self.trials:,} trials could record {failures:,} failures; "
                f"the limits are {MAX_TRIALS:,} and {MAX_FAILURES:,}",
                "trials",
            )
