"""`migrate`, `backup`, `restore` and `clean`, which reach the stores that the settings name."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridward_services.cli.options import Json
from gridward_services.cli.output import Output, command_output

if TYPE_CHECKING:
    from gridward_services.runtime.resources import Resources
    from gridward_services.runtime.upkeep.archive import Manifest

app = typer.Typer()


@app.command()
def migrate(as_json: Json = False) -> None:
    """Bring the database's schema up to date, and make the bucket."""
    with _stores(as_json) as (stores, output):
        revision, _ = stores.database.revision(), stores.artifacts
        output.fields["revision"] = revision
        output.line(f"The stores are ready, at schema revision {revision}")


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A new ZIP file.")],
    skip_damaged: Annotated[
        bool, typer.Option("--skip-damaged", help="Go on without missing or damaged artifacts.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Save the database and every artifact that it names. The services may be running."""
    from gridward_services.runtime.upkeep.backup import back_up

    with _stores(as_json) as (stores, output):
        manifest = back_up(stores.database, stores.artifacts, file, skip_damaged=skip_damaged)
        _describe(output, "Saved", file, manifest)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="From `gridward backup`.")],
    check: Annotated[
        bool, typer.Option("--check", help="Only verify the file, and touch no store.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Load a backup into empty stores."""
    from gridward_services.runtime.upkeep.restore import restore, verify

    with _stores(as_json) as (stores, output):
        manifest = verify(file) if check else restore(stores.database, stores.artifacts.blobs, file)
        _describe(output, "Verified" if check else "Restored", file, manifest)


@app.command()
def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    min_age_minutes: Annotated[
        int, typer.Option(min=5, max=10**7, help="Leave newer files, which a row may yet name.")
    ] = 60,
    stopped_jobs: Annotated[
        bool,
        typer.Option("--stopped-jobs", help="Also the shards of failed and cancelled jobs."),
    ] = False,
    strays: Annotated[
        bool, typer.Option("--strays", help="Also the files that this database never stored.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Remove the stored files that nothing needs. The services may be running."""
    from gridward_services.runtime.upkeep.clean import Cleaner

    with _stores(as_json) as (stores, output):
        options = {"dry_run": dry_run, "strays": strays, "stopped_jobs": stopped_jobs}
        cleaner = Cleaner(stores.database, stores.artifacts.blobs, min_age_minutes * 60, **options)
        found = list(cleaner.run())
        gone = [(it.blob.key, it.kind, it.blob.size_bytes) for it in found if it.removed]
        size_bytes, left = sum(size for *_, size in gone), len(found) - len(gone)
        header = ("key", "kind", "size_bytes")
        output.fields |= {"dry_run": dry_run, "size_bytes": size_bytes, "strays_left": left}
        output.fields["files"] = [dict(zip(header, row, strict=True)) for row in gone]
        if gone:
            output.table(header, gone)
        verb = "Would remove" if dry_run else "Removed"
        output.line(f"{verb} {len(gone):,} files, {size_bytes:,} bytes")
        if left:
            output.line(
                f"Left {left:,} files that this database never stored. If it is the right "
                "database for this store, --strays removes those that are old enough"
            )


def _describe(output: Output, verb: str, file: Path, manifest: "Manifest") -> None:
    rows, artifacts = sum(it.rows for it in manifest.tables.values()), len(manifest.artifacts)
    taken = datetime.fromtimestamp(manifest.taken_at_s, UTC).isoformat(timespec="seconds")
    output.fields |= {"file": str(file), "rows": rows, "artifacts": artifacts}
    output.fields |= {"taken_at": taken, "left_out": manifest.left_out}
    output.line(f"{verb} {file}: {rows:,} rows and {artifacts:,} artifacts, as of {taken}")
    for artifact_id in manifest.left_out:
        output.line(f"It lacks artifact {artifact_id}, which was missing or damaged")


@contextmanager
def _stores(as_json: bool) -> Iterator[tuple["Resources", Output]]:
    from gridward_services.runtime.resources import Resources
    from gridward_services.runtime.settings import Settings

    with command_output(as_json) as output, Resources(Settings.from_environment()) as stores:
        yield stores, output
