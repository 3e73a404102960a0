"""The options that say what a planning study stresses and takes out."""

from typing import Annotated

import typer

from gridward import planning, powerflow
from gridward.errors import InvalidInputError
from gridward_services.cli.options import given, pairs, with_changes

_Texts = list[str] | None
Load = Annotated[
    _Texts,
    typer.Option(metavar="BUS=K", help="Grow this bus's load by K times itself. Repeatable."),
]
LoadQ = Annotated[
    _Texts, typer.Option(metavar="BUS=K", help="A separate factor for its reactive load.")
]
Generator = Annotated[
    _Texts, typer.Option(metavar="BUS=K", help="Grow this bus's generation. Repeatable.")
]
OtherGenerators = Annotated[
    float | None,
    typer.Option(metavar="K", help="The factor of the rest; 0 leaves growth to the slack."),
]
Transfer = Annotated[
    str | None,
    typer.Option(metavar="FROM:TO", help="Grow a transfer between areas, as 1:2 or 1,3:2."),
]
_OUTAGE = "A branch as 9, a generator by its row as g2, or several together as 9+13+g2."
Listed = Annotated[_Texts, typer.Option(metavar="ELEMENTS", help=f"{_OUTAGE} Repeatable.")]
OneOutage = Annotated[str | None, typer.Option(metavar="ELEMENTS", help=_OUTAGE)]
EveryGenerator = Annotated[
    bool, typer.Option("--each-generator", help="Take each generator out in turn, too.")
]
Criterion = Annotated[
    _Texts,
    typer.Option(
        metavar="NAME=VALUE",
        help="Set outage_percent (5), intact_percent (5) or least_mw (0). Repeatable.",
    ),
]
MinVm = Annotated[float | None, typer.Option(help="The lowest voltage allowed. Default 0.9 pu.")]
MaxVm = Annotated[float | None, typer.Option(help="The highest voltage allowed. Default 1.1 pu.")]
MaxLoading = Annotated[float | None, typer.Option(help="In percent of a rating. Default 100.")]
Buses = Annotated[
    list[int] | None, typer.Option(help="Draw its curves. Repeatable. Default: the three weakest.")
]
Top = Annotated[int, typer.Option(min=0, help="Rows to show. The JSON has all.")]


def direction(
    load: _Texts,
    load_q: _Texts,
    generator: _Texts,
    other_generators: float | None,
    transfer: str | None,
) -> "planning.Direction":
    """The direction that the options give."""
    factors = (pairs(it, int, float, "BUS=K, such as 31=1.0") for it in (load, load_q, generator))
    growth = powerflow.Growth(next(factors), next(factors), next(factors), other_generators)
    if transfer is None:
        return planning.Direction(growth)
    try:
        source, sink = (tuple(map(int, side.split(","))) for side in transfer.split(":"))
    except ValueError:
        raise InvalidInputError(f"'{transfer}' is not of the form FROM:TO, such as 1:2") from None
    return planning.Direction(growth, source, sink)


def outages(listed: _Texts, every_branch: bool | None, every_generator: bool) -> "planning.Outages":
    """The outages that the options give."""
    parsed = tuple(map(planning.Outage.parse, listed or ()))
    return planning.Outages(parsed, every_branch, every_generator)


def one_outage(text: str | None) -> "planning.Outage":
    """With no option, the intact grid."""
    return planning.Outage() if text is None else planning.Outage.parse(text)


def criteria(texts: _Texts) -> "planning.Criteria":
    """The defaults, less those that the options change."""
    return with_changes(planning.Criteria(), texts)


def limits(
    min_vm: float | None, max_vm: float | None, max_loading: float | None
) -> "planning.Limits":
    """The defaults, less those that the options change."""
    return planning.Limits(
        **given(min_vm_pu=min_vm, max_vm_pu=max_vm, max_loading_percent=max_loading)
    )
