"""One chain, and a prediction, as a command prints them."""

import numpy as np

from gridward.cascade.codes import FAILURE_TYPES, Element
from gridward.cascade.findings import Prediction
from gridward.cascade.record import ChainRecord, LayerRecord
from gridward.errors import some_of
from gridward_services.cli.output import Output, plain

_NEXT_FAILURES_SHOWN = 10


def show_chain(output: Output, record: ChainRecord) -> None:
    """Each layer's failures, its other losses, and the state that it left."""
    output.fields |= plain(record)
    for number, layer in enumerate(record.layers, 1):
        failures = [f"{it.id} ({it.cause})" for it in layer.losses if it.cause in FAILURE_TYPES]
        output.line(f"Layer {number}: branch {', '.join(failures) or 'already open'}")
        for line in (*_other_losses(layer), _state(record, layer)):
            output.line(f"  {line}")
    output.line(f"Load lost: {record.loss_mw:,.1f} MW. Ending: {record.ending}.")


def _other_losses(layer: LayerRecord) -> list[str]:
    lines = []
    for element, cause in dict.fromkeys((it.element, it.cause) for it in layer.losses):
        alike = [it for it in layer.losses if (it.element, it.cause) == (element, cause)]
        ids, total_mw = some_of(it.id for it in alike), sum(it.power_mw for it in alike)
        if element is not Element.BRANCH:
            lines.append(f"{cause}: {total_mw:,.1f} MW of {element} at bus {ids}")
        elif cause not in FAILURE_TYPES:
            lines.append(f"{cause}: branch {ids}")
    return lines


def _state(record: ChainRecord, layer: LayerRecord) -> str:
    if not layer.slack_buses:
        return "nothing is energised"
    state = f"islands: {len(layer.slack_buses)}; lowest voltage: {np.nanmin(layer.vm_pu):.3f} pu"
    over = layer.load_ratio > 1
    listed = map("{} ({:.0%})".format, record.branch_ids[over], layer.load_ratio[over])
    return f"{state}; over rating: branch {some_of(listed)}" if over.any() else state


def show_prediction(output: Output, found: Prediction) -> None:
    """The expected loss, and the likeliest failures."""
    output.fields |= plain(found)
    output.line(f"From {found.trials:,} {found.source} chains, with 95% intervals:")
    output.line(f"Load lost so far: {found.loss_so_far_mw:,.1f} MW")
    output.line(f"Expected in all: {found.final_loss_mw:,.1f} MW")
    output.line(f"Chance of a blackout: {found.blackout_probability:.2%}")
    output.table(
        ["branch", "fails next", "fails at some point"],
        (
            [it.branch, f"{it.next_probability:.0%}", f"{it.eventual_probability:.0%}"]
            for it in found.next_failures[:_NEXT_FAILURES_SHOWN]
        ),
    )
    for sentence in found.assumptions.sentences():
        output.line(f"Note: {sentence}")
