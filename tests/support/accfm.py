"""AC-CFM's single outages of case39, and ours under rules like its own."""

from pathlib import Path

import numpy as np

from gridward.cascade.codes import Control
from gridward.cascade.spec import MAX_LAYERS, ChainRules, Start, StudySpec
from gridward.cascade.study import run_study
from gridward.grid import load_case

# Every overloaded branch trips at once, and nothing is left to chance.
CERTAIN = ChainRules(
    max_layers=MAX_LAYERS,
    overloads_per_layer=46,
    hidden_per_layer=0,
    overload_step=1,
    severe_overload_step=1,
    control=Control.UNIFORM,
)


def theirs():
    """For each branch: the percentage of load lost, and whether more branches tripped."""
    path = Path(__file__).parents[1] / "validation" / "accfm" / "case39_n1.csv"
    table = np.genfromtxt(path, delimiter=",", names=True)
    return table["load_shed_percent"], table["branches_tripped"] > 0


def ours(rules, trials=1):
    """Likewise, as the means of each branch's chains."""
    spec = StudySpec(trials, 1, Start.ALL_SINGLE, rules=rules, suggestions=0)
    study = run_study(load_case("case39"), spec)
    outcomes = study.chains.outcomes
    columns = 100 * outcomes.loss_mw / study.summary.risk.load_mw, outcomes.loss_count > 1
    return [column.reshape(-1, 46).mean(axis=0) for column in columns]
