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
    """From the study's chains that began with just these failures, layer for layer.

    If there are too few of them, from fresh trials under the study's rules and ratings.
    """
    _check_size(study.grid, so_far, trials)
    simulator = Simulator(study.grid, study.spec.rules)
    chosen = _matches(study, simulator, so_far)
    if fresh or len(chosen) < LEAST_MATCHES:
        return _fresh(simulator, study.rating_mva, so_far, trials, study.spec.seed)
    assumptions = study.summary.assumptions
    return _describe(Source.STUDY, simulator, study.chains, chosen, len(so_far), assumptions)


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
    assumptions = assumptions_of(simulator, rating_mva)
    return _describe(Source.FRESH, simulator, chains, numbers, len(so_far), assumptions)


def _matches(study: Study, simulator: Simulator, so_far: Sequence[Outage]) -> Ints:
    """The order matters: hidden failures follow the last layer, and overloads build up."""
    chains, lost = study.chains, study.chains.losses
    layer_of = np.zeros(len(study.grid.branches), np.int64)
    for layer, outage in enumerate(so_far, 1):
        places = simulator.places(outage.branches, "outages")
        layer_of[simulator.network.branch_rows[places]] = layer
    count = sum(len(outage.branches) for outage in so_far)
    has_room = len(so_far) + LEAST_LAYERS_AHEAD <= study.spec.rules.max_layers
    chosen = np.flatnonzero((chains.outcomes.loss_count >= count) & has_room)
    for offset in range(count):
        rows = chains.loss_starts[chosen] + offset
        chosen = chosen[layer_of[lost.index[rows]] == lost.layer[rows]]
    ends_layer = lost.layer.take(chains.loss_starts[chosen] + count, mode="clip") > len(so_far)
    return np.extract(ends_layer | (chains.outcomes.loss_count[chosen] == count), chosen)


def _describe(
    source: Source,
    simulator: Simulator,
    chains: Chains,
    chosen: Ints,
    layers_done: int,
    assumptions: Assumptions,
) -> Prediction:
    ids, trials = simulator.grid.branches.id, len(chosen)
    rows = _rows_of(chains.loss_starts[chosen], chains.outcomes.loss_count[chosen])
    branch, ahead = chains.losses.index[rows], chains.losses.layer[rows].astype(int) - layers_done
    at_once, ever = (np.bincount(branch[it], minlength=len(ids)) for it in (ahead == 1, ahead >= 1))
    layers_run = np.minimum(chains.outcomes.layer_count[chosen], layers_done)  # a blackout ends it
    layers_past = _rows_of(chains.layer_starts[chosen], layers_run)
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


def _rows_of(starts: Ints, counts: np.ndarray) -> Ints:
    """Runs of rows, joined together."""
    owner = np.repeat(np.arange(len(starts)), counts)
    return np.asarray(starts[owner] + np.arange(len(owner)) - np.searchsorted(owner, owner))
