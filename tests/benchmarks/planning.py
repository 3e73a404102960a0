"""N-1 against lightsim2grid, with no reactive limits; then each whole study, with them."""

from functools import partial

import numpy as np

from tests.benchmarks import lightsim
from tests.benchmarks.harness import duration, one_core, print_table, seconds_each, timed

CASES = ["case118", "case1354pegase", "case2869pegase"]


def every_outage(case):
    """The screen, and the careful solve of each outage that it leaves."""
    from gridward.grid import load_case
    from gridward.planning import ContingencySpec, Outage
    from gridward.planning.contingency import ContingencyRunner

    runner = ContingencyRunner(load_case(case), ContingencySpec(q_limits=False))
    ids, places = np.array(list(runner.screen.places.items())).T.copy()

    def work():
        screened = runner.screen.run(places)
        for branch in ids[~screened.solved].tolist():
            runner.with_care(Outage((branch,)))
        return screened.readings["min_vm_pu"]

    return work


def outage_row(case):
    from gridward.grid import load_case
    from gridward.planning import ContingencySpec, contingencies

    ours, peer = every_outage(case), lightsim.every_outage(case)
    whole = partial(contingencies, load_case(case), ContingencySpec(q_limits=False), threads=1)
    lowest_pu, peers_lowest_pu = ours(), abs(peer()).min(axis=1)
    for value in peers_lowest_pu[peers_lowest_pu > 0.8]:  # it numbers its branches differently
        assert abs(lowest_pu - value).min() < 1e-6
    our_s, whole_s, peer_s = seconds_each(ours, whole, peer, rounds=5)
    counts = f"{len(lowest_pu):,}", f"{(peers_lowest_pu > 0).sum():,}"
    times = duration(our_s), duration(peer_s), f"{peer_s / our_s:.1f}x", duration(whole_s)
    return [case, *counts, *times]


def study_row(case):
    from gridward import planning
    from gridward.grid import load_case

    grid = load_case(case)
    planning.curves(grid)
    _, flows_s = timed(lambda: planning.contingencies(grid))
    ranking, margins_s = timed(lambda: planning.rank_margins(grid))
    worst = ranking.limiting
    spec = planning.RemedySpec(max(worst.margin_percent, 0) + 5, worst.outage)
    _, remedies_s = timed(lambda: planning.remedies(grid, spec))
    return [case, *map(duration, (flows_s, margins_s, remedies_s))]


def main():
    header = ["Case", "Outages", "Those it solves", "Gridward", "lightsim2grid", "Ratio"]
    with one_core():
        print_table("Every branch outage", [*header, "Our whole call"], map(outage_row, CASES))
        header = ["Case", "contingencies", "rank_margins", "remedies"]
        print_table("Each whole study", header, map(study_row, CASES[:2]))
