"""The report on a cascade study."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from gridward.cascade.clustering import cluster
from gridward.cascade.findings import Clustering, Pattern, PatternQuery
from gridward.cascade.mining import mine
from gridward.cascade.results import Study
from gridward.cascade.risk import Risk
from gridward.errors import WrongStateError
from gridward.reports.page import BLUE, GREY, RED, as_image, new_axes, render

_RULES = PatternQuery(by_type=True, min_probability=0.4, limit=100_000)
_PAIRS = PatternQuery(max_length=2, min_support=0.002, min_probability=0, limit=100_000)
_ROWS_SHOWN = 10
_ARROWS = 24


def cascade_report(study: Study) -> str:
    """HTML on a study's risk, what to reinforce, its sequences and its clusters."""
    risk, pairs = study.summary.risk, mine(study, _PAIRS)
    figures = {"The chance of losing more than a given load, with its 95% band.": _loss_curve(risk)}
    if pairs.patterns:
        caption = "The pairs of failures that most loss follows. A wider arrow has more chains."
        figures[caption] = _propagation(_costliest(pairs.patterns)[:_ARROWS])
    try:
        clustering = cluster(study)
    except WrongStateError:
        clustering = None
    if clustering:
        figures["A sample of the chains that lose load, by cluster."] = _clusters(clustering)
        figures["Their silhouettes: near 1, a chain suits its cluster."] = _silhouettes(clustering)
    return render(
        "cascade.html",
        study=study,
        risk=risk,
        rules=_costliest(mine(study, _RULES).patterns),
        clustering=clustering,
        figures=figures.items(),
        rows=_ROWS_SHOWN,
    )


def _costliest(patterns: tuple[Pattern, ...]) -> list[Pattern]:
    return sorted(patterns, key=lambda it: -it.chains * it.load_loss_mw)


def _loss_curve(risk: Risk) -> str:
    loss_mw = [it.loss_mw for it in risk.exceedance]
    value, low, high = np.array([list(vars(it.probability).values()) for it in risk.exceedance]).T
    axes = new_axes("Load lost (MW)", "Chance of losing more")
    axes.set(yscale="log", ylim=(0.3 / risk.trials, 1))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.fill_between(loss_mw, low, high, color=BLUE, alpha=0.2, lw=0)
    axes.plot(loss_mw, np.where(value > 0, value, np.nan), color=BLUE)
    return as_image(axes)


def _propagation(pairs: list[Pattern]) -> str:
    branches = sorted({failure.branch for pair in pairs for failure in pair.failures})
    angles = np.linspace(0, 2 * np.pi, len(branches), endpoint=False)
    place = dict(zip(branches, zip(np.sin(angles), np.cos(angles), strict=True), strict=True))
    axes, most = new_axes("", ""), max(pair.chains for pair in pairs)
    axes.set(xlim=(-1.15, 1.15), ylim=(-1.15, 1.15))
    axes.set_axis_off()
    for pair in pairs:
        first, second = (place[failure.branch] for failure in pair.failures)
        style = {
            "arrowstyle": "-|>",
            "connectionstyle": "arc3,rad=0.12",
            "shrinkA": 13,
            "shrinkB": 13,
        }
        colour = RED if pair.probability >= 0.5 else GREY
        axes.annotate(
            "", second, first, arrowprops=style | {"lw": 4 * pair.chains / most, "color": colour}
        )
    for branch, (x, y) in place.items():
        disc = {"boxstyle": "circle", "fc": "white", "ec": BLUE}
        axes.text(x, y, str(branch), ha="center", va="center", fontsize="small", bbox=disc)
    for colour, label in ((RED, "Follows at least half the time"), (GREY, "Less often")):
        axes.plot([], [], color=colour, label=label)
    return as_image(axes)


def _clusters(clustering: Clustering) -> str:
    layer_mw, final_mw, label, _ = clustering.sample.T
    axes = new_axes("Loss in the worst layer (MW)", "Final loss (MW)")
    for number in range(len(clustering.clusters)):
        inside = label == number
        axes.scatter(
            layer_mw[inside],
            final_mw[inside],
            6,
            f"C{number}",
            lw=0,
            label=f"Cluster {number + 1}",
            rasterized=True,
        )
    return as_image(axes)


def _silhouettes(clustering: Clustering) -> str:
    _, _, label, silhouette = clustering.sample.T
    order = np.lexsort((-silhouette, label))
    share, axes = np.linspace(0, 1, len(order)), new_axes("Sampled chains", "Silhouette")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    for number in range(len(clustering.clusters)):
        inside = label[order] == number
        axes.fill_between(share[inside], silhouette[order][inside], color=f"C{number}", lw=0)
    axes.axhline(0.6, color=GREY, ls="--")
    return as_image(axes)
