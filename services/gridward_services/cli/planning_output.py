"""What the planning commands print."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from gridward_services.cli.output import Output, plain

if TYPE_CHECKING:
    from gridward.planning.results import (
        CaseMargin,
        Contingencies,
        Contingency,
        Curves,
        MarginRanking,
        Remedies,
    )
    from gridward.planning.tables import Table


def show_contingencies(output: Output, found: "Contingencies", top: int) -> None:
    """The outages that do harm, worst first."""
    from gridward.planning import summary, tables

    output.fields |= plain(found) | {"outages": list(map(_case_fields, found.outages))}
    _show(
        output, [tables.harmful_outages(found)], summary.of_contingencies(found), found.notes, top
    )


def show_ranking(output: Output, found: "MarginRanking", top: int) -> None:
    """The keys of a plain margin describe the worst case, which `case` names."""
    from gridward.planning import summary, tables

    worst = found.limiting
    output.fields |= _case_fields(worst) | {"stop_reason": worst.stop_reason or worst.status}
    output.fields |= plain(found) | {"outages": list(map(_case_fields, found.outages))}
    _show(output, [tables.margins(found)], summary.of_ranking(found), found.notes, top + 1)


def show_curves(output: Output, found: "Curves") -> None:
    """Their ends; the JSON has every point."""
    from gridward.planning import summary, tables

    output.fields |= plain(found)
    shown = [tables.curve_ends(found), tables.participation(found)]
    _show(output, shown, summary.of_curves(found), found.notes)


def show_remedies(output: Output, found: "Remedies") -> None:
    """Each action alone, and then any combination."""
    from gridward.planning import summary, tables

    output.fields |= plain(found)
    _show(output, tables.remedies(found), summary.of_remedies(found), found.notes)


def _case_fields(it: "Contingency | CaseMargin") -> dict[str, Any]:
    """`branch` is null unless the outage is of one branch alone."""
    return {"case": it.outage.name, "branch": it.outage.lone_branch, **plain(it)}


def _show(
    output: Output,
    tables: Iterable["Table"],
    sentences: list[str],
    notes: tuple[str, ...],
    top: int | None = None,
) -> None:
    output.fields["conclusion"] = sentences
    for header, rows in tables:
        if shown := rows[:top]:
            output.table(header, shown)
            if len(shown) < len(rows):
                output.line(f"and {len(rows) - len(shown):,} more")
            output.line()
    for line in (*sentences, *(f"Note: {note}" for note in notes)):
        output.line(line)
