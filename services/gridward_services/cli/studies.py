"""`studies`: questions to finished cascade studies."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridward.errors import InvalidInputError
from gridward_services.cli.options import Json, ReportFile, Server, choice, given
from gridward_services.cli.output import command, plain

if TYPE_CHECKING:
    from gridward.cascade.findings import Failure

app = typer.Typer(
    name="studies", help="Mine, replay and export cascade studies.", no_args_is_help=True
)

_Study = Annotated[str, typer.Argument(metavar="STUDY", help="As studies/ID.")]


@app.command("list")
def list_studies(server: Server = None, as_json: Json = False) -> None:
    """List the studies, newest first."""
    with command(server, as_json, "cascade") as (session, output):
        found = output.add_list("studies", session.client.cascade.list_studies())
        output.table(
            ["name", "grid", "trials asked for", "seed"],
            ([it.name, it.grid, it.spec.trials, it.spec.seed] for it in found),
        )


@app.command()
def show(study: _Study, server: Server = None, as_json: Json = False) -> None:
    """Show a study's risk and what-ifs."""
    from gridward_services.cli.cascade_output import show_study

    with command(server, as_json, "cascade") as (session, output):
        output.fields |= show_study(output, session.client.cascade.get_study(study))


@app.command()
def mine(
    study: _Study,
    by_type: Annotated[bool, typer.Option("--by-type", help="Tell failure types apart.")] = False,
    max_length: Annotated[int | None, typer.Option(help="Of a sequence. Default 3.")] = None,
    min_support: Annotated[float | None, typer.Option(help="Default 0.01.")] = None,
    min_probability: Annotated[float | None, typer.Option(help="Default 0.5.")] = None,
    include_harmless: Annotated[
        bool, typer.Option("--include-harmless", help="Search chains that lose no load too.")
    ] = False,
    given_failure: Annotated[
        str | None,
        typer.Option("--given", metavar="BRANCH[:TYPE]", help="Only chains with it, as 10:hidden."),
    ] = None,
    outcome: Annotated[
        str | None,
        typer.Option(
            help="End with a loss band: none, up_to_10, up_to_30, up_to_50, over_50, blackout."
        ),
    ] = None,
    limit: Annotated[int | None, typer.Option(help="Default 50.")] = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Find the sequences of failures that recur."""
    from gridward.cascade.codes import LossBand
    from gridward.cascade.findings import PatternQuery

    with command(server, as_json, "cascade") as (session, output):
        settings = given(
            max_length=max_length,
            min_support=min_support,
            min_probability=min_probability,
            given=None if given_failure is None else _failure(given_failure),
            outcome=None if outcome is None else choice(LossBand, outcome, "outcome"),
            limit=limit,
        )
        query = PatternQuery(by_type=by_type, include_harmless=include_harmless, **settings)
        found = session.client.cascade.mine(study, query)
        output.fields |= plain(found)
        output.line(f"{found.chains_searched:,} chains searched")
        output.table(
            ["sequence", "chains", "support", "confidence", "probability", "load loss (MW)"],
            (
                [
                    it.name + (f" > {query.outcome}" if query.outcome else ""),
                    it.chains,
                    *(f"{share:.3f}" for share in (it.support, it.confidence, it.probability)),
                    f"{it.load_loss_mw:,.1f}",
                ]
                for it in found.patterns
            ),
        )


@app.command()
def clusters(
    study: _Study,
    count: Annotated[
        int | None, typer.Option(min=2, max=50, help="Default: the best by silhouette.")
    ] = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Cluster the chains by their highest-loss layer and their final loss."""
    with command(server, as_json, "cascade") as (session, output):
        found = session.client.cascade.cluster(study, count)
        output.fields |= plain(found)
        output.table(
            [
                "chains",
                "layer loss (MW)",
                "voltage offset (pu)",
                "flow shift",
                "final loss (MW)",
                "silhouette",
            ],
            (
                [it.chains, *(f"{value:,.2f}" for value in list(vars(it).values())[1:])]
                for it in found.clusters
            ),
        )
        output.line(
            f"Mean silhouette {found.silhouette:.2f}; {found.share_above_0_6:.0%} reach 0.6."
        )


@app.command()
def replay(
    study: _Study,
    trial: Annotated[int, typer.Argument(min=0, max=2**31 - 1, help="From 0.")],
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Run one chain again from its seed, and show all that it lost."""
    from gridward_services.cli.chain_output import show_chain

    with command(server, as_json, "cascade") as (session, output):
        show_chain(output, session.client.cascade.replay(study, trial))


@app.command()
def export(
    study: _Study,
    output_file: Annotated[Path, typer.Option("--output", help="A .parquet or .csv file.")],
    table: Annotated[
        str, typer.Option(help="chains, layers, failures, or losses (every lost element).")
    ] = "chains",
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Write one of a study's tables."""
    from gridward.cascade.findings import FileFormat, Table

    with command(server, as_json, "cascade") as (session, output):
        file_format = choice(FileFormat, output_file.suffix[1:], "file suffix")
        chosen = choice(Table, table, "table")
        output.write_file(output_file, session.client.cascade.export(study, chosen, file_format))


@app.command()
def report(
    study: _Study, output_file: ReportFile, server: Server = None, as_json: Json = False
) -> None:
    """Write an HTML report on a study."""
    from gridward_services.cli import cascade_output

    with command(server, as_json, "simulation", "cascade") as (session, output):
        output.fields |= cascade_output.report(session, output, study, output_file)


def _failure(text: str) -> "Failure":
    from gridward.cascade.codes import FAILURE_TYPES, Cause
    from gridward.cascade.findings import Failure

    branch, _, kind = text.lower().partition(":")
    if not branch.isdecimal():
        raise InvalidInputError(f"'{text}' is not of the form 10 or 10:hidden")
    if kind and kind not in FAILURE_TYPES:
        raise InvalidInputError(f"no type is called '{kind}'; try {', '.join(FAILURE_TYPES)}")
    return Failure(int(branch), Cause(kind) if kind else None)
