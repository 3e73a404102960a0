"""`access` and `audit`: who may call the services, and what they have changed."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from gridward_services.cli.options import Json, Server, choice
from gridward_services.cli.output import command, command_output

app = typer.Typer()
access = typer.Typer(name="access", help="Edit an access file.", no_args_is_help=True)
app.add_typer(access)

Name = Annotated[str, typer.Argument(metavar="NAME", help="A person or program.")]
AccessFile = Annotated[
    Path, typer.Option("--file", envvar="GRIDWARD_ACCESS_FILE", help="The access file.")
]


@access.command()
def add(
    name: Name,
    role: Annotated[list[str], typer.Option(help="read, run, promote or acknowledge. Repeatable.")],
    path: AccessFile,
    certificate: Annotated[
        str | None, typer.Option(help="Know it by this name in its certificate, not by a token.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Add a principal, and print its token. Only the token's hash is kept."""
    from gridward_services.runtime.principals import Role, add_principal, new_token, token_hash

    with command_output(as_json) as output:
        roles = sorted({choice(Role, it, "role") for it in role})
        output.fields |= {"name": name, "roles": roles}
        if certificate is not None:
            add_principal(path, name=name, roles=roles, certificate=certificate)
        else:
            token = new_token()
            add_principal(path, name=name, roles=roles, token_sha256=token_hash(token))
            output.fields["token"] = token
            output.line(token)


@access.command()
def remove(name: Name, path: AccessFile, as_json: Json = False) -> None:
    """Remove a principal."""
    from gridward_services.runtime.principals import remove_principal

    with command_output(as_json) as output:
        remove_principal(path, name)
        output.fields["removed"] = name


@access.command("list")
def list_principals(path: AccessFile, as_json: Json = False) -> None:
    """List the principals and their roles."""
    from gridward_services.runtime.principals import read_principals

    with command_output(as_json) as output:
        found = read_principals(path)
        output.fields["principals"] = [it.model_dump(exclude={"token_sha256"}) for it in found]
        output.table(
            ("Name", "Known by", "Roles"),
            ((it.name, it.certificate or "token", ", ".join(it.roles)) for it in found),
        )


@app.command()
def audit(
    count: Annotated[int, typer.Option(min=1, help="At most this many.")] = 100,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """List who has promoted, rolled back and acknowledged, newest first."""
    with command(server, as_json, "training", "inference") as (session, output):
        records = output.add_list("records", itertools.islice(session.client.audit.list(), count))
        output.table(
            ("Time", "Principal", "Action", "Subject", "Detail"),
            (
                (it.time.ToJsonString(), it.principal or "-", it.action, it.subject, it.detail)
                for it in records
            ),
        )
