"""Running chains on one grid."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridward.arrays import Floats, Ints
from gridward.cascade.chains import Chains, Layers, Losses, Outcomes
from gridward.cascade.codes import LOAD_CAUSES, Element
from gridward.cascade.kernels import chain
from gridward.cascade.spec import ChainRules, Outage, Upgrade
from gridward.cascade.workspace import new_work
from gridward.errors import InvalidInputError, some_of
from gridward.grid.model import Grid
from gridward.interruption import checkpoint
from gridward.intrinsics import handle_for
from gridward.powerflow.solver import Solver

_CHAINS_AT_ONCE = 2000
_BUS_CHAINS_AT_ONCE = 250_000  # so that a checkpoint comes soon on a large grid too
_USUAL_LOSSES_AT_ONCE = 100_000


class Simulator:
    """Solves the base case once. No branch is rated until `equip`. Use one for each thread."""

    def __init__(self, grid: Grid, rules: ChainRules) -> None:
        solver = Solver(grid)
        self.grid, self.rules, self.network = grid, rules, solver.network
        self.work = new_work(self.network, solver.solve(q_limits=rules.q_limits), rules)
        """After `run`, its condition is that at the end of the last chain."""
        self.branch_ids: Ints = self.work.protection.id
        """Of the branches that can fail, in order."""
        self._handle = handle_for(self.work)

    @property
    def load_mw(self) -> float:
        """All that can be lost."""
        return float(self.work.buses.load_p.sum() * self.grid.base_mva)

    def places(self, branch_ids: Iterable[int], field: str) -> Ints:
        """The positions in `branch_ids` of some branches."""
        wanted = list(branch_ids)
        for known, problem in (
            (self.grid.branches.id, "the grid has no branch {}"),
            (self.branch_ids, "branch {} is already out of service, or not energised"),
        ):
            if absent := sorted(set(wanted).difference(known.tolist())):
                raise InvalidInputError(problem.format(some_of(absent)), field)
        return np.searchsorted(self.branch_ids, wanted)

    def table_of(self, outages: Sequence[Outage]) -> Ints:
        """One padded row of places for each outage."""
        sizes = np.array([len(outage.branches) for outage in outages])
        table = np.full((len(outages), sizes.max()), chain.NO_BRANCH)
        branches = (branch for outage in outages for branch in outage.branches)
        table[np.arange(sizes.max()) < sizes[:, None]] = self.places(branches, "outages")
        return table

    def equip(self, rating_mva: Floats, upgrade: Upgrade | None = None) -> None:
        """Set the ratings, in the order of `branch_ids` and NaN for none, and then upgrade."""
        protection, base_mva = self.work.protection, self.grid.base_mva
        protection.rating[:] = np.where(np.isnan(rating_mva), np.inf, rating_mva / base_mva)
        protection.relay_repaired[:] = False
        if upgrade:
            protection.relay_repaired[self.places(upgrade.repaired_relays, "upgrades")] = True
            places = self.places(upgrade.ratings_mva, "upgrades")
            for place, (branch, new_mva) in zip(places, upgrade.ratings_mva.items(), strict=True):
                if not rating_mva[place] < new_mva < np.inf:
                    now = f"{rating_mva[place]:,.0f} MVA" if rating_mva[place] > 0 else "no rating"
                    raise InvalidInputError(
                        f"branch {branch} has {now}, so {new_mva:,.0f} MVA is not an upgrade",
                        "upgrades",
                    )
                protection.rating[place] = new_mva / base_mva

    def run(
        self, seed: int, trials: Ints, forced: Ints, max_layers: int, *, every_loss: bool = False
    ) -> Chains:
        """Run chains whose first layers are `forced`: trials by layers by places of branches."""
        branches, buses = len(self.branch_ids), len(self.network.bus_rows)
        spare_losses = branches + every_loss * 2 * max_layers * len(LOAD_CAUSES) * buses
        parts, done = [], 0
        at_once = min(_CHAINS_AT_ONCE, 1 + _BUS_CHAINS_AT_ONCE // buses)
        while done < len(trials):
            checkpoint()
            span = slice(done, done + at_once)
            batch = chain.Batch(
                int(seed), np.array(trials[span]), np.array(forced[span], order="C"), max_layers
            )
            record = chain.Record(
                chains=np.zeros(len(batch.trials), chain.CHAIN),
                layers=np.empty(len(batch.trials) * max_layers, chain.LAYER),
                losses=np.empty(spare_losses + _USUAL_LOSSES_AT_ONCE, chain.LOSS),
                recorded_open=np.zeros(branches, bool),
                base_mva=float(self.grid.base_mva),
                every_loss=every_loss,
            )
            written = chain.run_chains(self._handle, batch, record, spare_losses)
            parts.append(self._collect(record, written))
            done += written.chains
        return Chains.join(parts)

    def _collect(self, record: chain.Record, written: chain.Cursor) -> Chains:
        losses = Losses(**_columns(record.losses[: written.losses]))
        is_branch = losses.element == Element.BRANCH.code
        losses.index[is_branch] = self.network.branch_rows[losses.index[is_branch]]
        losses.index[~is_branch] = self.network.bus_rows[losses.index[~is_branch]]
        return Chains(
            Outcomes(**_columns(record.chains[: written.chains])),
            Layers(**_columns(record.layers[: written.layers])),
            losses,
        )


def _columns(rows: NDArray[np.void]) -> dict[str, Any]:
    return {name: rows[name].copy() for name in rows.dtype.names or ()}
