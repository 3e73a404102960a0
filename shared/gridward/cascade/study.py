"""Running a study: ratings, then chains, then what-ifs."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from gridward import stored
from gridward.arrays import Floats, Ints
from gridward.cascade.chains import Chains
from gridward.cascade.codes import Cause
from gridward.cascade.ratings import assumptions_of, stated_ratings, with_derived
from gridward.cascade.results import Study, Summary, WhatIf
from gridward.cascade.risk import Risk, mean_of
from gridward.cascade.spec import StudySpec, Upgrade
from gridward.cascade.tasks import FlowTask, TrialRunner, TrialTask
from gridward.estimates import Estimate
from gridward.grid.model import Grid
from gridward.parallel import RunTasks, on_threads

SUGGESTED_RATING_FACTOR = 1.5
SUGGESTION_TRIALS = 10_000
_PRECISION_CHECK_TRIALS = 1000
_LEAST_LOSSY_CHAINS = 30
_BUS_TRIALS_PER_TASK = 50_000  # about a fifth of a second
_MOST_TASKS = 200


def run_study(grid: Grid, spec: StudySpec | None = None, *, threads: int | None = None) -> Study:
    """Run a whole study in this process."""
    plan = StudyPlan(grid, spec or StudySpec())
    with on_threads(plan.runner_factory, threads) as run:
        return plan.carry_out(run)


class StudyPlan:
    """A spec, checked against its grid."""

    def __init__(self, grid: Grid, spec: StudySpec) -> None:
        self.runner_factory = partial(TrialRunner, grid, spec)
        runner, self._grid, self._spec = self.runner_factory(), grid, spec
        self._simulator, self._openings = runner.simulator, runner.openings
        self._stated_mva = stated_ratings(self._simulator, required=not spec.derive_ratings)
        # A rating that is yet to be derived cannot be compared with its upgrade until then.
        self._check_upgrades(
            np.nan_to_num(self._stated_mva, nan=1e-9) if spec.derive_ratings else self._stated_mva
        )

    def carry_out(self, run: RunTasks) -> Study:
        """The result does not depend on how `run` spreads its tasks."""
        rating_mva = self.ratings(run)
        chains = self._chains(run, rating_mva)
        risk = Risk.of(chains, self._simulator.load_mw, self._grid.branches.id)
        tried = [(upgrade, False) for upgrade in self._spec.upgrades]
        tried += [(upgrade, True) for upgrade in self._suggestions(risk, rating_mva)]
        what_ifs = [self._what_if(run, chains, rating_mva, *each) for each in tried]
        what_ifs.sort(key=lambda it: -it.reduction_mw.value)
        summary = Summary(risk, assumptions_of(self._simulator, rating_mva), tuple(what_ifs))
        return Study(self._grid, self._spec, rating_mva, chains, summary)

    def ratings(self, run: RunTasks) -> Floats:
        """The grid's own, and derived ones if the spec asks."""
        if not (self._spec.derive_ratings and np.isnan(self._stated_mva).any()):
            return self._stated_mva
        tasks = [FlowTask(places) for places in self._split(np.arange(len(self._stated_mva)))]
        greatest_mva = np.max([np.frombuffer(result) for result in run(tasks)], axis=0)
        rating_mva = with_derived(self._stated_mva, greatest_mva)
        self._check_upgrades(rating_mva)
        return rating_mva

    def _check_upgrades(self, rating_mva: Floats) -> None:
        for upgrade in self._spec.upgrades:
            self._simulator.equip(rating_mva, upgrade)

    def _split(self, items: Ints | range) -> list[Any]:
        quick = math.ceil(_BUS_TRIALS_PER_TASK / len(self._grid.buses))
        size = max(quick, math.ceil(len(items) / _MOST_TASKS))
        return [items[start : start + size] for start in range(0, len(items), size)]

    def _chains(self, run: RunTasks, rating_mva: Floats) -> Chains:
        tasks = [TrialTask(each, rating_mva) for each in self._split(range(self._openings.trials))]
        parts, enough = [], None
        with closing(run(tasks)) as results:
            for result in results:
                parts.append(stored.from_bytes(Chains, result))
                if self._spec.precision and (enough := self._trials_enough(parts)):
                    break
        return Chains.join(parts).part(0, enough or self._openings.trials)

    def _trials_enough(self, parts: Sequence[Chains]) -> int | None:
        """Checked at fixed numbers of trials, so that the size of the tasks does not matter."""
        loss_mw = np.concatenate([part.outcomes.loss_mw for part in parts])
        stride, checked = (
            self._openings.whole_passes(_PRECISION_CHECK_TRIALS),
            len(loss_mw) - len(parts[-1]),
        )
        lossy, total, squares = (np.cumsum(each) for each in (loss_mw > 0, loss_mw, loss_mw**2))
        for count in range((checked // stride + 1) * stride, len(loss_mw) + 1, stride):
            mean = Estimate.of_mean(count, total[count - 1], squares[count - 1], (0, math.inf))
            precise = mean.high - mean.value <= (self._spec.precision or 0) * mean.value
            if precise and lossy[count - 1] >= _LEAST_LOSSY_CHAINS:
                return count
        return None

    def _suggestions(self, risk: Risk, rating_mva: Floats) -> Iterator[Upgrade]:
        """For the failures that most loss follows: a higher rating, or a repaired relay."""
        for cause in (Cause.OVERLOAD, Cause.HIDDEN):
            worst = [
                it.branch for it in risk.propagators if it.cause is cause and it.loss_after_mw.value
            ]
            for branch in worst[: self._spec.suggestions]:
                [place] = self._simulator.places([branch], "upgrades")
                raised = {branch: float(SUGGESTED_RATING_FACTOR * rating_mva[place])}
                yield Upgrade(raised) if cause is Cause.OVERLOAD else Upgrade({}, (branch,))

    def _what_if(
        self, run: RunTasks, chains: Chains, rating_mva: Floats, upgrade: Upgrade, suggested: bool
    ) -> WhatIf:
        """An upgrade only makes its own failures less likely, so no other chain can change."""
        if suggested:
            chains = chains.part(0, self._openings.whole_passes(SUGGESTION_TRIALS))
        ids, cause = self._grid.branches.id, chains.losses.cause
        averted = np.isin(ids, list(upgrade.ratings_mva))[chains.losses.index]
        averted &= cause == Cause.OVERLOAD.code
        averted |= np.isin(ids, upgrade.repaired_relays)[chains.losses.index] & (
            cause == Cause.HIDDEN.code
        )
        trials, reduction_mw = np.flatnonzero(chains.having(averted)), np.zeros(len(chains))
        results = run([TrialTask(each, rating_mva, upgrade) for each in self._split(trials)])
        reduction_mw[trials] = chains.outcomes.loss_mw[trials] - np.frombuffer(b"".join(results))
        bounds = (-self._simulator.load_mw, self._simulator.load_mw)
        return WhatIf(upgrade, suggested, len(chains), mean_of(reduction_mw, bounds))
