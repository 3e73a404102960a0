"""The planning report, and the smaller one on the curves of one case."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter

from gridward.planning import summary, tables
from gridward.planning.results import Contingencies, Curves, MarginRanking
from gridward.planning.review import Review
from gridward.reports.page import BLUE, GREY, RED, as_image, new_axes, render

_LINES = [(colour, style) for style in ("-", "--", ":") for colour in (RED, BLUE, GREY)]
_FACTORS_DRAWN = 10
_LOG_AXIS_FROM = 200  # outages: past this, the worst few would be lost at the edge


def planning_report(name: str, review: Review) -> str:
    """HTML that opens with the conclusion, and then gives the evidence."""
    flows, ranking = review.contingencies, review.ranking
    figures = {
        "The margin after each outage, where it is known.": _margins(ranking),
        "The lowest voltage after each outage that has a solution.": _lowest_voltages(flows),
    }
    return render(
        "planning.html",
        name=name,
        review=review,
        conclusion=summary.review_conclusion(review),
        figures=figures.items(),
        margins=tables.margins(ranking),
        harmful=tables.harmful_outages(flows),
        cases=list(map(_case, review.curves)),
        remedies=[(it.before.outage.name, tables.remedies(it)) for it in review.remedies],
        notes=dict.fromkeys((*flows.notes, *ranking.notes)),
    )


def curves_report(name: str, curves: Curves) -> str:
    """HTML with one case's curves."""
    return render("curves.html", name=name, case=_case(curves))


def _case(curves: Curves) -> dict[str, Any]:
    figures = {}
    if curves.buses:
        figures["P-V curves, as far as the limit."] = _pv_curves(curves)
    if curves.qv_curves:
        figures["Q-V curves at the scheduled load, as far as their bottom."] = _qv_curves(curves)
    if curves.participation:
        figures["The buses that take most part in the collapse."] = _participation(curves)
    return {
        "name": curves.margin.outage.name,
        "conclusion": " ".join(summary.of_curves(curves)),
        "figures": figures.items(),
        "ends": tables.curve_ends(curves),
        "notes": curves.notes,
    }


def _margins(ranking: MarginRanking) -> str:
    known = [
        (it.margin_percent, it.meets_criteria)
        for it in ranking.outages
        if it.margin_percent is not None
    ]
    axes = _ranked("Margin (% of the load that grows)", known)
    axes.axhline(ranking.criteria.outage_percent, color=RED, ls="--", lw=1, label="Criterion")
    if ranking.intact.margin_percent is not None:
        axes.axhline(ranking.intact.margin_percent, color=GREY, ls=":", label="Intact grid")
    return as_image(axes)


def _lowest_voltages(flows: Contingencies) -> str:
    least_pu = flows.limits.min_vm_pu
    known = [(it.min_vm_pu, it.min_vm_pu >= least_pu) for it in flows.outages if it.min_vm_pu]
    axes = _ranked("Lowest voltage (pu)", known)
    axes.axhline(least_pu, color=RED, ls="--", lw=1, label="Limit")
    return as_image(axes)


def _ranked(label: str, values: Sequence[tuple[float, bool]]) -> Axes:
    """Each value, with whether it passes, from the least to the greatest."""
    axes, (value, passes) = (
        new_axes("Outage, from the worst", label),
        np.reshape(sorted(values), (-1, 2)).T,
    )
    rank = np.arange(len(value)) + 1
    for chosen, colour, name in ((passes > 0, BLUE, "Passes"), (passes == 0, RED, "Fails")):
        if chosen.any():
            axes.scatter(rank[chosen], value[chosen], 12, colour, label=name, lw=0, rasterized=True)
    if len(value) > _LOG_AXIS_FROM:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return axes


def _pv_curves(curves: Curves) -> str:
    in_mw = bool(curves.added_load_mw.any())
    axes = new_axes("Load added to the schedule (MW)" if in_mw else "Lambda", "Voltage (pu)")
    for bus, vm_pu in zip(curves.buses, curves.vm_pu.T, strict=True):
        axes.plot(curves.added_load_mw if in_mw else curves.loading, vm_pu, **_line(curves, bus))
    axes.axvline(0, color="black", lw=0.8)
    return as_image(axes)


def _qv_curves(curves: Curves) -> str:
    axes = new_axes("Voltage (pu)", "Reactive power injected at the bus (Mvar)")
    for it in curves.qv_curves:
        axes.plot(it.vm_pu, it.injection_mvar, **_line(curves, it.bus))
    axes.axhline(0, color="black", lw=0.8)
    return as_image(axes)


def _line(curves: Curves, bus: int) -> dict[str, Any]:
    """A bus looks the same in both plots."""
    colour, style = _LINES[curves.buses.index(bus) % len(_LINES)]
    return {"color": colour, "ls": style, "label": f"Bus {bus}"}


def _participation(curves: Curves) -> str:
    axes, drawn = new_axes("Participation factor", "Bus"), curves.participation[:_FACTORS_DRAWN]
    axes.barh([str(it.bus) for it in drawn], [it.factor for it in drawn], color=BLUE)
    axes.invert_yaxis()
    return as_image(axes)
