"""A cascade study, as its commands and the demo show it."""

from pathlib import Path
from typing import Any

from gridward import stored
from gridward.cascade.codes import Ending
from gridward.cascade.results import Study, Summary
from gridward.cascade.risk import Risk
from gridward.v1 import cascade_pb2
from gridward.wire.messages import from_message
from gridward_services.cli.output import Output, as_dict, plain, progress
from gridward_services.cli.session import Session

_RANKED_SHOWN = 5


def show_study(output: Output, study: cascade_pb2.Study) -> dict[str, Any]:
    """Its risk, its worst branches and its what-ifs. Returns its JSON."""
    summary = from_message(Summary, study.summary)
    risk = summary.risk
    output.line(f"{study.name}: {risk.trials:,} chains. Intervals are 95%.")
    _show_risk(output, risk)
    if summary.what_ifs:
        output.line()
        output.table(
            ["what to reinforce, tried on the same chains", "expected loss saved (MW)"],
            (
                [it.upgrade.name + ("" if it.suggested else " (yours)"), f"{it.reduction_mw:,.1f}"]
                for it in summary.what_ifs
            ),
        )
    if study.spec.precision and risk.loss_mw.high > (1 + study.spec.precision) * risk.loss_mw.value:
        output.line("Note: the trials ran out before the precision was reached")
    for sentence in summary.assumptions.sentences():
        output.line(f"Note: {sentence}")
    described = {key: value for key, value in as_dict(study).items() if key != "summary"}
    headline = {"expected_load_loss_mw": risk.loss_mw.value, "what_ifs": plain(summary.what_ifs)}
    return {**described, **headline, **plain(risk), **plain(summary.assumptions)}


def _show_risk(output: Output, risk: Risk) -> None:
    classes, endings = risk.chains_by_class, risk.chains_by_ending
    output.line(
        f"Expected loss from an initial outage: {risk.loss_mw:,.1f} of {risk.load_mw:,.1f} MW"
    )
    output.line(
        f"No loss (A): {classes['A']:,}. Some loss (B): {classes['B']:,}. "
        f"Blackout (C): {classes['C']:,}."
    )
    output.line(
        f"Chains that could lose more: {endings[Ending.LAYER_LIMIT]:,} stopped at the layer limit, "
        f"and {endings[Ending.OVERLOADED]:,} with an overload standing."
    )
    output.line()
    output.table(
        ["worst initial outage", "chains", "mean loss (MW)"],
        (
            [it.branch, it.chains, f"{it.mean_loss_mw:,.1f}"]
            for it in risk.initiators[:_RANKED_SHOWN]
        ),
    )
    output.line()
    output.table(
        ["worst later failure", "type", "chains", "loss from then on (MW a trial)"],
        (
            [it.branch, it.cause, it.chains, f"{it.loss_after_mw:,.1f}"]
            for it in risk.propagators[:_RANKED_SHOWN]
        ),
    )


def report(session: Session, output: Output, name: str, path: Path) -> dict[str, Any]:
    """Write the report on a study."""
    from gridward.reports.cascade import cascade_report

    with progress("Writing the report"):
        data = session.client.simulation.download(
            session.client.cascade.get_study(name).artifact_id
        )
        html = cascade_report(stored.from_bytes(Study, data))
    return output.write_report(path, html)
