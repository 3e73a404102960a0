"""Each study's tables, as text that the commands and the report share."""

from typing import NamedTuple

from gridward.planning.results import (
    Contingencies,
    Contingency,
    Curves,
    MarginRanking,
    Remedies,
    Remedy,
    Status,
)
from gridward.planning.summary import of_action, of_violation

_WEAK_BUSES_SHOWN = 3


class Table(NamedTuple):
    """Rows under a header."""

    header: list[str]
    rows: list[list[str]]


def harmful_outages(found: Contingencies) -> Table:
    """Worst first."""
    header = ["case", "status", "lost (MW)", "lowest V (pu)", "violations", "worst violation"]
    rows = [
        [
            it.outage.name,
            it.status,
            _number(it.lost_load_mw, 1),
            _number(it.min_vm_pu, 4),
            "-" if it.min_vm_pu is None else str(it.violation_count),
            of_violation(it.violations[0]) if it.violations else "",
        ]
        for it in sorted(found.outages, key=_harm)
        if not it.harmless
    ]
    return Table(header, rows)


def margins(found: MarginRanking) -> Table:
    """The intact grid, and then the worst first."""
    header = [
        "case",
        "status",
        "margin (MW)",
        "(%)",
        "criteria",
        "lost (MW)",
        "limit",
        "weak buses",
    ]
    rows = [
        [
            it.outage.name,
            it.status,
            _number(it.margin_mw, 1),
            _number(it.margin_percent, 2),
            "met" if it.meets_criteria else "MISSED",
            _number(it.lost_load_mw, 1),
            it.stop_reason or "-",
            ", ".join(map(str, it.weak_buses[:_WEAK_BUSES_SHOWN])),
        ]
        for it in (found.intact, *found.outages)
    ]
    return Table(header, rows)


def curve_ends(found: Curves) -> Table:
    """For each bus."""
    reactive_mvar = {it.bus: it.reactive_margin_mvar for it in found.qv_curves}
    rows = [
        [
            str(bus),
            _number(vm_pu[0] if found.loading[0] == 0 else None, 4),
            _number(vm_pu[-1], 4),
            _number(reactive_mvar.get(bus), 1),
        ]
        for bus, vm_pu in zip(found.buses, found.vm_pu.T, strict=True)
    ]
    return Table(["bus", "V now (pu)", "V at the limit (pu)", "reactive margin (Mvar)"], rows)


def participation(found: Curves) -> Table:
    """Greatest first."""
    rows = [[str(it.bus), _number(it.factor, 4)] for it in found.participation]
    return Table(["bus", "participation"], rows)


def remedies(found: Remedies) -> list[Table]:
    """The actions alone, and the steps of the combination."""
    header = ["sensitivity", "predicted (%)", "traced (%)", "(MW)", "target"]
    return [
        Table([title, *header], list(map(_remedy_row, actions)))
        for title, actions in (("alone", found.alone), ("one on top of another", found.combined))
    ]


def _remedy_row(it: Remedy) -> list[str]:
    return [
        of_action(it.action),
        f"{it.sensitivity:.4g} %/{it.action.kind.unit}",
        _number(it.predicted_percent, 2),
        _number(it.margin_percent, 2),
        _number(it.margin_mw, 1),
        "reached" if it.reaches_target else "short",
    ]


def _harm(it: Contingency) -> tuple[bool, bool, float, int, float]:
    return (
        it.status is not Status.NO_SOLUTION,
        it.status is not Status.FAILED,
        -it.lost_load_mw,
        -it.violation_count,
        it.min_vm_pu or 0.0,
    )


def _number(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:,.{digits}f}"
