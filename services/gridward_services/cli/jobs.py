"""`jobs`: the queue."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from gridward_services.cli.options import Json, Server
from gridward_services.cli.output import Output, command

if TYPE_CHECKING:
    from gridward.client import Job

app = typer.Typer(name="jobs", help="List, cancel and resume jobs.", no_args_is_help=True)

_JobArgument = Annotated[str, typer.Argument(metavar="JOB", help="As operations/ID.")]


@app.command("list")
def list_jobs(server: Server = None, as_json: Json = False) -> None:
    """List jobs, newest first."""
    with command(server, as_json, "simulation") as (session, output):
        found = list(session.client.jobs.list())
        output.add_list("operations", (job.operation for job in found))
        _show(output, found)


@app.command()
def cancel(name: _JobArgument, server: Server = None, as_json: Json = False) -> None:
    """Stop a job. The shards that it finished are kept."""
    with command(server, as_json, "simulation") as (session, output):
        session.client.jobs.cancel(name)
        job = session.client.jobs.get(name)
        output.add(job.operation)
        _show(output, [job])


@app.command()
def resume(name: _JobArgument, server: Server = None, as_json: Json = False) -> None:
    """Go on with a cancelled, failed or unfinished job, and wait for it."""
    with command(server, as_json, "simulation") as (session, output):
        jobs = session.client.jobs
        if not jobs.get(name).operation.HasField("response"):
            session.finish(jobs.resume(name), "Resuming")
        job = jobs.get(name)
        output.add(job.operation)
        _show(output, [job])


def _show(output: Output, jobs: "list[Job[Any]]") -> None:
    output.table(
        ["name", "kind", "state", "shards", "attempts", "last failure"],
        (
            [
                job.name,
                it.kind,
                job.state,
                f"{it.finished_shards}/{it.total_shards}",
                it.attempts,
                it.last_failure,
            ]
            for job, it in ((job, job.metadata) for job in jobs)
        ),
    )
