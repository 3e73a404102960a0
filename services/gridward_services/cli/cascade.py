"""`cascade`, `chain` and `predict`."""

from typing import TYPE_CHECKING, Annotated

import typer

from gridward_services.cli.analysis import analyse
from gridward_services.cli.options import (
    GridArgument,
    Json,
    QLimits,
    Server,
    choice,
    given,
    joined_numbers,
    pairs,
    with_changes,
)
from gridward_services.cli.output import command, command_output

if TYPE_CHECKING:
    from gridward.cascade.spec import ChainRules, Outage

app = typer.Typer()

_Preset = Annotated[
    str, typer.Option(help="S1: one overload and one hidden failure a layer. S2: three of each.")
]
_Control = Annotated[str | None, typer.Option(help="dfi (the default), undervoltage or uniform.")]
_Rules = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="Change a rule, such as hidden_cap=0.3. Repeatable."),
]
_Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Fixes every random number.")]
_DeriveRatings = Annotated[
    bool, typer.Option("--derive-ratings", help="Rate unrated branches from their N-1 flows.")
]
_Layers = Annotated[
    list[str],
    typer.Argument(metavar="LAYER...", help="A branch, or several that open together, as 9+13."),
]


@app.command()
def cascade(
    grid: GridArgument,
    trials: Annotated[int | None, typer.Option(help="Chains to run. Default 10,000.")] = None,
    seed: _Seed = 0,
    start: Annotated[
        str | None,
        typer.Option(help="random_single (the default), random_double, all_single or all_double."),
    ] = None,
    initial: Annotated[
        list[str] | None,
        typer.Option(metavar="BRANCH[+BRANCH]", help="Start from this outage. Repeatable."),
    ] = None,
    preset: _Preset = "S1",
    control: _Control = None,
    rule: _Rules = None,
    q_limits: QLimits = True,
    derive_ratings: _DeriveRatings = False,
    precision: Annotated[
        float | None, typer.Option(help="Stop once the expected loss is known to this share.")
    ] = None,
    upgrade: Annotated[
        list[str] | None,
        typer.Option(metavar="BRANCH=MVA", help="What if it had this rating? Repeatable."),
    ] = None,
    repair: Annotated[
        list[int] | None,
        typer.Option(metavar="BRANCH", help="What if its relay were sound? Repeatable."),
    ] = None,
    suggestions: Annotated[
        int | None, typer.Option(help="Ratings, and relays, to pick and try. Default 5.")
    ] = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Run many failure chains, store them as a study, and say what to reinforce."""
    from gridward.cascade.spec import Start, StudySpec, Upgrade
    from gridward_services.cli import cascade_output

    with command(server, as_json, "simulation", "cascade") as (session, output):
        ratings_mva = pairs(upgrade, int, float, "BRANCH=MVA, such as 3=750")
        settings = given(
            trials=trials,
            start=choice(Start, start or ("listed" if initial else "random_single"), "start"),
            outages=initial and _outages(initial),
            precision=precision,
            suggestions=suggestions,
            upgrades=[Upgrade(ratings_mva, tuple(repair or ()))] if upgrade or repair else None,
        )
        rules = _rules(preset, control, rule, q_limits)
        spec = StudySpec(seed=seed, rules=rules, derive_ratings=derive_ratings, **settings)
        job = session.client.cascade.create_study(session.grid(grid).name, spec)
        output.fields |= cascade_output.show_study(output, session.finish(job, "Running chains"))


@app.command()
def chain(
    grid: GridArgument,
    layers: _Layers,
    control: _Control = None,
    rule: _Rules = None,
    q_limits: QLimits = True,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Open the given branches, layer by layer, and show all that is lost."""
    from gridward.cascade.replay import run_script
    from gridward_services.cli.chain_output import show_chain

    with command_output(as_json) as output:
        script, rules = _outages(layers), _rules("S1", control, rule, q_limits)
        record = analyse(
            grid,
            server,
            lambda loaded: run_script(loaded, script, rules),
            lambda client, name: client.cascade.run_script(name, script, rules),
            "cascade",
        )
        show_chain(output, record)


@app.command()
def predict(
    source: Annotated[str, typer.Argument(help="A GRID, or a finished studies/ID.")],
    layers: _Layers,
    trials: Annotated[int, typer.Option(min=1, max=10**9, help="Fresh chains to run.")] = 1000,
    fresh: Annotated[bool, typer.Option("--fresh", help="Leave a study's chains aside.")] = False,
    seed: _Seed = 0,
    preset: _Preset = "S1",
    control: _Control = None,
    rule: _Rules = None,
    q_limits: QLimits = True,
    derive_ratings: _DeriveRatings = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Give the likely next failures and the expected loss, after the outages so far."""
    from gridward.cascade import prediction
    from gridward.cascade.spec import ChainRules
    from gridward_services.cli.chain_output import show_prediction

    with command_output(as_json) as output:
        so_far, rules = _outages(layers), _rules(preset, control, rule, q_limits)
        options = given(trials=trials, seed=seed, derive_ratings=derive_ratings)
        if source.startswith("studies/"):
            from gridward_services.cli.session import open_session

            with open_session(server, "cascade") as session:
                changed = None if rules == ChainRules() else rules
                found = session.client.cascade.predict(
                    source, so_far, changed, fresh=fresh, **options
                )
        else:
            found = analyse(
                source,
                server,
                lambda loaded: prediction.predict(loaded, so_far, rules, **options),
                lambda client, name: client.cascade.predict(name, so_far, rules, **options),
                "cascade",
            )
        show_prediction(output, found)


def _outages(texts: list[str]) -> "list[Outage]":
    from gridward.cascade.spec import Outage

    return [Outage(joined_numbers(text, "an outage")) for text in texts]


def _rules(
    name: str, control: str | None, changes: list[str] | None, q_limits: bool
) -> "ChainRules":
    from gridward.cascade.spec import preset

    return with_changes(preset(name, q_limits=q_limits), changes, **given(control=control))
