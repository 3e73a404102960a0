"""Our figures for docs/cascade.md, to set beside the paper's and AC-CFM's. Nothing is timed."""

import numpy as np
from scipy.stats import spearmanr

from gridward.cascade.clustering import cluster
from gridward.cascade.codes import Cause, Control, Element
from gridward.cascade.findings import PatternQuery
from gridward.cascade.mining import mine
from gridward.cascade.replay import replay, run_script
from gridward.cascade.simulator import Simulator
from gridward.cascade.spec import PRESETS, ChainRules, StudySpec, preset
from gridward.cascade.study import run_study
from gridward.grid import load_case
from tests.benchmarks.harness import print_table
from tests.support import accfm
from tests.support.cascades import grid_after, script, supply_mva
from tests.support.grids import edited

HARDER = {"overload_from": 1.4, "severe_overload_from": 1.8, "hidden_cap": 0.2}
PAIRS = [(46, 6), (1, 14)]
EVERY_PAIR = PatternQuery(max_length=2, min_support=1e-6, min_probability=0, limit=100_000)
CHAIN = script(1, 14, 44, 26, 6, 7, 8)
REPLAYED = 1000


def study_of(name, **changes):
    spec = StudySpec(10_000, 1, rules=preset(name, **changes), suggestions=0)
    return run_study(load_case("case39paper"), spec)


def percents(shares):
    return " / ".join(f"{share:.1%}" for share in shares)


def pair_figures(study):
    found = {it.name: it for it in mine(study, EVERY_PAIR).patterns}
    names = (f"{first} > {second}" for first, second in PAIRS)
    return {name: f"{found[name].probability:.2f}" if name in found else "never" for name in names}


def strong_pairs(study):
    return {it.name for it in mine(study, PatternQuery(max_length=2, limit=1000)).patterns}


def unmodelled_shares(study):
    """Of chains whose last state has a slack beyond its reactive limits, or a high voltage."""
    beyond = high = 0
    for trial in range(REPLAYED):
        layer = replay(study, trial).layers[-1]
        after = grid_after(study.grid, layer)
        units, q_mvar = after.generators, supply_mva(after, layer).imag
        q_min, q_max = (after.sum_by_bus(units, it) for it in (units.q_min_mvar, units.q_max_mvar))
        beyond += ((q_mvar < q_min) | (q_mvar > q_max))[after.buses.is_slack].any()
        high += (layer.vm_pu > 1.2).any()
    return beyond / REPLAYED, high / REPLAYED


def figures(name):
    study, harder = study_of(name), study_of(name, **HARDER)
    strong = strong_pairs(study)
    risk, clusters = study.summary.risk, cluster(study)
    classes, (_, *bands) = risk.chains_by_class, risk.chains_by_band.values()
    lossy, worst = sum(bands), clusters.chains_by_worst_layer
    [some] = (it for it in risk.profiles if it.name == "B")
    return {
        "Expected loss (MW)": f"{risk.loss_mw:,.0f}",
        "Chains of class A / B / C": " / ".join(f"{it:,}" for it in classes.values()),
        "Losses to 10 / 30 / 50% / more": percents(np.r_[bands[:3], sum(bands[3:])] / lossy),
        "Class B chains at the layer limit": percents([some.share_at_layer_limit]),
        "Worst layer, from the first": percents(np.array(worst) / lossy),
        **pair_figures(study),
        **{f"{pair}, harder": figure for pair, figure in pair_figures(harder).items()},
        "Pairs that reach 0.5": len(strong),
        "Of those, still so when harder": ", ".join(sorted(strong & strong_pairs(harder))),
        "Clusters": len(clusters.clusters),
        "Silhouettes reaching 0.6 / 0.8": percents(
            [clusters.share_above_0_6, clusters.share_above_0_8]
        ),
        "Reaching 0.6, of five clusters": percents([cluster(study, 5).share_above_0_6]),
        "Slack beyond its Q limits / a bus over 1.2 pu": percents(unmodelled_shares(study)),
    }


def pair_rows():
    grid = load_case("case39paper")
    base_mva = Simulator(grid, ChainRules()).work.base.apparent * grid.base_mva
    for first, second in PAIRS:
        load_ratio = run_script(grid, script(first)).layers[0].load_ratio
        growth = load_ratio * grid.branches.rating_mva / base_mva
        own, rank = growth[second - 1], (growth >= growth[second - 1]).sum()
        yield [f"{first} > {second}", f"{own:.2f}", rank, f"{load_ratio[second - 1]:.0%}"]


def control_rows():
    grid = load_case("case39paper")
    grids = {"As in the case": grid, "None": edited(grid, "generators", p_max_mw=np.inf)}
    for limits, each in grids.items():
        for control in Control:
            record = run_script(each, CHAIN, ChainRules(control=control))
            losses = [it for layer in record.layers for it in layer.losses]
            short = [
                it for it in losses if (it.element, it.cause) == (Element.LOAD, Cause.IMBALANCE)
            ]
            losses_mw = record.loss_mw, sum(it.power_mw for it in short)
            variance = f"{np.nanvar(record.layers[-1].vm_pu):.5f}"
            yield [limits, control, *(f"{it:,.1f}" for it in losses_mw), variance]


def accfm_rows():
    theirs = accfm.theirs()
    severe = theirs[0] > 10
    for model, (percent, spread) in {
        "AC-CFM": theirs,
        "Ours, with certain trips": accfm.ours(accfm.CERTAIN),
        "Ours, S1": accfm.ours(ChainRules(), 10_000),
    }.items():
        means = (f"{percent[it].mean():.1f}%" for it in (severe, ~severe))
        yield [model, f"{spread.sum():.0f}", *means, f"{spearmanr(percent, theirs[0])[0]:.2f}"]


def main():
    columns = [figures(name) for name in PRESETS]
    rows = ([label, *(column[label] for column in columns)] for label in columns[0])
    print_table("case39paper, 10,000 trials, seed 1", ["Figure", *PRESETS], rows)
    header = ["Pair", "Growth of its MVA", "Rank in growth", "Share of its rating"]
    print_table("The second line of a pair, after the first opens", header, pair_rows())
    header = ["Upper P limits", "Control", "Loss (MW)", "By imbalance", "Voltage variance (pu²)"]
    print_table("The paper's chain", header, control_rows())
    header = ["Model", "Outages that spread", "Loss, where AC-CFM's is over 10%", "Elsewhere"]
    print_table("Single outages of case39", [*header, "Rank correlation"], accfm_rows())
