"""Statistics of a study's chains. Every `Estimate` is over trials."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from gridward.arrays import Bools, Floats, Ints
from gridward.cascade.chains import Chains
from gridward.cascade.codes import LOAD_CAUSES, Cause, Ending, LossBand
from gridward.estimates import Estimate

_CURVE_POINTS = 50
_MOST_RANKED = 50


@dataclass(frozen=True)
class ClassProfile:
    """The mean chain of one class."""

    name: str
    layers: float
    overload_failures: float
    hidden_failures: float
    share_at_layer_limit: float


@dataclass(frozen=True)
class Exceedance:
    """The chance that a chain loses more than some load."""

    loss_mw: float
    probability: Estimate


@dataclass(frozen=True)
class Initiator:
    """A branch, by the chains that start with its outage."""

    branch: int
    chains: int
    mean_loss_mw: Estimate


@dataclass(frozen=True)
class Propagator:
    """A branch, by its failures of one type after the first layer."""

    branch: int
    cause: Cause
    chains: int
    loss_after_mw: Estimate
    """Load lost from its failure on, averaged over all trials. It need not be the cause."""


@dataclass(frozen=True, kw_only=True)
class Risk:
    """Losses are given that an initial outage happens."""

    trials: int
    load_mw: float
    loss_mw: Estimate
    chains_by_class: Mapping[str, int]
    """A loses no load, B some, and C is a blackout."""
    chains_by_band: Mapping[str, int]
    chains_by_ending: Mapping[str, int]
    loss_by_cause_mw: Mapping[str, float] = field(default_factory=dict)
    profiles: tuple[ClassProfile, ...] = ()
    exceedance: tuple[Exceedance, ...] = ()
    initiators: tuple[Initiator, ...] = ()
    propagators: tuple[Propagator, ...] = ()

    @classmethod
    def of(cls, chains: Chains, load_mw: float, branch_ids: Ints) -> Self:
        """`branch_ids` are the grid's, by row."""
        outcomes, band = chains.outcomes, chains.bands(load_mw)
        harmless = band == LossBand.NONE.code
        classes = {"A": harmless, "B": ~harmless & ~chains.is_blackout, "C": chains.is_blackout}
        by_cause_mw = outcomes.loss_by_cause_mw.mean(axis=0, dtype=float).tolist()
        return cls(
            trials=len(chains),
            load_mw=load_mw,
            loss_mw=mean_of(outcomes.loss_mw, (0, load_mw)),
            chains_by_class={name: int(members.sum()) for name, members in classes.items()},
            chains_by_band={it.value: int((band == it.code).sum()) for it in LossBand},
            chains_by_ending={it.value: int((outcomes.ending == it.code).sum()) for it in Ending},
            loss_by_cause_mw=dict(zip(map(str, LOAD_CAUSES), by_cause_mw, strict=True)),
            profiles=tuple(_profile(chains, *it) for it in classes.items() if it[1].any()),
            exceedance=_exceedance(outcomes.loss_mw),
            initiators=_initiators(chains, load_mw, branch_ids),
            propagators=_propagators(chains, load_mw, branch_ids),
        )


def mean_of(samples: Floats, bounds: tuple[float, float]) -> Estimate:
    """The mean of samples within the bounds."""
    return Estimate.of_mean(len(samples), samples.sum(), np.square(samples).sum(), bounds)


def _profile(chains: Chains, name: str, members: Bools) -> ClassProfile:
    causes = chains.losses.cause[members[chains.chain_of_loss]]
    return ClassProfile(
        name=name,
        layers=float(chains.outcomes.layer_count[members].mean()),
        overload_failures=float((causes == Cause.OVERLOAD.code).sum() / members.sum()),
        hidden_failures=float((causes == Cause.HIDDEN.code).sum() / members.sum()),
        share_at_layer_limit=float(
            np.mean(chains.outcomes.ending[members] == Ending.LAYER_LIMIT.code)
        ),
    )


def _exceedance(loss_mw: Floats) -> tuple[Exceedance, ...]:
    levels_mw = np.unique(np.linspace(0, loss_mw.max(), _CURVE_POINTS))
    above = len(loss_mw) - np.searchsorted(np.sort(loss_mw), levels_mw, side="right")
    return tuple(
        Exceedance(level_mw, Estimate.of_share(count, len(loss_mw)))
        for level_mw, count in zip(levels_mw.tolist(), above.tolist(), strict=True)
    )


def _sums_by_branch(chains: Chains, cause: Cause) -> list[tuple[int, int, float, float]]:
    """For each branch with such failures: its row, their number, and two moments of the loss."""
    failures = np.flatnonzero(chains.losses.cause == cause.code)
    rows, loss_mw = chains.losses.index[failures], chains.loss_from(failures)
    count, total, squares = (np.bincount(rows, each) for each in (None, loss_mw, loss_mw**2))
    return [(int(row), int(count[row]), total[row], squares[row]) for row in np.flatnonzero(count)]


def _initiators(chains: Chains, load_mw: float, branch_ids: Ints) -> tuple[Initiator, ...]:
    found = [
        Initiator(
            int(branch_ids[row]), count, Estimate.of_mean(count, total, squares, (0, load_mw))
        )
        for row, count, total, squares in _sums_by_branch(chains, Cause.INITIAL)
    ]
    return tuple(sorted(found, key=lambda it: (-it.mean_loss_mw.value, it.branch))[:_MOST_RANKED])


def _propagators(chains: Chains, load_mw: float, branch_ids: Ints) -> tuple[Propagator, ...]:
    def rank(it: Propagator) -> tuple[float, int]:
        return -it.loss_after_mw.value, it.branch

    ranked: list[Propagator] = []
    for cause in (Cause.OVERLOAD, Cause.HIDDEN):
        found = [
            Propagator(
                int(branch_ids[row]),
                cause,
                count,
                Estimate.of_mean(len(chains), total, squares, (0, load_mw)),
            )
            for row, count, total, squares in _sums_by_branch(chains, cause)
        ]
        ranked += sorted(found, key=rank)[:_MOST_RANKED]
    return tuple(sorted(ranked, key=rank))
