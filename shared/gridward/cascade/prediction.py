"""What is likely to follow the outages so far."""

from collections.abc import Sequence

import numpy as np

from gridward.arrays import Floats, Ints
from gridward.cascade.assumptions import Assumptions
from gridward.cascade.chains import Chains
from gridward.cascade.findings import NextFailure, Prediction, Source
from gridward.cascade.ratings import assumptions_of
from gridward.cascade.results import Study
from gridward.cascade.risk import mean_of
from gridward.cascade.simulator import Simulator
from gridward.cascade.spec import MAX_LAYERS, ChainRules, Outage, StudySpec
from gridward.cascade.study import StudyPlan
from gridward.errors import TooLargeError, require_between
from gridward.estimates import Estimate
from gridward.grid.model import Grid
from gridward.parallel import on_threads

DEFAULT_TRIALS = 1000
LEAST_MATCHES = 100
LEAST_LAYERS_AHEAD = 2
"""A chain may go on this far even past its rules' limit, or a late question would find no risk."""
MAX_BUS_TRIALS = 20_000_000
_MOST_LISTED = 50


def predict(
    grid: Grid,
    so_far: Sequence[Outage],
    rules: ChainRules | None = None,
    *,
    trials: int = DEFAULT_TRIALS,
    seed: int = 0,
    derive_ratings: bool = False,
) -> Prediction:
    """From fresh trials, with each `Outage` as one layer."""
    spec = StudySpec(trials, seed, rules=rules or ChainRules(), derive_ratings=derive_ratings)
    _check_size(grid, so_far, trials + derive_ratings * len(grid.branches))
    plan = StudyPlan(grid, spec)
    with on_threads(plan.runner_factory, 1) as run:
        return _fresh(Simulator(grid, spec.rules), plan.ratings(run), so_far, trials, seed)


def predict_from(
    study: Study, so_far: Sequence[Outage], *, trials: int = DEFAULT_TRIALS, fresh: bool = False
) -> Prediction:
    """From the study's chains that began with just these failures, in any order.

    If there are too few of them, from fresh trials under the study's rules and ratings.
    """
    _check_size(study.grid, so_far, trials)
    simulator = Simulator(study.grid, study.spec.rules)
    places = simulator.places({branch for it in so_far for branch in it.branches}, "outages")
    chosen, layers_done = _matches(study, simulator.network.branch_rows[places])
    if fresh or len(chosen) < LEAST_MATCHES:
        return _fresh(simulator, study.rating_mva, so_far, trials, study.spec.seed)
    assumptions = study.summary.assumptions
    return _describe(Source.STUDY, simulator, study.chains, chosen, layers_done, assumptions)


def _check_size(grid: Grid, so_far: Sequence[Outage], trials: int) -> None:
    require_between("the number of outages", len(so_far), 1, MAX_LAYERS)
    require_between("trials", trials, 1)
    if trials * len(grid.buses) > MAX_BUS_TRIALS:
        raise TooLargeError(
            f"a prediction on this grid may run {MAX_BUS_TRIALS // len(grid.buses):,} trials, "
            "counting one a branch for deriving ratings; run a study for more",
            "trials",
        )


def _fresh(
    simulator: Simulator, rating_mva: Floats, so_far: Sequence[Outage], trials: int, seed: int
) -> Prediction:
    simulator.equip(rating_mva)
    script, numbers = simulator.table_of(so_far), np.arange(trials)
    max_layers = max(simulator.rules.max_layers, len(so_far) + LEAST_LAYERS_AHEAD)
    chains = simulator.run(
        seed, numbers, np.broadcast_to(script, (trials, *script.shape)), max_layers
    )
    done = np.minimum(len(so_far), chains.outcomes.layer_count).astype(np.int64)
    return _describe(
        Source.FRESH, simulator, chains, numbers, done, assumptions_of(simulator, rating_mva)
    )


def _matches(study: Study, branch_rows: Ints) -> tuple[Ints, Ints]:
    """The chains whose first layers hold those branches and no others, and how many layers."""
    chains, count = study.chains, len(branch_rows)
    lost, chosen = chains.losses, np.flatnonzero(chains.outcomes.loss_count >= count)
    for offset in range(count):
        chosen = chosen[np.isin(lost.index[chains.loss_starts[chosen] + offset], branch_rows)]
    last = chains.loss_starts[chosen] + count - 1
    ends_layer = lost.layer.take(last + 1, mode="clip") > lost.layer[last]
    ends_layer |= chains.outcomes.loss_count[chosen] == count
    usable = ends_layer & (lost.layer[last] <= study.spec.rules.max_layers - LEAST_LAYERS_AHEAD)
    return chosen[usable], lost.layer[last[usable]].astype(np.int64)


def _describe(
    source: Source,
    simulator: Simulator,
    chains: Chains,
    chosen: Ints,
    layers_done: Ints,
    assumptions: Assumptions,
) -> Prediction:
    ids, trials = simulator.grid.branches.id, len(chosen)
    rows, owner = _rows_of(chains.loss_starts[chosen], chains.outcomes.loss_count[chosen])
    branch, ahead = chains.losses.index[rows], chains.losses.layer[rows] - layers_done[owner]
    at_once, ever = (np.bincount(branch[it], minlength=len(ids)) for it in (ahead == 1, ahead >= 1))
    layers_past = _rows_of(chains.layer_starts[chosen], layers_done)[0]
    return Prediction(
        source=source,
        trials=trials,
        loss_so_far_mw=float(chains.layers.load_loss_mw[layers_past].sum(dtype=float) / trials),
        final_loss_mw=mean_of(chains.outcomes.loss_mw[chosen], (0, simulator.load_mw)),
        blackout_probability=Estimate.of_share(int(chains.is_blackout[chosen].sum()), trials),
        next_failures=tuple(
            NextFailure(
                int(ids[row]), *(Estimate.of_share(it[row], trials) for it in (at_once, ever))
            )
            for row in np.lexsort((ids, -ever, -at_once))[:_MOST_LISTED]
            if ever[row]
        ),
        assumptions=assumptions,
    )


def _rows_of(starts: Ints, counts: np.ndarray) -> tuple[Ints, Ints]:
    """Runs of rows joined together, and the run that each row is from."""
    owner = np.repeat(np.arange(len(starts)), counts)
    return starts[owner] + np.arange(len(owner)) - np.searchsorted(owner, owner), owner
