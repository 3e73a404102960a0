"""The conclusion of each study, in sentences that the commands and the report share."""

from collections import Counter
from collections.abc import Sequence

from gridward.errors import some_of
from gridward.planning.results import (
    Action,
    CaseMargin,
    Contingencies,
    Curves,
    MarginRanking,
    Remedies,
    Status,
    Violation,
    ViolationKind,
)
from gridward.planning.review import Review
from gridward.planning.spec import ActionKind

_VIOLATIONS = {
    ViolationKind.LOW_VOLTAGE: "bus {} at {:.3f} pu",
    ViolationKind.HIGH_VOLTAGE: "bus {} at {:.3f} pu",
    ViolationKind.OVERLOAD: "branch {} at {:.0f}%",
    ViolationKind.GENERATION_SHORTFALL: "island of bus {} short of {:,.1f} MW",
}
_ACTIONS = {
    ActionKind.SETPOINT: "raise the setpoint of bus {} by {:.4f} pu",
    ActionKind.SHUNT: "add {:,.2f} Mvar at bus {}",
    ActionKind.SHED_LOAD: "shed {:,.2f} MW at bus {}",
}


def of_violation(it: Violation) -> str:
    """In a few words."""
    return _VIOLATIONS[it.kind].format(it.element, it.value)


def of_action(it: Action) -> str:
    """In a few words."""
    values = (it.bus, it.amount) if it.kind is ActionKind.SETPOINT else (it.amount, it.bus)
    return _ACTIONS[it.kind].format(*values)


def of_contingencies(found: Contingencies) -> list[str]:
    """The verdict first."""
    outages, intact = found.outages, found.intact
    statuses, harmful = Counter(it.status for it in outages), sum(not it.harmless for it in outages)
    if found.secure:
        return [
            f"Secure: no limit is violated and no load is cut off in {_count(outages, 'outage')}."
        ]
    harms = {
        "no solution": statuses[Status.NO_SOLUTION],
        "the solver failed": statuses[Status.FAILED],
        "load cut off": sum(it.lost_load_mw > intact.lost_load_mw for it in outages),
        "a new or worse violation": sum(it.violation_count > 0 for it in outages),
    }
    detail = ", ".join(f"{harm} in {count:,}" for harm, count in harms.items() if count)
    sentences = [
        f"Not secure: harm follows {harmful:,} of {_count(outages, 'outage')}"
        + (f" ({detail})." if detail else ".")
    ]
    if intact.violations:
        sentences.append(
            f"The intact grid already has {_count(intact.violations, 'violation')}: "
            f"{some_of(map(of_violation, intact.violations))}."
        )
    return sentences


def of_margin(it: CaseMargin) -> str:
    """A case's margin, or why it has none."""
    if it.margin_percent is None:
        return {
            Status.NO_SOLUTION: "no solution",
            Status.FAILED: "no margin known, because the solver failed",
        }.get(it.status, "no margin known, because nothing is left for this direction to stress")
    margin = f"a margin of {it.margin_mw:,.1f} MW ({it.margin_percent:.2f}%)"
    return f"no solution, and {margin}" if it.status is Status.NO_SOLUTION else margin


def of_ranking(found: MarginRanking) -> list[str]:
    """The verdict first, then the worst outage, and only then the intact grid."""
    criteria, cases = found.criteria, (found.intact, *found.outages)
    rules = [f"{criteria.intact_percent:g}% intact"]
    rules += [f"{criteria.outage_percent:g}% after an outage"] * bool(found.outages)
    rules += [f"{criteria.least_mw:,g} MW"] * bool(criteria.least_mw)
    missed = sum(not it.meets_criteria for it in cases)
    verdict = f"missed in {missed:,} of {_count(cases, 'case')}" if missed else "met in every case"
    sentences = [f"The margin criteria ({', '.join(rules)}) are {verdict}."]
    if found.outages:
        sentences.append(
            f"The worst case, {found.limiting.outage.name}, has {of_margin(found.limiting)}."
        )
    sentences.append(
        f"The intact grid has {of_margin(found.intact)}. Direction: {found.direction}."
    )
    if cutting := [it for it in found.outages if it.lost_load_mw > found.intact.lost_load_mw]:
        sentences.append(
            f"Load is cut off by {_count(cutting, 'outage')}; the margin is then that of the rest."
        )
    if short := [it for it in cases if it.lambda_generation_limit is not None]:
        sentences.append(
            f"Generating capacity runs out before the margin in {_count(short, 'case')}."
        )
    return sentences


def of_curves(found: Curves) -> list[str]:
    """The margin, and where the collapse lies."""
    sentences = [f"{_has(found.margin)} Direction: {found.direction}."]
    if found.participation:
        sentences.append(f"The collapse centres on bus {found.participation[0].bus}.")
    return sentences


def of_remedies(found: Remedies) -> list[str]:
    """The least costly way to the target, or that there is none."""
    start, target = _has(found.before), f"the target of {found.target_percent:.4g}%"
    if found.before.meets_criteria:
        return [start, f"That already meets {target}."]
    if found.before.margin_percent is None:
        return [start, "With no curve to work from, no action can be ranked."]
    if enough := [it for it in found.alone if it.reaches_target]:
        first = min(
            enough, key=lambda it: (list(ActionKind).index(it.action.kind), it.action.amount)
        )
        return [start, f"To reach {target}, {of_action(first.action)}."]
    if found.target_reached:
        steps = "; ".join(of_action(it.action) for it in found.combined)
        return [
            start,
            f"None of the actions tried reaches {target} alone. These do together: {steps}.",
        ]
    best = max((it.margin_percent for it in (*found.alone, *found.combined)), default=None)
    nearest = "None helps at all." if best is None else f"The nearest is {best:.2f}%."
    return [start, f"None of the actions tried reaches {target}, alone or together. {nearest}"]


def review_conclusion(found: Review) -> list[str]:
    """One paragraph for each study, and for each case remedied."""
    parts = [of_contingencies(found.contingencies), of_ranking(found.ranking)]
    return [" ".join(part) for part in (*parts, *map(of_remedies, found.remedies))]


def _has(it: CaseMargin) -> str:
    case = "The intact grid" if it.outage.is_intact else f"With {it.outage.name}, the grid"
    return f"{case} has {of_margin(it)}."


def _count(items: Sequence[object], noun: str) -> str:
    return f"{len(items):,} {noun}{'' if len(items) == 1 else 's'}"
