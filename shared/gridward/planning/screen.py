"""The fast way through single branch outages. It leaves any that is in doubt to `Case`."""

from typing import NamedTuple

import numpy as np

from gridward.arrays import Bools, Floats, Ints
from gridward.intrinsics import handle_for
from gridward.planning.case import Base
from gridward.planning.cuts import find_cuts, is_simple, sum_cut_off
from gridward.planning.judge import VIOLATIONS_KEPT, Judge
from gridward.planning.kernels import screening
from gridward.planning.kernels.survey import READING, VIOLATION, Records
from gridward.planning.results import Contingency, Status
from gridward.planning.spec import Outage
from gridward.powerflow.kernels.newton import IGNORE_LIMITS, SWITCH_TOGETHER
from gridward.powerflow.kernels.switching import Wiring


class Screened(NamedTuple):
    """One row for each branch."""

    solved: Bools
    readings: Records
    violations: Records


class BranchScreen:
    """Use one for each thread."""

    def __init__(self, base: Base, judge: Judge) -> None:
        network, loads, self._judge = base.network, base.grid.loads, judge
        cuts, bounds, system = find_cuts(network), judge.bounds(network), network.new_system()
        work = screening.Work(
            base=base.solver.system,
            system=system._replace(slacks=np.append(network.slacks, network.slacks[:1])),
            wiring=network.wiring,
            cuts=cuts,
            bounds=bounds._replace(
                slack_island=np.append(bounds.slack_island, screening.NO_ISLAND),
                reserve=np.append(bounds.reserve, 0.0),
            ),
            limit_rule=SWITCH_TOGETHER if base.q_limits else IGNORE_LIMITS,
            base_pivots=base.reversed_pivots,
        )
        self._work = handle_for(work)
        self._batch = screening.new_batch(self._work)
        self._cuts, self._current_pu = cuts, _current_pu(network.wiring, base)
        simple = np.flatnonzero(is_simple(network, cuts))
        self.places = dict(zip(bounds.branch_ids[simple].tolist(), simple.tolist(), strict=True))
        """For the id of each branch that can be screened, its place in the wiring."""
        cut_off_mw = sum_cut_off(cuts, base.grid.sum_by_bus(loads, loads.p_mw)[network.bus_rows])
        dead = cuts.new_slack == screening.NO_REGULATOR
        self._lost_load_mw = (network.lost_load_mw() + np.where(dead, cut_off_mw, 0.0)).tolist()
        island = network.topology.island[network.bus_rows]
        self._island_size = np.bincount(island)[island[network.wiring.start]]

    def run(self, places: Ints) -> Screened:
        """Solve each outage, and survey its voltages and flows."""
        # A batch takes as long as its hardest outage, so those alike go together.
        order, count = np.argsort(self._current_pu[places], kind="stable"), len(places)
        found = Screened(
            np.zeros(count, bool),
            np.zeros(count, READING),
            np.zeros((count, VIOLATIONS_KEPT), VIOLATION),
        )
        screening.screen(self._work, self._batch, places, order, *found)
        return found

    def contingencies(self, outages: list[Outage]) -> dict[Outage, Contingency]:
        """For those of the outages that this way settles."""
        singles = [it for it in outages if it.lone_branch in self.places]
        places = [self.places[it.branches[0]] for it in singles]
        rows = zip(singles, places, *self.run(np.array(places, np.int64)), strict=True)
        return {
            outage: self._judge.describe(
                outage, self._status(place), self._lost_load_mw[place], reading, violations
            )
            for outage, place, solved, reading, violations in rows
            if solved
        }

    def _status(self, place: int) -> Status:
        if not (count := self._cuts.size[place]):
            return Status.SOLVED
        return Status.SLACK_LOST if 2 * count > self._island_size[place] else Status.ISLANDED


def _current_pu(wiring: Wiring, base: Base) -> Floats:
    start, end = base.point.voltage_pu[wiring.start], base.point.voltage_pu[wiring.end]
    return np.abs(wiring.from_from * start + wiring.from_to * end)
